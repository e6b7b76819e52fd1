#include "simulator/topology/import/import.h"
#include "tests/unit/simulator/topology/fixture.h"

TestSuite(sizes, .timeout = 60);

#define POISSON FOUR_HOSTS "flows: [{pattern: poisson, load: 50%, count: 50, sizes: "

Test(sizes, a_file_gives_the_flows_that_its_points_would)
{
	struct topology_error error;
	struct topology *named = topology_parse("tests/imports/net.yaml", POISSON "sizes.txt}]",
						&(struct overrides){ 0 }, &error);
	struct topology *listed = load(POISSON "{0: 0, 2KB: 40%, 30KB: 92.5%, 1MB: 100%}}]");

	cr_assert_not_null(named, "%s", error.text);
	for (uint32_t i = 0; i < 50; i++)
		cr_expect(named->flows[i].bytes == listed->flows[i].bytes &&
			  named->flows[i].start_ps == listed->flows[i].start_ps);
	topology_free(named);
	topology_free(listed);
	expect_error(POISSON "sizes.txt}]", 2, "cannot open 'sizes.txt'");
}

Test(sizes, fractions_headings_and_mistakes)
{
	static const char *const cases[][2] = {
		{ "bytes share\r\n10 0.25\r\n\r\n20 1.0\r\n", NULL },
		{ "10\t25%\n20\t100%", NULL },
		{ "10 25\n20 99\n", ":2: the distribution must end at 100" },
		{ "", "must end at 100" },
		{ "10 25\n9 100\n", ":2: the distribution is cumulative" },
		{ "10 2,5\n", ":1: this line must be" },
		{ "10 25\nnan 100\n", ":2: this line must be" },
		{ "10 1 0.5\n", ":1: this line must be" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct size_distribution sizes = { 0 };
		struct topology_error error;
		bool ok = read_size_file(&sizes, memory_file(cases[i][0]).path, NOWHERE, &error);

		if (cases[i][1])
			cr_expect(!ok && strstr(error.text, cases[i][1]), "%s", cases[i][0]);
		else
			cr_expect(ok && sizes.count == 2 && sizes.points[0].share == 0.25 &&
				  sizes.points[1].bytes == 20);
		free(sizes.points);
	}
}
