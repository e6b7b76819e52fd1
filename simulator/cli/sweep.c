/*
 * rocefab sweep runs each case of a plan as a child: `rocefab run` with the user's command, or
 * `rocefab sim` if there is none. A seed fixes the faults but not the timing of real programs, so a
 * case that fails is run again. How often the failure recurs shows whether it comes from the
 * network's faults or from a race.
 */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "simulator/base/must.h"
#include "simulator/base/units.h"
#include "simulator/cli/network.h"
#include "simulator/cli/search.h"
#include "simulator/cli/subcommand.h"
#include "simulator/cli/sweep_table.h"
#include "simulator/launch/folder.h"
#include "simulator/observe/expect/expect.h"
#include "simulator/search/junit.h"
#include "simulator/search/warnings.h"

struct sweep {
	const struct arguments *arguments;
	struct sweep_plan plan;
	bool simulates; /* there is no command, so each case is a `rocefab sim` */
	bool has_flows;
	uint64_t reruns;

	struct child_runner runner;
	struct junit junit;
	struct warnings warnings;
	uint64_t finished;
	uint64_t failures;
	FILE *failed_seeds;	   /* collects the failed seeds as text, in memory */
	FILE *prose;		   /* where sentences go: standard output, unless that takes CSV */
	struct sweep_table *table; /* NULL if the sweep only looks for seeds that fail */
};

enum purpose {
	/*
	 * Finds a bad option once, before it fails every case. The dry run's command cannot be
	 * executed, so it changes no output file.
	 */
	DRY_RUN,
	FIRST_TRY,
	RERUN, /* repeats a failed case, and keeps the first try's output files */
};

/* Command lines. */

static bool names_an_output(struct given_option option)
{
	const struct option_spec *spec = &option_specs[option.id];

	return spec->group & OPTIONS_OUTPUT && spec->value_name &&
	       strcmp(spec->value_name, "FILE") == 0;
}

static bool writes_a_file(struct given_option option)
{
	struct stat file;

	return names_an_output(option) && (stat(option.value, &file) != 0 || S_ISREG(file.st_mode));
}

static void add_option(struct command_line *line, struct given_option option,
		       struct sweep_case which, enum purpose purpose)
{
	const struct option_spec *spec = &option_specs[option.id];

	if (spec->group & OPTIONS_SWEEP || (option.id == OPTION_EXPECT && purpose == DRY_RUN))
		return;
	add_option_name(line, option.id);
	if (!spec->value_name)
		return;
	if (!writes_a_file(option))
		command_line_add(line, option.value);
	else if (purpose == RERUN) /* dropping --pcap could change the frames' path */
		command_line_add(line, "/dev/null");
	else
		command_line_give(line, sweep_case_file(which, option.value));
}

/* `stats_path`, unless it is NULL, takes the place of the user's --stats. */
static struct command_line compose(const struct sweep *sweep, struct sweep_case which,
				   enum purpose purpose, const char *stats_path)
{
	const struct arguments *arguments = sweep->arguments;
	struct command_line line = { 0 };

	command_line_add(&line, program_invocation_name);
	command_line_add(&line, sweep->simulates ? "sim" : "run");
	if (sweep->plan.has_seeds) {
		command_line_add(&line, "--seed");
		command_line_add(&line, format_count(which.seed).text);
	}
	for (int i = 0; i < arguments->given_count; i++)
		add_option(&line, arguments->given[i], which, purpose);
	for (size_t key = 0; key < sweep->plan.key_count; key++) {
		command_line_add(&line, "--set");
		command_line_give(&line, sweep_case_assignment(which, key));
	}
	if (stats_path) {
		command_line_add(&line, "--stats");
		command_line_add(&line, stats_path);
	}
	if (!sweep->simulates)
		command_line_add(&line, "--");
	if (purpose == DRY_RUN)
		command_line_add(&line, "/dev/null");
	else
		command_line_add_all(&line, arguments->command);
	return line;
}

/* Runs. */

