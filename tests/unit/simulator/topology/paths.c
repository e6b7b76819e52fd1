#include "tests/unit/simulator/topology/fixture.h"

TestSuite(paths, .timeout = 60);

/* Three switches that no link joins, with each of 129 hosts on two of them. */
static char *on_two_of_three(const char *last_links)
{
	char *head = repeat("switches: [s0, s1, s2]\nhosts: [", "h", ", ", 129), *text;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	fprintf(stream, "%slast]\nlinks: [%s", head, last_links);
	for (unsigned i = 1; i <= 129; i++)
		fprintf(stream, ", endpoints: [h%u, s%u], endpoints: [h%u, s%u]", i, i > 1, i,
			i == 1 || i == 100 ? 2 : 0);
	fputs("]", stream);
	fclose(stream);
	free(head);
	return text;
}

/* All but h1 are on s1, and all but h100 on s0. */
Test(paths, hosts_need_no_island_that_all_share)
{
	char *text = on_two_of_three("endpoints: [last, s0], endpoints: [last, h100]");

	topology_free(load(text));
	free(text);
	expect_limit(on_two_of_three("endpoints: [last, s0]"), 3, "hosts 'h100' and 'last'");
	expect_limit(on_two_of_three("endpoints: [last, s1]"), 3, "hosts 'h1' and 'last'");
}
