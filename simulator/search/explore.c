/*
 * A clean run surveys what could go wrong in it. Each of those faults then gets a run of its own.
 * Since virtual time repeats the clean run up to the fault, each fault meets the very frame or call
 * that it was made for.
 */
#include <err.h>
#include <string.h>
#include <unistd.h>

#include "simulator/base/array.h"
#include "simulator/base/status.h"
#include "simulator/search/junit.h"
#include "simulator/search/trial.h"
#include "simulator/search/warnings.h"
#include "wire/base/map.h"

enum {
	NAMED_FAULTS = 3, /* of each cause, and of those that were left out */
};

/* The failures that ended alike. */
struct cause {
	struct outcome outcome;
	const struct fault_entry *faults[NAMED_FAULTS];
	size_t count;
};

struct exploration {
	struct search *search;
	struct fault_list survey;
	bool *is_chosen; /* for each of its entries */
	size_t chosen_count;
	struct junit junit;

	size_t finished;
	size_t failures;
	size_t clean_errors; /* runs that gave up after a fault that cannot be survived */
	size_t inexact;
	struct cause *causes;
	size_t cause_count;
};

/*
 * Returns EXIT_SUCCESS, or the status to exit with after printing why there is nothing to explore.
 */
static int take_survey(struct exploration *exploration)
{
	struct search *search = exploration->search;
	struct trial trial;

	trial_submit(search, &trial, (struct trial_plan){ .list_option = "--survey" });

	const struct outcome *outcome = trial_await(search, &trial);
	int status = outcome_cannot_start(outcome) ? outcome->status : EXIT_UNMET;

	if (search->runner.interruption) {
		status = EXIT_SIGNAL_BASE + search->runner.interruption;
	} else if (outcome_cannot_start(outcome)) {
		child_show_output(&trial.child, "");
	} else if (outcome_is_failure(outcome)) {
		struct command_line command = trial_command(search, NULL, NULL);

		child_show_output(&trial.child, "no fault | ");
		printf("COMMAND fails with no fault at all: %s\n ",
		       outcome_describe(outcome).bytes);
		command_line_print(&command, stdout);
		putchar('\n');
		junit_fail(&exploration->junit, "no fault", &trial.child,
			   outcome_describe(outcome).bytes, &command);
		command_line_free(&command);
	} else if (!fault_list_read(&exploration->survey, trial.list_path) ||
		   !exploration->survey.count) {
		warnx("COMMAND used no RDMA device, so there is nothing to explore");
		status = EXIT_OWN_FAILURE;
	} else {
		struct warnings warnings = { 0 };

		warnings_collect(&warnings, &trial.child, "no fault");
		warnings_print(&warnings);
		warnings_free(&warnings);
		junit_pass(&exploration->junit, "no fault", &trial.child);
		trial_bound_time(search, outcome->duration_ps);
		exploration->inexact += !outcome->is_exact;
		status = EXIT_SUCCESS;
	}
	trial_release(search, &trial);
	return status;
}

/* The sample is spread over all the faults of that kind, and is the same on every run. */
static void choose_among(struct exploration *exploration, bool can_be_survived, size_t left,
			 size_t wanted)
{
	for (size_t i = 0; i < exploration->survey.count && wanted; i++) {
		if (exploration->survey.entries[i].can_be_survived != can_be_survived)
			continue;
		exploration->is_chosen[i] = hash_mix(0, i) % left-- < wanted;
		wanted -= exploration->is_chosen[i];
	}
}

/*
 * The faults that can be survived are the fewer and say the most, so they may have two thirds of
 * the budget.
 */
static void choose_faults(struct exploration *exploration, uint64_t budget)
{
	size_t total = exploration->survey.count;
	size_t wanted = exploration->chosen_count = MIN(budget, total);
	size_t mild = 0;

	for (size_t i = 0; i < total; i++)
		mild += exploration->survey.entries[i].can_be_survived;

	size_t wanted_grave = MIN(total - mild, wanted - MIN(mild, wanted - wanted / 3));

	exploration->is_chosen = must_calloc(total, sizeof(bool));
	choose_among(exploration, true, mild, wanted - wanted_grave);
	choose_among(exploration, false, total - mild, wanted_grave);
}

/* Judging. */

static struct cause *find_cause(struct exploration *exploration, const struct trial *trial)
{
	for (size_t i = 0; i < exploration->cause_count; i++) {
		struct cause *cause = &exploration->causes[i];

		if (outcomes_match(&cause->outcome, &trial->outcome) &&
		    (!outcome_is_hang(&trial->outcome) ||
		     are_alike(&cause->outcome.last_words, &trial->outcome.last_words)) &&
		    are_alike(&cause->outcome.queue_pair, &trial->outcome.queue_pair))
			return cause;
	}

	struct cause cause = { .outcome = trial->outcome };
	char prefix[32];

	APPEND(exploration->causes, exploration->cause_count, cause);
	snprintf(prefix, sizeof(prefix), "cause %zu | ", exploration->cause_count);
	child_show_output(&trial->child, prefix);
	return &exploration->causes[exploration->cause_count - 1];
}

