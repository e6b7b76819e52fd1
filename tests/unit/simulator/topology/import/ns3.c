#include "tests/unit/simulator/topology/fixture.h"

TestSuite(ns3, .timeout = 60);

Test(ns3, files_as_they_really_come)
{
	struct topology *topology =
		load("\xef\xbb\xbf"
		     "6 2 5\r\n0 4 \r\n"
		     "1 0 100Gbps 1000ns 0.000000\r\n"
		     "0\t2 40Gbps 0.001ms 0.01\r\n"
		     "2 4 40Gbps 1us 0\r\n\r\n"
		     "5 4 40Gbps 1us 0\r\n"
		     "0 4 400Gbps 1us 0\r\n"
		     "3 4 40Gbps 1us 0\r\n"
		     "\r\nFirst line: total node #, switch node #, link # \xb5\r\n");
	const struct topology_link *lossy = &topology->links[1];

	cr_assert(topology->host_count == 3 && topology->nic_count == 4 &&
		  topology->link_count == 5);
	cr_expect_null(topology_find_node(topology, "h3"), "its link is past the declared count");
	cr_expect(topology->notice_count == 1 &&
		  strstr(topology->notices[0],
			 ":9: the count of links is 5, so the file is ignored"));
	cr_expect(node(topology, "h5") == &topology->nodes[2] && node(topology, "h2")->next_nic);
	cr_expect(&topology->nodes[lossy->ends[0]] == node(topology, "s0") && lossy->ends[1] == 1);
	for (size_t side = 0; side < 2; side++)
		cr_expect(lossy->from[side].rate_bps == 40000000000 &&
			  lossy->from[side].delay_ps == PS_PER_US &&
			  lossy->from[side].loss == 0.01);
	cr_expect(node(topology, "s4")->switching.ecn.on &&
		  node(topology, "s4")->switching.pfc.priorities == ALL_PRIORITIES);
	cr_expect_eq(node(topology, "h1")->settings.pfc.priorities, ALL_PRIORITIES);
	cr_expect_eq(node(topology, "h1")->settings.congestion_control, CONGESTION_DCQCN);
	topology_free(topology);

	topology = load("2 0 1\n0 1 unlimited 1us 0\n\nFirst line: 3 counts\n");
	cr_expect_eq(topology->notice_count, 0);
	cr_expect_eq(node(topology, "h1")->settings.congestion_control, CONGESTION_NONE);
	topology_free(topology);
}

Test(ns3, a_topology_gets_the_settings_of_its_simulator)
{
	struct topology *hpcc = load("3 1 2\n0\n0 1 100Gbps 1us 0\n0 2 400Gbps 1us 0\n");
	struct topology *simai = load_file("tests/imports/simai.txt");

	cr_expect(node(hpcc, "s0")->switching.buffer_bytes == 32 * MIB &&
		  hpcc->flow_defaults.mtu == 1000);
	cr_expect(hpcc->nodes->settings.dcqcn.form == DCQCN_NIC &&
		  hpcc->nodes->settings.dcqcn.min_rate_bps == 1000000000);
	cr_expect(simai->host_count == 4 && simai->nic_count == 8 && simai->node_count == 11);
	cr_expect(simai->nodes->settings.dcqcn.form == DCQCN_NIC &&
		  simai->nodes->settings.dcqcn.rate_timer_ps == 900 * PS_PER_US &&
		  simai->flow_defaults.mtu == 4096);
	topology_free(hpcc);
	topology_free(simai);
}

Test(ns3, mistakes)
{
	expect_error("3 1 2\n0\n0 1 1Gbps 1us 0\n", 3, "less than it declares");
	expect_error("3 1 2\n0\n0 3 1Gbps 1us 0\n", 3, "no node 3");
	expect_error("3 1 2\n0\n0 1 1Gbps 5 0\n", 3, "bad delay '5'");
	expect_error("3 2 2\n0\n0 1 1Gbps 1us 0\n", 3, "listed twice");
	expect_error("2 2 1\n0 1\n0 1 1Gbps 1us 0\n", 1, "at least one host");
	expect_error("4 0 2\n\n0 1 1Gbps 1us 0\n2 3 1Gbps 1us 0\n", 4,
		     "no path joins hosts 'h0' and 'h2'");
	expect_error("99999999 1 1\n", 1, "above the limit");
	expect_error("3 hosts\n", 1, "ns-3's topology");
}
