/* rocefab explore and rocefab shrink. Each passes its options on to every `rocefab run`. */
#include "simulator/cli/search.h"

#include <err.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "simulator/base/must.h"
#include "simulator/base/units.h"
#include "simulator/cli/subcommand.h"
#include "simulator/launch/folder.h"
#include "simulator/search/search.h"

enum {
	MAX_RERUNS = 1000,
	DEFAULT_BUDGET = 1000,
};

void add_option_name(struct command_line *line, enum option_id id)
{
	char *word;

	must(asprintf(&word, "--%s", option_specs[id].name) >= 0);
	command_line_give(line, word);
}

bool inputs_can_be_reread(const struct arguments *arguments)
{
	static const enum option_id inputs[] = { OPTION_TOPOLOGY, OPTION_FLOWS, OPTION_FAULTS };

	for (size_t i = 0; i < ARRAY_SIZE(inputs); i++) {
		const char *path = arguments->options[inputs[i]];
		struct stat file;

		if (path && stat(path, &file) == 0 && S_ISFIFO(file.st_mode))
			return arguments_refuse(arguments, inputs[i],
						"each run reads it anew, so it cannot be a pipe");
	}
	return true;
}

bool runner_from_options(struct child_runner *runner, const struct arguments *arguments,
			 uint64_t limit_ps, uint64_t *reruns)
{
	uint64_t jobs = MIN(count_processors(), MAX_JOBS);

	if (!arguments_duration(arguments, OPTION_RUN_TIMEOUT, &limit_ps) ||
	    !arguments_quantity(arguments, OPTION_JOBS, parse_count, &jobs) ||
	    !arguments_quantity(arguments, OPTION_RERUNS, parse_count, reruns))
		return false;
	if (*reruns > MAX_RERUNS)
		return arguments_refuse(arguments, OPTION_RERUNS, "it must be at most 1000");
	if (!jobs || jobs > MAX_JOBS)
		return arguments_refuse(arguments, OPTION_JOBS, "it must be from 1 to 256");
	child_runner_start(runner, limit_ps, jobs);
	if (jobs > 1 && !arguments->options[OPTION_JOBS] && *arguments->command)
		child_runner_watch_files(runner);
	return true;
}

static bool names_faults(enum option_id id)
{
	return id == OPTION_FAULTS || id == OPTION_FAULT;
}

static void add_option(struct command_line *line, struct given_option option)
{
	add_option_name(line, option.id);
	if (option_specs[option.id].value_name)
		command_line_add(line, option.value);
}

/* The options that name faults go to `faults`. Returns false after printing what is wrong. */
static bool search_start(struct search *search, const struct arguments *arguments,
			 struct command_line *faults)
{
	const char *clock = arguments->options[OPTION_TIME];

	*search = (struct search){ .command = arguments->command,
				   .is_virtual = !clock || strcmp(clock, "real") != 0,
				   .has_until = arguments->options[OPTION_UNTIL],
				   .reruns = DEFAULT_RERUNS };
	if (arguments->options[OPTION_STOP_AT])
		return arguments_refuse(arguments, OPTION_STOP_AT,
					"it is for one run, not for many");
	if (!inputs_can_be_reread(arguments) ||
	    !runner_from_options(&search->runner, arguments, DEFAULT_RUN_LIMIT_PS,
				 &search->reruns) ||
	    !run_folder_create(search->folder))
		return false;
	command_line_add(&search->options, program_invocation_name);
	command_line_add(&search->options, "run");
	if (!clock)
		add_option(&search->options, (struct given_option){ OPTION_TIME, "virtual" });
	for (int i = 0; i < arguments->given_count; i++) {
		struct given_option option = arguments->given[i];

		if (!(option_specs[option.id].group & (OPTIONS_EXPLORE | OPTIONS_SHRINK)))
			add_option(names_faults(option.id) ? faults : &search->options, option);
	}
	return true;
}

static void search_end(struct search *search, struct command_line *faults)
{
	run_folder_remove(search->folder);
	command_line_free(&search->options);
	command_line_free(faults);
}

static int explore_main(const struct arguments *arguments)
{
	struct command_line faults = { 0 };
	uint64_t budget = DEFAULT_BUDGET;
	struct search search;

	if (arguments->options[OPTION_FAULTS] || arguments->options[OPTION_FAULT]) {
		warnx("explore chooses the faults itself, so it takes no --faults or --fault");
		return EXIT_OWN_FAILURE;
	}
	if (!arguments_quantity(arguments, OPTION_RUNS, parse_count, &budget) ||
	    (!budget && !arguments_refuse(arguments, OPTION_RUNS, "it must be above 0")) ||
	    !search_start(&search, arguments, &faults))
		return EXIT_OWN_FAILURE;

	int status = search_explore(&search, budget, arguments->options[OPTION_JUNIT]);

	search_end(&search, &faults);
	return status;
}

static int shrink_main(const struct arguments *arguments)
{
	struct command_line faults = { 0 };
	struct search search;

	if (!arguments->options[OPTION_OUT]) {
		warnx("shrink needs --out FILE, for the faults that it finds");
		return EXIT_OWN_FAILURE;
	}
	if (!search_start(&search, arguments, &faults))
		return EXIT_OWN_FAILURE;

	int status = search_shrink(&search, &faults, arguments->options[OPTION_OUT]);

	search_end(&search, &faults);
	return status;
}

#define SEARCH_OPTIONS (OPTIONS_NETWORK | OPTIONS_LIVE | OPTIONS_RUN | OPTIONS_DOWN)

const struct subcommand subcommand_explore = {
	.name = "explore",
	.summary = "try a run with one fault after another",
	.details =
		"Runs COMMAND once with no fault, and then with one fault at a time: a frame or\n"
		"CM message lost, late or doubled, a verb failing, a peer dying or a link going.\n"
		"Each is tried at the first, a middle and the last frame or call of its kind.\n"
		"Failures are grouped by cause, each with its command.\n"
		"The time is virtual by default. The exit status is 1 if any run failed.",
	.example = "rocefab explore --junit explore.xml -- ./test.sh",
	.syntax = { .option_groups = SEARCH_OPTIONS | OPTIONS_EXPLORE,
		    .operands = "-- COMMAND...",
		    .takes_command = true },
	.usage_status = EXIT_OWN_FAILURE,
	.main = explore_main,
};

const struct subcommand subcommand_shrink = {
	.name = "shrink",
	.summary = "reduce a failing run to the fewest faults",
	.details =
		"Runs COMMAND, which must fail, and records its faults. Then it removes all that\n"
		"the failure does not need, writes the rest to FILE for --faults, and tells their\n"
		"story. Ctrl-C leaves the best so far. The time is virtual by default. The exit\n"
		"status is 1 if COMMAND did not fail.",
	.example = "rocefab shrink --out bug.yaml --loss 1% --seed 7 -- ./test.sh",
	.syntax = { .option_groups = SEARCH_OPTIONS | OPTIONS_SHRINK,
		    .operands = "--out FILE -- COMMAND...",
		    .takes_command = true },
	.usage_status = EXIT_OWN_FAILURE,
	.main = shrink_main,
};
