#include "tests/unit/simulator/topology/fixture.h"

TestSuite(hpcc, .timeout = 60);

#define NS3 "3 1 2\n0\n0 1 1Gbps 1us 0\n0 2 1Gbps 1us 0\n"

Test(hpcc, ids_are_those_of_an_ns3_file_or_count_hosts_from_zero)
{
	struct memory_file file =
		memory_file("2 \r\n2 1 3 100 200000000 2\r\n1 2 0 101 1 2.0000012345678901\r\n1 2 "
			    "3 100 5 2\r\n\r\nsrc dst\r\n");
	struct topology *ns3 = load(NS3),
			*star = load(FOUR_HOSTS "flows: [{from: h1, to: h2, size: 1B}]");
	struct topology_error error;

	cr_assert(topology_add_flow_file(ns3, file.path, &error), "%s", error.text);
	cr_assert(topology_add_flow_file(star, file.path, &error), "%s", error.text);
	cr_assert(ns3->flow_count == 2 && star->flow_count == 3);
	cr_expect_str_eq(ns3->nodes[ns3->flows[0].from].name, "h2");
	cr_expect_str_eq(star->nodes[star->flows[1].from].name, "h3");
	cr_expect(ns3->flows[0].bytes == 200000000 && ns3->flows[0].traffic_class == 96);
	cr_expect(ns3->flows[0].start_ps == 2 * PS_PER_S &&
		  ns3->flows[1].start_ps == 2000001234568);
	cr_expect(ns3->flows[1].after == NO_FLOW && ns3->flows[1].mtu == 4096);
	topology_free(ns3);
	topology_free(star);
}

Test(hpcc, mistakes)
{
	static const char *const cases[][2] = {
		{ "2\n1 2 3 100 5 2\n", ":2: the file ends" },
		{ "1\n0 2 3 100 5 2\n", ":2: node 0 is not a host" },
		{ "1\n2 2 3 100 5 2\n", ":2: this flow is from 'h2' to itself" },
		{ "1\n1 2 8 100 5 2\n", ":2: bad priority" },
		{ "1\n1 2 3 100 5 nan\n", ":2: bad start" },
		{ "1\n1 2 3 100 5 2,5\n", ":2: bad start" },
		{ "2\n1 2 3 5000 2\n2 1 3 5000 2\n", ":2: this line must be 'src dst" },
		{ "1\n1 2 3 10000 2.0 9.5\n", ":2: '2.0' is not a count of bytes" },
		{ "1 2 3 100 5 2\n", ":1: this line must be" },
		{ "4000001\n", ":1: bad count of flows" },
	};
	struct topology *topology = load(NS3);
	struct topology_error error;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		cr_assert_not(
			topology_add_flow_file(topology, memory_file(cases[i][0]).path, &error));
		cr_expect(strstr(error.text, cases[i][1]), "%s", error.text);
	}
	cr_expect_not(topology_add_flow_file(topology, "/", &error));
	cr_expect_str_eq(error.text, "/: cannot read it: Is a directory");
	topology_free(topology);
}
