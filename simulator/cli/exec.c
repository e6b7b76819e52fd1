/*
 * rocefab exec replaces itself with COMMAND, so it need not forward streams, signals or the exit
 * status.
 */
#include "simulator/cli/subcommand.h"
#include "simulator/launch/executable.h"
#include "simulator/launch/host_lookup.h"
#include "simulator/launch/program.h"
#include "simulator/launch/server_watch.h"

static int exec_main(const struct arguments *arguments)
{
	struct found_host entry;

	if (!host_lookup(arguments->options[OPTION_NAME], &entry, arguments->operands[0]))
		return EXIT_OWN_FAILURE;
	executable_warn_if_off_fabric(arguments->command[0]);
	server_note_start(&entry);
	return program_execute(
		&(struct placement){ entry.folder, entry.host.name, entry.host.ipv4 },
		arguments->command);
}

const struct subcommand subcommand_exec = {
	.name = "exec",
	.summary = "inside a run: run a command on another host",
	.details = "Runs COMMAND on HOST, inside a run or after 'rocefab up'. The exit status is\n"
		   "COMMAND's; rocefab's own failures give 125.",
	.example = "rocefab run -- sh -c 'rocefab exec h2 -- ibv_devinfo'",
	.syntax = { .option_groups = OPTIONS_NAME,
		    .operands = "HOST -- COMMAND...",
		    .operand_count = 1,
		    .takes_command = true },
	.usage_status = EXIT_OWN_FAILURE,
	.main = exec_main,
};
