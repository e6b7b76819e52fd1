#include "tests/unit/simulator/topology/fixture.h"

TestSuite(htsim_topo, .timeout = 60);

static const struct topology_link *between(const struct topology *topology, const char *a,
					   const char *b)
{
	return topology_link_between(topology, (uint32_t)(node(topology, a) - topology->nodes),
				     (uint32_t)(node(topology, b) - topology->nodes));
}

Test(htsim_topo, radixes_and_bundles_decide_the_wiring)
{
	struct topology *topology = load_file("tests/imports/tree.topo");
	const struct topology_link *host = between(topology, "h11", "edge3");
	const struct topology_link *up = between(topology, "edge3", "agg2");

	cr_assert(topology->node_count == 12 + 4 + 4 + 4 && topology->link_count == 12 + 8 + 16);
	cr_expect(host->from[0].rate_bps == 50000000000 && host->from[0].delay_ps == 600000 &&
		  host->from[1].delay_ps == 500000);
	cr_expect(up->from[0].delay_ps == 700000 && up->from[1].delay_ps == 800000);
	cr_expect(between(topology, "agg3", "core3")->next_parallel &&
		  !between(topology, "agg3", "core2") && !between(topology, "edge3", "agg1"));
	cr_expect(node(topology, "core0")->switching.pfc.xoff_bytes == 60 * KIB &&
		  topology->nodes->settings.congestion_control == CONGESTION_NONE);
	topology_free(topology);
}

Test(htsim_topo, a_matrix_alone_gets_a_fat_tree)
{
	struct topology *topology = load_file("tests/imports/matrix.cm");

	cr_expect(topology->host_count == 16 && topology->link_count == 48 &&
		  topology->flow_count == 5);
	topology_free(topology);
}

#define TWO_TIERS                                                                                  \
	"Nodes 4\nTiers 2\nPodsize 4\nTier 0\ndownlink_speed_gbps 1\nRadix_Down 2\nRadix_Up 1\n"

Test(htsim_topo, mistakes)
{
	struct topology_error error;

	topology_free(load(TWO_TIERS "Tier 1\nDownlink_speed_Gbps 1\nRadix_Down 2\n"));
	expect_error(TWO_TIERS "Tier 1\nDownlink_speed_Gbps 1\nRadix_Down 3\n", 8, "of 2 times");
	expect_error(TWO_TIERS "Tier 1\nRadix_Down 2\n", 8, "needs Downlink_speed_Gbps");
	expect_error(TWO_TIERS "Radix_Dwon 2\n", 8, "did you mean 'Radix_Down'?");
	expect_error(TWO_TIERS "Bundle\n", 8, "lacks the value of Bundle");
	expect_error(TWO_TIERS "Switch_Latency_ns 1 us\n", 8, "the unit 'us' would be ignored");
	expect_error("Nodes 4\n", 1, "Nodes, Tiers and Podsize");
	cr_expect(!try_load("Nodes 17\nConnections 0\n", &error) && strstr(error.text, "--flows"));
}