static void judge(struct exploration *exploration, const struct fault_entry *fault,
		  const struct trial *trial)
{
	const struct outcome *outcome = &trial->outcome;
	bool is_clean_error = outcome_is_failure(outcome) && !fault->can_be_survived &&
			      !outcome_is_hang(outcome) && !outcome->crash.bytes[0] &&
			      !outcome->has_strict_errors;

	exploration->finished++;
	exploration->inexact += !outcome->is_exact && outcome->status != CHILD_TIMED_OUT;
	exploration->clean_errors += is_clean_error;
	if (!outcome_is_failure(outcome) || is_clean_error) {
		junit_pass(&exploration->junit, fault->story, &trial->child);
		return;
	}

	struct cause *cause = find_cause(exploration, trial);
	struct command_line command = trial_command(exploration->search, "--fault", fault->rule);

	exploration->failures++;
	if (cause->count < NAMED_FAULTS)
		cause->faults[cause->count] = fault;
	cause->count++;
	junit_fail(&exploration->junit, fault->story, &trial->child,
		   outcome_describe(outcome).bytes, &command);
	command_line_free(&command);
}

/* Running. */

static void submit(struct exploration *exploration, struct trial *trial, size_t index)
{
	struct command_line options = { 0 };

	command_line_add(&options, "--fault");
	command_line_add(&options, exploration->survey.entries[index].rule);
	trial_submit(exploration->search, trial, (struct trial_plan){ .options = &options });
	command_line_free(&options);
}

static size_t next_chosen(const struct exploration *exploration, size_t index)
{
	while (index < exploration->survey.count && !exploration->is_chosen[index])
		index++;
	return index;
}

static void show_progress(const struct exploration *exploration)
{
	if (!isatty(STDERR_FILENO))
		return;
	if (exploration->finished < exploration->chosen_count)
		fprintf(stderr, "%zu of %zu runs, of which %zu failed\r", exploration->finished,
			exploration->chosen_count, exploration->failures);
	else
		fputs("\033[K", stderr);
	fflush(stderr);
}

/* The trials form a ring, and are judged in the order of the survey. */
static void try_faults(struct exploration *exploration)
{
	struct search *search = exploration->search;
	size_t depth = child_runner_depth(&search->runner);
	struct trial *trials = must_calloc(depth, sizeof(*trials));
	size_t next = next_chosen(exploration, 0), oldest = next;

	for (size_t submitted = 0, done = 0;
	     done < submitted || next < exploration->survey.count;) {
		if (search->runner.interruption)
			next = exploration->survey.count;
		if (next < exploration->survey.count && submitted - done < depth) {
			submit(exploration, &trials[submitted++ % depth], next);
			next = next_chosen(exploration, next + 1);
		} else if (done < submitted) {
			struct trial *trial = &trials[done++ % depth];

			trial_await(search, trial);
			if (!search->runner.interruption)
				judge(exploration, &exploration->survey.entries[oldest], trial);
			trial_release(search, trial);
			oldest = next_chosen(exploration, oldest + 1);
			show_progress(exploration);
		}
	}
	free(trials);
}

/* Reporting. */

static void print_cause(const struct exploration *exploration, const struct cause *cause)
{
	struct command_line command =
		trial_command(exploration->search, "--fault", cause->faults[0]->rule);

	printf("cause %td, in %zu run%s: %s\n", cause - exploration->causes + 1, cause->count,
	       plural(cause->count), outcome_describe(&cause->outcome).bytes);
	if (cause->outcome.queue_pair.bytes[0])
		printf("  a queue pair failed: %s\n", cause->outcome.queue_pair.bytes);
	for (size_t i = 0; i < MIN(cause->count, NAMED_FAULTS); i++)
		printf("  %s %s\n", i ? "or when" : "when", cause->faults[i]->story);
	if (cause->count > NAMED_FAULTS)
		printf("  or after any of %zu more faults\n", cause->count - NAMED_FAULTS);
	putchar(' ');
	command_line_print(&command, stdout);
	putchar('\n');
	command_line_free(&command);
}

static void print_left_out(struct exploration *exploration)
{
	size_t count = exploration->survey.count - exploration->chosen_count;
	size_t named = 0;

	if (count)
		printf("%zu of %zu faults were left out; --runs %zu tries them all. Among them:\n",
		       count, exploration->survey.count, exploration->survey.count);
	for (size_t i = 0; i < exploration->survey.count; i++) {
		const char *story = exploration->survey.entries[i].story;

		if (exploration->is_chosen[i])
			continue;
		junit_skip(&exploration->junit, story, "beyond the budget of --runs");
		if (named++ < NAMED_FAULTS)
			printf("  %s\n", story);
	}
}

static void report(struct exploration *exploration)
{
	for (size_t i = 0; i < exploration->cause_count; i++)
		print_cause(exploration, &exploration->causes[i]);
	print_left_out(exploration);
	if (exploration->inexact)
		printf("%zu runs were not exact, so their faults may have missed\n",
		       exploration->inexact);
	printf("%zu of %zu runs failed", exploration->failures, exploration->finished);
	if (exploration->clean_errors)
		printf("; %zu more gave up cleanly, after a fault that cannot be survived",
		       exploration->clean_errors);
	putchar('\n');
}

int search_explore(struct search *search, uint64_t budget, const char *junit_path)
{
	struct exploration exploration = { .search = search };

	if (!junit_open(&exploration.junit, junit_path, "explore"))
		return EXIT_OWN_FAILURE;

	/* Each run has one fault at most: none from the topology, and none by chance. */
	command_line_add(&search->options, "--faults");
	command_line_add(&search->options, "/dev/null");

	int status = take_survey(&exploration);

	if (status == EXIT_SUCCESS) {
		choose_faults(&exploration, budget);
		try_faults(&exploration);
		report(&exploration);
		status = exploration.failures ? EXIT_UNMET : EXIT_SUCCESS;
	}
	if (search->runner.interruption)
		status = EXIT_SIGNAL_BASE + search->runner.interruption;
	free(exploration.causes);
	free(exploration.is_chosen);
	fault_list_free(&exploration.survey);
	return junit_close(&exploration.junit) ? status : EXIT_OWN_FAILURE;
}
