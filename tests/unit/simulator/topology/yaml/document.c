/* YAML as people write it, YAML that is wrong, and YAML that is too much. */
#include "tests/unit/simulator/topology/fixture.h"

TestSuite(document, .timeout = 60);

Test(document, habits_of_editors_change_nothing)
{
	struct topology *topology =
		load("\xef\xbb\xbf---\r\nseed: \"9\"\r\nhosts: ['h1', h2,]\r\nswitches:\r\n"
		     "links:\r\n- endpoints: [h1, h2]\r\n  loss:\t'0.25' # bad\r\n---\r\n");

	cr_expect_eq(topology->seed, 9);
	cr_expect_eq(topology->links[0].from[1].loss, 0.25);
	topology_free(topology);
}

Test(document, own_keys_win_over_merged_ones_and_earlier_over_later)
{
	struct topology *topology = load("hosts: &both [h1, h2]\n"
					 "defaults: {link: &slow {delay: 9ns, jitter: 2ns}}\n"
					 "links:\n"
					 "  - delay: 1ns\n"
					 "    <<: [{jitter: 3ns, loss: 50%}, *slow]\n"
					 "    loss: 25%\n"
					 "    endpoints: *both\n"
					 "    from: {h2: {<<: *slow}}\n");
	const struct impairments *from = topology->links[0].from;

	cr_expect(from[0].delay_ps == 1000 && from[0].jitter_ps == 3000 && from[0].loss == 0.25);
	cr_expect(from[1].delay_ps == 9000 && from[1].jitter_ps == 2000 && from[1].loss == 0.25);
	topology_free(topology);
}

Test(document, mistakes_are_named)
{
	expect_error("", 1, "empty");
	expect_error("# nothing\n", 1, "empty");
	expect_error("hosts:\n\t- h1\n", 2, "tab");
	expect_error(CABLE "\tloss: 1%\n", 4, "tab");
	expect_error(CABLE "hosts: [h3]\n", 4, "duplicate key 'hosts', first on line 1");
	expect_error(CABLE "    <<: {}\n    <<: {}\n", 5, "duplicate key '<<'");
	expect_error(CABLE "    <<: 3\n", 4, "takes a map");
	expect_error(CABLE "---\nseed: 2\n", 4, "second YAML document");
	expect_error(CABLE "defaults: {link: {loss: 0,5%}}\n", 4, "'0,5%' has a decimal comma");
	expect_error(CABLE "defaults: {link: {delay: 1,000us}}\n", 4, "if it marks thousands");
	expect_error(CABLE "# 5 \xb5s\n", 4, "UTF-8");
	expect_error("hosts: [h1, h2\nlinks: []\n", 2, "from line 1");
	expect_error("hosts: *all\n", 1, "no anchor");
	expect_error("hosts: &all [*all]\n", 1, "inside its own anchor");
	expect_error("hosts: [\"h1\\0x\"]\n", 1, "NUL");
	expect_error("seed:\u00a07\n" CABLE, 1, "no-break space");
	expect_error("```yaml\n" CABLE "```\n", 1, "code fence");
	expect_error("[a]: b\n", 1, "a key must be a word");
}

Test(document, unreadable_files_are_named)
{
	struct topology_error error;

	cr_expect_null(topology_load("/dev/null/a.yaml", &(struct overrides){ 0 }, &error));
	cr_expect_str_eq(error.text, "/dev/null/a.yaml: cannot open it: Not a directory");
	cr_expect_null(topology_load("/", &(struct overrides){ 0 }, &error));
	cr_expect_str_eq(error.text, "/: cannot read it: Is a directory");
	cr_expect_null(topology_load("/dev/zero", &(struct overrides){ 0 }, &error));
	cr_expect_str_eq(error.text, "/dev/zero:1: the file is larger than the limit of 8 MiB");
}

Test(document, limits)
{
	expect_limit(repeat("", "[", ",", 100000), 1, "32 levels");
	expect_limit(repeat("", "- &a", " x\n", 10001), 10001, "10000 anchors");
	expect_limit(repeat("seed: ", "", "", 200), 1, "255 bytes");
	expect_limit(repeat("", "%TAG !a", "! b\n", 100000), 1, "%TAG");

	char *thousand = repeat("- &a [", "", ",", 1000);
	char *closed = repeat(thousand, "", "]\n", 1);

	expect_limit(repeat(closed, "- *a # ", "\n", 2000), 999, "1000000 values");
	free(closed);
	free(thousand);
}

Test(document, each_merge_is_charged_for_what_it_copies)
{
	char *keys = repeat("{<<: {<<: {<<: {<<: {", "k", ",", 200000);

	expect_limit(repeat(keys, "last", "}}}}}", 1), 1, "1000000 values");
	free(keys);
}
