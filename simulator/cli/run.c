/*
 * rocefab run. COMMAND stays in rocefab's process group, so the terminal, job control and pipelines
 * treat it as if it had been typed alone. rocefab forwards signals and lets COMMAND decide what
 * they mean: if a debugger or a shell survives Ctrl-C, so does the run. The exception is SIGTERM,
 * after which COMMAND is killed if it does not exit in time.
 */
#include <signal.h>

#include "simulator/cli/network.h"
#include "simulator/cli/start.h"
#include "simulator/cli/subcommand.h"
#include "simulator/launch/executable.h"

#define TERMINATION_GRACE_S 5.0

/*
 * Returns whether the terminal sent the signal. The terminal signals its whole foreground group, so
 * COMMAND already has such a signal, and rocefab must not forward it.
 */
static bool came_from_keyboard(struct caught_signal caught)
{
	return caught.from_kernel && (caught.number == SIGINT || caught.number == SIGQUIT);
}

static int await_program(struct supervisor *supervisor, const struct program *program)
{
	bool terminating = false;

	while (program->running) {
		struct caught_signal caught = supervisor_wait(supervisor);

		if (caught.number && !came_from_keyboard(caught))
			program_signal(program, caught.number);
		if (caught.number == SIGTERM && !terminating) {
			terminating = true;
			run_set_alarm(supervisor->run, TERMINATION_GRACE_S);
		}
		if (terminating && !run_alarm_is_pending(supervisor->run))
			program_signal(program, SIGKILL);
	}
	return program->status;
}

static int run_main(const struct arguments *arguments)
{
	struct topology *topology = network_from_options(arguments);

	if (!topology)
		return EXIT_OWN_FAILURE;

	const char *name = arguments->options[OPTION_HOST];
	const struct topology_node *host =
		name ? network_find_host(topology, name) : &topology->nodes[0];
	struct program program = { .command = arguments->command };
	struct supervisor supervisor;
	int status = EXIT_OWN_FAILURE;

	if (host && start_fabric(&supervisor, topology, arguments)) {
		if (!arguments->options[OPTION_QUIET])
			executable_warn_if_off_fabric(arguments->command[0]);
		if (supervisor_launch(&supervisor, &program, host)) {
			if (program.executed)
				run_begin_outputs(supervisor.run);
			status = await_program(&supervisor, &program);
		}
		status = supervisor_finish(&supervisor, status);
	}
	topology_free(topology);
	return status;
}

const struct subcommand subcommand_run = {
	.name = "run",
	.summary = "start a fabric, and run a command on one of its hosts",
	.details = "Starts a fabric and runs COMMAND on its first host. Standard streams and\n"
		   "signals are passed on, and the exit status is COMMAND's; rocefab's own\n"
		   "failures give 125. When COMMAND ends, so does everything that it started.",
	.example = "rocefab run --loss 1% --stats stats.json -- make test",
	.syntax = { .option_groups = OPTIONS_NETWORK | OPTIONS_OUTPUT | OPTIONS_LIVE | OPTIONS_RUN,
		    .operands = "-- COMMAND...",
		    .takes_command = true },
	.usage_status = EXIT_OWN_FAILURE,
	.main = run_main,
};
