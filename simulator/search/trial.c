#include "simulator/search/trial.h"

#include <ctype.h>
#include <err.h>
#include <jansson.h>
#include <string.h>
#include <unistd.h>

#include "simulator/base/must.h"
#include "simulator/base/status.h"
#include "simulator/observe/statistics/statistics.h"

#define READ_OUTPUT_BYTES (64 * KIB)

/* Running. */

static char *add_file(const struct search *search, struct trial *trial, const char *option)
{
	char *path;

	must(asprintf(&path, "%s/%ju.%s", search->folder, (uintmax_t)search->trial_count,
		      option + strlen("--")) >= 0);
	command_line_add(&trial->line, option);
	command_line_add(&trial->line, path);
	return path;
}

static void write_faults(const struct fault_list *faults, const char *path)
{
	FILE *file = fopen(path, "we");

	if (file)
		fault_list_write(faults, file);
	if (!file || ferror(file) || fclose(file) != 0)
		err(EXIT_OWN_FAILURE, "%s", path);
}

void trial_submit(struct search *search, struct trial *trial, struct trial_plan plan)
{
	*trial = (struct trial){ 0 };
	search->trial_count++;
	command_line_add_all(&trial->line, search->options.words);
	if (plan.options)
		command_line_add_all(&trial->line, plan.options->words);
	trial->stats_path = add_file(search, trial, "--stats");
	if (plan.list_option)
		trial->list_path = add_file(search, trial, plan.list_option);
	if (plan.faults) {
		trial->faults_path = add_file(search, trial, "--faults");
		write_faults(plan.faults, trial->faults_path);
	}
	command_line_add(&trial->line, "--");
	command_line_add_all(&trial->line, search->command);
	child_submit(&search->runner, &trial->child, trial->line.words);
}

void trial_release(struct search *search, struct trial *trial)
{
	char *paths[] = { trial->stats_path, trial->list_path, trial->faults_path };

	child_release(&search->runner, &trial->child);
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		if (paths[i])
			unlink(paths[i]);
		free(paths[i]);
	}
	command_line_free(&trial->line);
}

void trial_bound_time(struct search *search, uint64_t usual_ps)
{
	char *limit;

	if (!search->is_virtual || search->has_until)
		return;
	must(asprintf(&limit, "%jus", (uintmax_t)((2 * usual_ps + HANG_AFTER_PS) / PS_PER_S)) >= 0);
	command_line_add(&search->options, "--until");
	command_line_give(&search->options, limit);
	search->has_until = true;
}

struct command_line trial_command(const struct search *search, const char *option,
				  const char *value)
{
	struct command_line line = { 0 };

	command_line_add_all(&line, search->options.words);
	if (option) {
		command_line_add(&line, option);
		command_line_add(&line, value);
	}
	command_line_add(&line, "--");
	command_line_add_all(&line, search->command);
	return line;
}

/* Reading the outcome. */

bool is_own_line(const char *line)
{
	return strncmp(line, OWN_PREFIX, strlen(OWN_PREFIX)) == 0;
}

struct text printable(const char *text)
{
	struct text copy = { 0 };

	text_add(&copy, "%s", text ? text : "");
	for (char *letter = copy.bytes; *letter; letter++)
		if (iscntrl((unsigned char)*letter))
			*letter = ' ';
	return copy;
}

static bool has_letters(const char *line)
{
	while (*line && !isalpha((unsigned char)*line))
		line++;
	return *line;
}

static struct text find_last_words(const struct child *child)
{
	char *output = child_output(child, READ_OUTPUT_BYTES);
	const char *last = NULL;
	char *rest = output;
	char *verdict = strstr(output, OWN_PREFIX "the run has failed: ");

	/* What programs say after a hang, while rocefab ends them, does not tell hangs apart. */
	if (verdict)
		*verdict = '\0';
	for (const char *line; (line = strsep(&rest, "\n"));)
		if (has_letters(line) && !is_own_line(line))
			last = line + strspn(line, " \t");

	struct text words = printable(last);

	free(output);
	return words;
}