/* Runs a case at once, and returns its status. Its output is shown if `shown_status` is that. */
static int try_case(struct sweep *sweep, struct sweep_case which, enum purpose purpose,
		    int shown_status)
{
	struct command_line line = compose(sweep, which, purpose, NULL);
	struct child child;

	child_submit(&sweep->runner, &child, line.words);
	if (child_await(&sweep->runner, &child) == shown_status)
		child_show_output(&child, "");
	child_release(&sweep->runner, &child);
	command_line_free(&line);
	return child.status;
}

/* The file from which the table gets a case's figures. */
struct case_statistics {
	char *path;
	char folder[PATH_MAX]; /* a temporary one; empty if --stats names the file */
};

static struct case_statistics open_statistics(const struct sweep *sweep, struct sweep_case which)
{
	struct given_option option = { OPTION_STATS, sweep->arguments->options[OPTION_STATS] };
	struct case_statistics statistics = { 0 };

	if (!sweep->table)
		return statistics;
	if (option.value && writes_a_file(option)) {
		statistics.path = sweep_case_file(which, option.value);
		return statistics;
	}
	if (!run_folder_create(statistics.folder))
		exit(EXIT_OWN_FAILURE);
	must(asprintf(&statistics.path, "%s/statistics.json", statistics.folder) >= 0);
	return statistics;
}

static void close_statistics(struct case_statistics *statistics)
{
	if (*statistics->folder)
		run_folder_remove(statistics->folder);
	free(statistics->path);
}

/* Returns whether a run never began, for a cause that every other case would meet too. */
static bool cannot_start(const struct sweep *sweep, int status)
{
	if (sweep->simulates)
		return status == EXIT_BAD_FILE || status == EXIT_OWN_FAILURE;
	return status == EXIT_CANNOT_EXECUTE || status == EXIT_NOT_FOUND;
}

/* The first try of a case. */
struct first_try {
	struct sweep_case which;
	struct case_statistics statistics;
	struct command_line line;
	struct child child;
};

static void submit_case(struct sweep *sweep, struct first_try *try, struct sweep_case which)
{
	try->which = which;
	try->statistics = open_statistics(sweep, which);
	try->line = compose(sweep, which, FIRST_TRY,
			    *try->statistics.folder ? try->statistics.path : NULL);
	child_submit(&sweep->runner, &try->child, try->line.words);
}

static void release_case(struct sweep *sweep, struct first_try *try)
{
	child_release(&sweep->runner, &try->child);
	command_line_free(&try->line);
	close_statistics(&try->statistics);
}

/* Returns the words after a failed case's name, once it has been run again. */
static struct text describe_failure(struct sweep *sweep, const struct first_try *try)
{
	struct text text = { 0 };
	uint64_t reruns = 0;
	uint64_t reproduced = 0;

	for (; reruns < sweep->reruns; reruns++) {
		bool failed = try_case(sweep, try->which, RERUN, INT_MIN) != EXIT_SUCCESS;

		if (sweep->runner.interruption)
			break;
		reproduced += failed;
	}
	if (try->child.status == CHILD_TIMED_OUT)
		text_add(&text, "timed out after %s", format_time(sweep->runner.limit_ps).text);
	else
		text_add(&text, "failed with status %d", try->child.status);
	if (reruns)
		text_add(&text, ", and failed again in %" PRIu64 " of %" PRIu64 " reruns",
			 reproduced, reruns);
	return text;
}

static void report_failure(struct sweep *sweep, const struct first_try *try, const char *name)
{
	struct command_line command = compose(sweep, try->which, FIRST_TRY, NULL);
	char *prefix;

	must(asprintf(&prefix, "%s | ", name) >= 0);
	child_show_output(&try->child, prefix);

	struct text failure = describe_failure(sweep, try);

	fprintf(sweep->prose, "%s %s:\n ", name, failure.bytes);
	command_line_print(&command, sweep->prose);
	fputc('\n', sweep->prose);
	fflush(sweep->prose);
	junit_fail(&sweep->junit, name, &try->child, failure.bytes, &command);
	sweep->failures++;
	fprintf(sweep->failed_seeds, " %" PRIu64, try->which.seed);
	command_line_free(&command);
	free(prefix);
}

