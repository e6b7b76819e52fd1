/*
 * rocefab pair runs a server and a client. Each leads its own process group, so that a signal
 * reaches every process of its shell command. Neither group is in the terminal's foreground, so
 * neither may read the terminal. CLIENT therefore gets standard input only if that is not a
 * terminal, and SERVER never gets it.
 */
#include <err.h>
#include <paths.h>
#include <stdlib.h>
#include <unistd.h>

#include "simulator/cli/network.h"
#include "simulator/cli/start.h"
#include "simulator/cli/subcommand.h"

#define GRACE_S 2.0

/* A server gets this long after its first listener, in which to open any others. */
#define SETTLING_S 0.005

struct pair {
	struct supervisor supervisor;
	struct program server;
	struct program client;
	bool quiet;
	int interruption; /* the first termination signal that was caught, or 0 */
};

static void wait_and_forward_signal(struct pair *pair)
{
	int signal = supervisor_wait(&pair->supervisor).number;

	if (signal) {
		program_signal(&pair->server, signal);
		program_signal(&pair->client, signal);
	}
	if (is_termination_signal(signal) && !pair->interruption)
		pair->interruption = signal;
}

/* A server that has exited may have left a daemon, which listens a moment later. */
static bool await_listener(struct pair *pair)
{
	struct run *run = pair->supervisor.run;

	while (pair->server.running && !pair->interruption && !run_host_listens(run, 0, 0))
		wait_and_forward_signal(pair);

	bool has_listened = run_host_listens(run, 0, 0);

	run_set_alarm(run, SETTLING_S);
	while (run_alarm_is_pending(run) && !pair->interruption)
		wait_and_forward_signal(pair);
	return !pair->interruption && (has_listened || run_host_listens(run, 0, 0));
}

static void allow_grace(struct pair *pair)
{
	run_set_alarm(pair->supervisor.run, GRACE_S);
	while ((pair->server.running || pair->client.running) &&
	       run_alarm_is_pending(pair->supervisor.run))
		wait_and_forward_signal(pair);
}

/*
 * Runs the server and then the client, and returns the exit status. A process that is still running
 * at the end does not affect the status, and the supervisor ends it.
 */
static int run_both(struct pair *pair, const struct topology *topology)
{
	if (!supervisor_launch(&pair->supervisor, &pair->server, &topology->nodes[0]))
		return EXIT_OWN_FAILURE;

	bool listens = await_listener(pair);

	/*
	 * Begin the outputs unless the server's command could not be executed. The shell itself
	 * always starts, so only its exit status shows that.
	 */
	if (listens || pair->server.running ||
	    (pair->server.status != EXIT_NOT_FOUND && pair->server.status != EXIT_CANNOT_EXECUTE))
		run_begin_outputs(pair->supervisor.run);
	if (listens) {
		if (!supervisor_launch(&pair->supervisor, &pair->client,
				       &topology->nodes[topology->host_count - 1]))
			return EXIT_OWN_FAILURE;
		while (pair->client.running && !pair->interruption)
			wait_and_forward_signal(pair);
	} else if (!pair->interruption) {
		warnx("SERVER exited with status %d without listening on %s", pair->server.status,
		      pair->server.place.host);
		return pair->server.status ? pair->server.status : EXIT_OWN_FAILURE;
	}

	allow_grace(pair);
	if (pair->interruption)
		return EXIT_SIGNAL_BASE + pair->interruption;
	if (pair->server.running && !pair->client.status && !pair->quiet)
		warnx("SERVER was still running two seconds after CLIENT, so it is ended, and its "
		      "status does not count");
	if (pair->client.status)
		return pair->client.status;
	return pair->server.running ? EXIT_SUCCESS : pair->server.status;
}

static int pair_main(const struct arguments *arguments)
{
	struct topology *topology = network_from_options(arguments);

	if (!topology)
		return EXIT_OWN_FAILURE;

	char shell[] = _PATH_BSHELL;
	char flag[] = "-c";
	char *const server[] = { shell, flag, arguments->operands[0], NULL };
	char *const client[] = { shell, flag, arguments->operands[1], NULL };
	struct pair pair = {
		.server = { .command = server, .own_group = true, .no_input = true },
		.client = { .command = client,
			    .own_group = true,
			    .no_input = isatty(STDIN_FILENO) },
		.quiet = arguments->options[OPTION_QUIET],
	};
	int status = EXIT_OWN_FAILURE;

	if (start_fabric(&pair.supervisor, topology, arguments))
		status = supervisor_finish(&pair.supervisor, run_both(&pair, topology));
	topology_free(topology);
	return status;
}

const struct subcommand subcommand_pair = {
	.name = "pair",
	.summary = "start a fabric, and run a server and its client across it",
	.details = "Starts a fabric and runs two shell commands: SERVER on the first host and,\n"
		   "once it listens, CLIENT on the last. After CLIENT ends, SERVER gets two\n"
		   "seconds and is then ended. The exit status is CLIENT's if that is not 0,\n"
		   "else SERVER's unless rocefab ended it.",
	.example = "rocefab pair --loss 1% 'ib_write_bw -F -n 200' 'ib_write_bw -F -n 200 h1'",
	.syntax = { .option_groups = OPTIONS_NETWORK | OPTIONS_OUTPUT | OPTIONS_LIVE,
		    .operands = "'SERVER' 'CLIENT'",
		    .operand_count = 2 },
	.usage_status = EXIT_OWN_FAILURE,
	.main = pair_main,
};