static void read_statistics(struct outcome *outcome, const json_t *statistics)
{
	const json_t *time = json_object_get(statistics, "time");
	const char *host, *program, *signal;
	const json_t *first_error = NULL;
	double first_s = 0;
	json_t *qp;
	size_t i;

	outcome->is_exact = !json_is_false(json_object_get(time, "exact"));
	outcome->has_strict_errors = statistics_have_strict_errors(statistics);
	outcome->duration_ps =
		(uint64_t)(json_number_value(json_object_get(time, "duration_s")) * PS_PER_S);
	if (json_unpack(json_array_get(json_object_get(statistics, "crashes"), 0), "{ssssss}",
			"host", &host, "program", &program, "signal", &signal) == 0)
		text_add(&outcome->crash, "%s on %s crashed with %s", printable(program).bytes,
			 host, signal);
	json_array_foreach(json_object_get(statistics, "queue_pairs"), i, qp) {
		const json_t *at = json_object_get(qp, "error_at_s");

		if (at && (!first_error || json_number_value(at) < first_s)) {
			first_error = json_object_get(qp, "error");
			first_s = json_number_value(at);
		}
	}
	outcome->queue_pair = printable(json_string_value(first_error));
}

/* In real time, only the command's own status shows a crash. */
static void note_crash_of_command(struct outcome *outcome)
{
	int signal = outcome->status - EXIT_SIGNAL_BASE;

	if (!outcome->crash.bytes[0] && signal_is_crash(signal))
		text_add(&outcome->crash, "a program crashed with SIG%s", sigabbrev_np(signal));
}

/*
 * AddressSanitizer catches a crash and exits with 1, like a program that gives up cleanly. Its
 * summary of leaks is no crash.
 */
static void note_sanitizer_report(struct outcome *outcome, const struct child *child)
{
	static const char label[] = "SUMMARY: AddressSanitizer: ";
	char *output = child_output(child, READ_OUTPUT_BYTES);
	char *rest = output;

	for (const char *line; (line = strsep(&rest, "\n"));) {
		if (strncmp(line, label, strlen(label)) == 0 && !strstr(line, " leaked in ")) {
			outcome->crash = printable(line + strlen("SUMMARY: "));
			break;
		}
	}
	free(output);
}

const struct outcome *trial_await(struct search *search, struct trial *trial)
{
	struct outcome *outcome = &trial->outcome;

	*outcome = (struct outcome){ .status = child_await(&search->runner, &trial->child) };

	json_t *statistics = json_load_file(trial->stats_path, 0, NULL);

	outcome->has_statistics = statistics;
	read_statistics(outcome, statistics);
	json_decref(statistics);
	note_crash_of_command(outcome);
	note_sanitizer_report(outcome, &trial->child);
	outcome->last_words = find_last_words(&trial->child);
	return outcome;
}

/* Judging it. */

bool outcome_is_hang(const struct outcome *outcome)
{
	return outcome->status == CHILD_TIMED_OUT || outcome->status == EXIT_TIMED_OUT;
}

bool outcome_is_failure(const struct outcome *outcome)
{
	return outcome->status != EXIT_SUCCESS || outcome->crash.bytes[0];
}

bool outcome_cannot_start(const struct outcome *outcome)
{
	return !outcome->has_statistics && outcome->status >= EXIT_OWN_FAILURE &&
	       outcome->status <= EXIT_NOT_FOUND;
}

/* Returns what follows a number, in decimal or with "0x", or else the text itself. */
static const char *skip_number(const char *text)
{
	if (strncmp(text, "0x", 2) == 0)
		return text + 2 + strspn(text + 2, "0123456789abcdefABCDEF");
	return text + strspn(text, "0123456789");
}

bool are_alike(const struct text *a, const struct text *b)
{
	const char *left = skip_number(a->bytes), *right = skip_number(b->bytes);

	while (*left && *left == *right) {
		left = skip_number(left + 1);
		right = skip_number(right + 1);
	}
	return *left == *right;
}

bool outcomes_match(const struct outcome *a, const struct outcome *b)
{
	if (a->crash.bytes[0] || b->crash.bytes[0])
		return are_alike(&a->crash, &b->crash);
	if (outcome_is_hang(a) || outcome_is_hang(b))
		return outcome_is_hang(a) && outcome_is_hang(b);
	return a->status == b->status && a->has_strict_errors == b->has_strict_errors &&
	       are_alike(&a->last_words, &b->last_words);
}

struct text outcome_describe(const struct outcome *outcome)
{
	struct text text = { 0 };

	if (outcome->crash.bytes[0])
		return outcome->crash;
	if (outcome->status == CHILD_TIMED_OUT)
		text_add(&text, "it hangs, or needs a longer --timeout");
	else if (outcome_is_hang(outcome))
		text_add(&text, "it hangs");
	else
		text_add(&text, "exit status %d", outcome->status);
	if (outcome->has_strict_errors)
		text_add(&text, ", with an error of --strict");
	if (outcome->last_words.bytes[0])
		text_add(&text, ", after \"%.200s\"", outcome->last_words.bytes);
	return text;
}
