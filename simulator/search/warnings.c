#include "simulator/search/warnings.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "simulator/base/array.h"
#include "simulator/search/trial.h"

#define READ_OUTPUT_BYTES (16 * MIB)

void warnings_ignore(struct warnings *warnings, const char *line)
{
	APPEND(warnings->ignored, warnings->ignored_count, must_strdup(line));
}

static bool is_ignored(const struct warnings *warnings, const char *line)
{
	for (size_t i = 0; i < warnings->ignored_count; i++)
		if (strcmp(warnings->ignored[i], line) == 0)
			return true;
	return false;
}

static void add_line(struct warnings *warnings, struct text line, const char *name)
{
	struct warning *warning = warnings->items;

	while (warning < warnings->items + warnings->count && !are_alike(&warning->line, &line))
		warning++;
	if (warning == warnings->items + MAX_WARNINGS) {
		warnings->lines_left_out++;
		return;
	}
	if (!warning->run_count) {
		warnings->count++;
		warning->line = line;
		text_add(&warning->first_run, "%s", name);
	}
	warning->run_count += warning->last_run != warnings->run_count;
	warning->last_run = warnings->run_count;
}

void warnings_collect(struct warnings *warnings, const struct child *child, const char *name)
{
	char *output = child_output(child, READ_OUTPUT_BYTES);
	char *rest = output;

	warnings->run_count++;
	for (const char *line; (line = strsep(&rest, "\n"));)
		if (is_own_line(line) && !is_ignored(warnings, line + strlen(OWN_PREFIX)))
			add_line(warnings, printable(line + strlen(OWN_PREFIX)), name);
	free(output);
}

void warnings_print(const struct warnings *warnings)
{
	for (size_t i = 0; i < warnings->count; i++) {
		const struct warning *warning = &warnings->items[i];

		if (warning->run_count == 1)
			warnx("%s [%s]", warning->line.bytes, warning->first_run.bytes);
		else
			warnx("%s [%s, and %ju more]", warning->line.bytes,
			      warning->first_run.bytes, (uintmax_t)warning->run_count - 1);
	}
	if (warnings->lines_left_out)
		warnx("the runs that passed had %ju more such line%s",
		      (uintmax_t)warnings->lines_left_out, plural(warnings->lines_left_out));
}

void warnings_free(struct warnings *warnings)
{
	for (size_t i = 0; i < warnings->ignored_count; i++)
		free(warnings->ignored[i]);
	free(warnings->ignored);
}
