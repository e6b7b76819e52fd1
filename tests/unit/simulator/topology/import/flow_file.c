#include "simulator/topology/import/import.h"
#include "tests/unit/simulator/topology/fixture.h"

TestSuite(flow_file, .timeout = 60);

#define NS3 "3 1 2\n0\n0 1 1Gbps 1us 0\n0 2 1Gbps 1us 0\n"

Test(flow_file, ids_are_those_of_an_ns3_file_or_count_hosts_from_zero)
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
	cr_expect(ns3->notice_count == 1 && strstr(ns3->notices[0], ":4: the count of flows is 2"));
	cr_expect_str_eq(ns3->nodes[ns3->flows[0].from].name, "h2");
	cr_expect_str_eq(star->nodes[star->flows[1].from].name, "h3");
	cr_expect(ns3->flows[0].bytes == 200000000 && ns3->flows[0].traffic_class == 96);
	cr_expect(ns3->flows[0].start_ps == 2 * PS_PER_S &&
		  ns3->flows[1].start_ps == 2000001234568);
	cr_expect(ns3->flows[1].after == NO_FLOW && ns3->flows[1].mtu == 1000);
	topology_free(ns3);
	topology_free(star);
}

Test(flow_file, each_layout_is_told_from_the_others)
{
	/* The figures are those of the first flow. */
	static const struct {
		const char *text;
		uint64_t bytes;
		uint64_t start_ms;
		bool inferred;
	} cases[] = {
		{ "1\n1 2 3 7000 2.5\n", 7000, 2500, false },
		{ "1\n1 2 3 100 7000 2.5\n", 7000, 2500, false },
		{ "1 # flow\r1 2 3 100 7000 2.5\r", 7000, 2500, false },
		{ "1\n1 2 3 100 2B 9.5\n", 2, 9500, false },
		{ "2\n1 2 3 4791 2 9.5\n2 1 3 4791 7000 9.5\n", 2, 9500, false },
		{ "1\n1 2 3 100 2.0 9.5\n", 100000, 2000, false },
		{ "1\n1 2 3 70000 2 9.5\n", 70000000, 2000, false },
		{ "2\n1 2 3 100 2 9.5\n2 1 3 100 2.5 9.5\n", 100000, 2000, false },
		{ "1\n1 2 3 4000 3 8.5\n", 4000000, 3000, true },
		{ "1\n1 2 3 4000 0 1\n", 4000000, 0, true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct topology *topology = load(NS3);
		struct topology_error error;

		cr_assert(topology_add_flow_file(topology, memory_file(cases[i].text).path, &error),
			  "%s", error.text);
		cr_expect_eq(topology->flow_count, strtoul(cases[i].text, NULL, 10));
		cr_expect(topology->flows[0].bytes == cases[i].bytes &&
				  topology->flows[0].start_ps == cases[i].start_ms * PS_PER_MS &&
				  topology->flows[0].traffic_class == 96 &&
				  topology->notice_count == cases[i].inferred,
			  "%s", cases[i].text);
		topology_free(topology);
	}
}

Test(flow_file, an_ns3_rdma_flow_has_its_end_and_whole_packets)
{
	struct memory_file file = memory_file("1\n1 2 3 10000000 2.0 2.5\n");
	struct topology *topology = load(FOUR_HOSTS "defaults: {flow: {mtu: 2048, timeout: 9}}");
	struct topology_error error;

	cr_assert(topology_add_flow_file(topology, file.path, &error), "%s", error.text);
	cr_expect(topology->flows[0].end_ps == 2500 * PS_PER_MS &&
		  topology->flows[0].bytes == 20480000000 && topology->flows[0].timeout == 9);
	topology_free(topology);
}

Test(flow_file, mistakes)
{
	static const char *const cases[][2] = {
		{ "2\n1 2 3 100 5 2\n", ":2: the file ends" },
		{ "1\n0 2 3 100 5 2\n", ":2: node 0 is not a host" },
		{ "1\n2 2 3 100 5 2\n", ":2: this flow is from 'h2' to itself" },
		{ "2\r\n1 2 3 100 5 2\r1 2 8 100 5 2\r\n", ":3: bad priority" },
		{ "1\n1 2 8 100 5 2\n", ":2: bad priority" },
		{ "1\n1 2 3 100 5 nan\n", ":2: bad start" },
		{ "1\n1 2 3 100 5 2,5\n", ":2: bad start" },
		{ "1\n1 2 5000 2\n", ":2: this line must be HPCC's" },
		{ "1\n1 2 3 100 5000 2 9\n", ":2: this line must be HPCC's" },
		{ "2\n1 2 3 100 5000 2\n2 1 3 5000 2\n",
		  ":3: this line has 5 columns (the file is read as HPCC's" },
		{ "2\n1 2 3 5000 2\n2 1 3 100 5000 2\n",
		  ":3: this line has 6 columns (the file is read as ConWeave's" },
		{ "2\n1 2 3 100 5000 2\n1 2 3 10000 2.0 9.5\n",
		  ":3: '2.0' is not a count of bytes" },
		{ "2\n1 2 3 10000 2.0 9.5\n1 2 3 100 5000 2\n",
		  ":3: this flow starts at 5000 s, and ends at 2 s" },
		{ "1\n1 2 3 100 2 9.5\n", "; write it as 2B or as 2.0" },
		{ NS3, "This looks like an ns-3 topology, which goes with --topology" },
		{ "Nodes 16\nTiers 2\n", ":2: this is an htsim topology" },
		{ "4 2 1 1 4 A100\n", "looks like a SimAI topology" },
		{ "0 0\n1000 50\n9000 100\n", "looks like a distribution of flow sizes" },
		{ "ENABLE_QCN 1\nFLOW_FILE flow.txt\n", "looks like HPCC's config.txt" },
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
