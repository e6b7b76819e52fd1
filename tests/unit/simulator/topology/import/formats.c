#include "tests/unit/simulator/topology/fixture.h"

TestSuite(formats, .timeout = 60);

Test(formats, a_file_that_is_no_topology_is_refused_by_name)
{
	struct topology_error error;

	expect_error("0 0\n1000 50\n9000 100\n", 1, "a distribution of flow sizes");
	expect_error("1\n1 2 3 100 7000 2\n", 2, "a flow file, which goes with --flows");
	expect_error("nodes: 16\n", 1, "unknown key 'nodes'");
	cr_assert_null(topology_parse("file", "3 1 2\n0\n0 1 1Gbps 1us 0\n",
				      &(struct overrides){ 0 }, &error));
	cr_expect_null(strstr(error.text, "looks like"), "%s", error.text);
}

Test(formats, six_numbers_may_be_either_header)
{
	struct topology *ns3 = load("4 3 1 1 2 3\n0 1 1Gbps 1us 0\n");
	struct topology *simai = load("3 2 1 0 2 4090\n2\n0 2 1Gbps 1us 0\n1 2 1Gbps 1us 0\n");

	cr_expect(ns3->host_count == 1 && simai->host_count == 2);
	topology_free(ns3);
	topology_free(simai);
}
