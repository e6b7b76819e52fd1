/*
 * Any lines as the words of a command: of ssh, of a live command with its ranges of hosts, and of
 * `sweep` with its options, --vary, --seeds and --expect. Nothing is run.
 */
#include <getopt.h>

#include "simulator/cli/subcommand.h"
#include "simulator/cli/sweep_plan.h"
#include "simulator/launch/ssh_line.h"
#include "simulator/observe/expect/expect.h"
#include "tests/fuzz/model.h"

enum {
	MAX_WORDS = 32,
	MAX_CASES = 20,
};

static void try_ssh(char *const *words, size_t count)
{
	struct ssh_line line;

	ssh_line_parse(&line, words);
	CHECK(line.command >= words && line.command <= words + count);
}

static void try_live_command(const struct topology *topology, char *const *words, size_t count)
{
	struct topology_error error;
	struct change change;

	if (!change_parse(topology, words, count, &change, &error))
		CHECK(error.text[0] && !strchr(error.text, '\n'));
}

/* No value may lead a case's file out of its folder. */
static void check_cases(const struct sweep_plan *plan)
{
	struct sweep_case which = sweep_first_case(plan);

	CHECK(plan->combination_count >= 1 && plan->combination_count <= MAX_COMBINATIONS);
	for (int i = 0; i < MAX_CASES && (!i || sweep_next_case(&which)); i++) {
		char *file = sweep_case_file(which, "s.json");

		CHECK(!strchr(file, '/'));
		free(file);
		free(sweep_case_name(which));
	}
}

static void try_sweep(const struct topology *topology, char **words, size_t count)
{
	static const struct syntax syntax = {
		.option_groups = OPTIONS_NETWORK | OPTIONS_OUTPUT | OPTIONS_SWEEP,
		.operands = "",
		.takes_command = true,
		.may_lack_command = true,
	};
	static struct arguments arguments;
	struct sweep_plan plan;

	optind = 0;
	if (!arguments_parse(&arguments, &syntax, (int)count, words))
		return;
	expect_validate_for_topology(arguments.claims, topology, false);
	if (sweep_plan_read(&plan, &arguments))
		check_cases(&plan);
	sweep_plan_free(&plan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct topology_error error;
	struct topology *topology = topology_parse(NULL, "generate: {star: {hosts: 8}}",
						   &(struct overrides){ 0 }, &error);
	char *text = strndup((const char *)data, size), *rest = text;
	char *words[MAX_WORDS + 1] = { NULL };
	size_t count = 0;

	CHECK(topology && text);
	for (const char *word; count < MAX_WORDS && (word = strsep(&rest, "\n")); count++)
		words[count] = strdup(word);
	try_ssh(words, count);
	try_live_command(topology, words, count);
	try_sweep(topology, words, count);
	for (size_t i = 0; i < count; i++)
		free(words[i]);
	free(text);
	topology_free(topology);
	return 0;
}