/* Waits for a case, and reports it. Returns EXIT_SUCCESS unless no case can start. */
static int finish_case(struct sweep *sweep, struct first_try *try)
{
	int status = child_await(&sweep->runner, &try->child);

	if (sweep->runner.interruption)
		return EXIT_SUCCESS;
	if (!sweep->finished++ && cannot_start(sweep, status)) {
		child_show_output(&try->child, "");
		return sweep->simulates ? EXIT_OWN_FAILURE : status;
	}

	/* After rocefab's own failure, the user's file may hold an earlier sweep's figures. */
	bool is_stale = !*try->statistics.folder && status == EXIT_OWN_FAILURE;
	char *name = sweep_case_name(try->which);

	if (sweep->table)
		sweep_table_add(sweep->table, try->which, status,
				is_stale ? "/dev/null" : try->statistics.path);
	if (status == EXIT_SUCCESS) {
		warnings_collect(&sweep->warnings, &try->child, name);
		junit_pass(&sweep->junit, name, &try->child);
	} else {
		report_failure(sweep, try, name);
	}
	free(name);
	return EXIT_SUCCESS;
}

/*
 * Tries several cases at once, and reports them in order. Returns EXIT_SUCCESS even if cases fail,
 * and another status only if the options are bad or the command cannot be executed.
 */
static int try_cases(struct sweep *sweep)
{
	struct sweep_case which = sweep_first_case(&sweep->plan);

	if (!sweep->simulates &&
	    try_case(sweep, which, DRY_RUN, EXIT_OWN_FAILURE) == EXIT_OWN_FAILURE)
		return EXIT_OWN_FAILURE;

	size_t depth = child_runner_depth(&sweep->runner);
	struct first_try *ring = must_calloc(depth, sizeof(*ring));
	size_t submitted = 0, done = 0;
	int status = EXIT_SUCCESS;

	for (bool more = true;
	     (more || done < submitted) && status == EXIT_SUCCESS && !sweep->runner.interruption;) {
		if (more && submitted - done < depth) {
			submit_case(sweep, &ring[submitted++ % depth], which);
			more = sweep_next_case(&which);
		} else {
			status = finish_case(sweep, &ring[done % depth]);
			release_case(sweep, &ring[done++ % depth]);
		}
	}
	while (done < submitted)
		release_case(sweep, &ring[done++ % depth]);
	free(ring);
	return status;
}

static int run_cases(struct sweep *sweep)
{
	bool csv = sweep->arguments->options[OPTION_CSV];
	bool only_seeds = !sweep->plan.key_count;
	struct sweep_table table;
	char *failed_seeds;
	size_t size;

	sweep->prose = csv ? stderr : stdout;
	sweep->failed_seeds = open_memstream(&failed_seeds, &size);
	must(sweep->failed_seeds != NULL);
	sweep_table_start(&table, &sweep->plan, sweep->has_flows, csv);
	sweep->table = csv || sweep->simulates || !only_seeds ? &table : NULL;

	int status = try_cases(sweep);

	sweep->table = NULL;
	sweep_table_finish(&table);
	fflush(stdout);
	warnings_print(&sweep->warnings);
	must(fclose(sweep->failed_seeds) == 0);
	if (status == EXIT_SUCCESS)
		fprintf(sweep->prose, "%" PRIu64 " of %" PRIu64 " %s failed%s%s\n", sweep->failures,
			sweep->finished, only_seeds ? "seeds" : "runs",
			only_seeds && sweep->failures ? ":" : "", only_seeds ? failed_seeds : "");
	free(failed_seeds);
	if (sweep->runner.interruption)
		return EXIT_SIGNAL_BASE + sweep->runner.interruption;
	return sweep->failures ? EXIT_UNMET : status;
}

/* Options. */

static bool outputs_are_kept(const struct arguments *arguments)
{
	static const char *const streams[] = { "-", "/dev/stdout", "/dev/stderr", "/dev/fd/1",
					       "/dev/fd/2" };

	for (enum option_id id = 0; id < OPTION_COUNT; id++) {
		struct given_option option = { id, arguments->options[id] };

		if (!option.value || !names_an_output(option))
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(streams); i++)
			if (strcmp(option.value, streams[i]) == 0)
				return arguments_refuse(
					arguments, id,
					"a sweep drops what its runs print; name a file");
	}
	return true;
}

/* Loads the topology of one case, so that a bad value is found before any case has run. */
static bool check_case(struct sweep *sweep, struct sweep_case which)
{
	struct arguments arguments = *sweep->arguments;
	char *assignments[MAX_VARIED_KEYS] = { 0 };
	bool valid = true;

	if (which.combination) /* the files' notices have been printed */
		arguments.options[OPTION_QUIET] = "true";
	for (size_t key = 0; valid && key < sweep->plan.key_count; key++) {
		assignments[key] = sweep_case_assignment(which, key);
		valid = arguments_add(&arguments, OPTION_SET, assignments[key]);
	}

	struct topology *topology = valid ? network_from_options(&arguments) : NULL;

	valid = topology &&
		expect_validate_for_topology(arguments.claims, topology, !sweep->simulates);
	sweep->has_flows |= topology && topology->flow_count;
	for (uint32_t i = 0; topology && !which.combination && i < topology->notice_count; i++)
		warnings_ignore(&sweep->warnings, topology->notices[i]);
	topology_free(topology);
	for (size_t key = 0; key < sweep->plan.key_count; key++)
		free(assignments[key]);
	return valid;
}

static bool read_options(struct sweep *sweep)
{
	const struct arguments *arguments = sweep->arguments;

	if (!sweep_plan_read(&sweep->plan, arguments) || !inputs_can_be_reread(arguments) ||
	    !outputs_are_kept(arguments))
		return false;
	for (struct sweep_case which = sweep_first_case(&sweep->plan);
	     which.combination < sweep->plan.combination_count; which.combination++)
		if (!check_case(sweep, which))
			return false;
	if (sweep->simulates && !sweep->has_flows)
		warnx("no COMMAND to run, and no flows to simulate");
	return !sweep->simulates || sweep->has_flows;
}

static int sweep_main(const struct arguments *arguments)
{
	/* A simulation always ends, and always repeats, so it needs no limit and no rerun. */
	bool simulates = !*arguments->command;
	struct sweep sweep = { arguments, .simulates = simulates,
			       .reruns = simulates ? 0 : DEFAULT_RERUNS };
	int status = EXIT_OWN_FAILURE;

	if (read_options(&sweep) &&
	    runner_from_options(&sweep.runner, arguments, simulates ? NEVER : DEFAULT_RUN_LIMIT_PS,
				&sweep.reruns) &&
	    junit_open(&sweep.junit, arguments->options[OPTION_JUNIT], "sweep")) {
		status = run_cases(&sweep);
		if (!junit_close(&sweep.junit))
			status = EXIT_OWN_FAILURE;
	}
	warnings_free(&sweep.warnings);
	sweep_plan_free(&sweep.plan);
	return status;
}

const struct subcommand subcommand_sweep = {
	.name = "sweep",
	.summary = "repeat a run or a simulation for each seed, or each value of a key",
	.details =
		"Does 'rocefab run' for each seed and each combination of the values of --vary,\n"
		"or 'rocefab sim' if there is no COMMAND, and prints one table of their figures.\n"
		"For each that fails, it shows the end of the output, how often the failure came\n"
		"again, and the command that replays it. Output files get the values and the\n"
		"seed in their names. The exit status is 1 if any failed.",
	.example = "rocefab sweep --seeds 1..100 --loss 1% --timeout 30s -- ./test.sh",
	.syntax = { .option_groups = OPTIONS_NETWORK | OPTIONS_OUTPUT | OPTIONS_LIVE | OPTIONS_RUN |
				     OPTIONS_SWEEP,
		    .operands = "[--seeds A..B] [--vary PATH=A,B...] [-- COMMAND...]",
		    .takes_command = true,
		    .may_lack_command = true },
	.usage_status = EXIT_OWN_FAILURE,
	.main = sweep_main,
};
