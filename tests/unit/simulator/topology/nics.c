#include <arpa/inet.h>

#include "tests/unit/simulator/topology/fixture.h"

TestSuite(nics, .timeout = 60);

#define RAILS                                                                                      \
	"hosts: [h1, {name: h2, device: {name: mlx5_09}}]\nswitches: [s1, s2]\nlinks:\n"           \
	"- endpoints: [h1, s1]\n- endpoints: [s2, h2]\n- endpoints: [h2, s1]\n- endpoints: [h1, "  \
	"s2]\n"

Test(nics, a_host_has_one_for_each_link)
{
	struct topology *topology = load(RAILS);
	const struct topology_node *nodes = topology->nodes, *second = &nodes[nodes[1].next_nic];
	char text[INET6_ADDRSTRLEN];

	cr_assert(topology->host_count == 2 && topology->nic_count == 4 &&
		  topology->node_count == 6);
	cr_expect(second == &nodes[3] && second->host == 1 && second->device == 1 &&
		  !second->next_nic);
	cr_expect(nodes[1].link == 1 && second->link == 2);
	cr_expect(topology->links[2].ends[0] == 3 && topology->links[2].ends[1] == 4);
	cr_expect(node(topology, "h2") == &nodes[1] && node(topology, "s1") == &nodes[4]);
	cr_expect_str_eq(second->name, "h2");
	cr_expect_str_eq(inet_ntoa(second->ipv4), "127.48.0.2");
	cr_expect_str_eq(inet_ntop(AF_INET6, &second->ipv6, text, sizeof(text)),
			 "fd72:6f63:6566:1::2");
	cr_expect_eq(second->guid, 0x00007ffffe300002);
	cr_expect_str_eq(nodes[2].settings.device_name, "rocefab1");
	cr_expect_str_eq(second->settings.device_name, "mlx5_10");
	topology_free(topology);
}

Test(nics, flows_are_spread_over_the_pairs_that_have_a_path)
{
	struct topology *topology = load(RAILS "flows: [&a {from: h1, to: h2, size: 1B}, &b {from: "
					       "h2, to: h1, size: 1B}, *a, *b]");
	const struct flow_spec *flows = topology->flows;

	cr_expect(flows[0].from == 0 && flows[0].to == 3 && flows[2].from == 2 && flows[2].to == 1);
	cr_expect(flows[1].from == 1 && flows[1].to == 2 && flows[3].from == 3 && flows[3].to == 0);
	topology_free(topology);
}

#define CHAIN "hosts: [a, b, c]\nlinks:\n- endpoints: [a, b]\n- endpoints: [b, c]\n"

Test(nics, a_host_does_not_forward)
{
	expect_error(CHAIN, 4, "no path joins hosts 'a' and 'c'; a host does not forward");
	topology_free(load(CHAIN "- endpoints: [c, a]"));
}

#define ADDRESSES(first, second)                                                                   \
	"hosts:\n  h1: {address: " first "}\n  h2: {address: " second "}\n"                        \
	"links: [endpoints: [h1, h2], endpoints: [h1, h2]]\n"

Test(nics, a_chosen_address_replaces_only_the_fabrics_ipv4)
{
	struct topology *topology = load(ADDRESSES("192.0.2.1", "[192.0.2.2, 192.0.2.130]"));
	const char *const fabric[] = { "192.0.2.1", "192.0.2.2", "127.48.0.1", "192.0.2.130" };
	const char *const loopback[] = { "127.47.0.1", "127.47.0.2", "127.48.0.1", "127.48.0.2" };

	for (size_t i = 0; i < ARRAY_SIZE(fabric); i++) {
		cr_expect_str_eq(inet_ntoa(topology->nodes[i].ipv4), fabric[i]);
		cr_expect_str_eq(inet_ntoa(topology->nodes[i].loopback), loopback[i]);
	}
	cr_expect_eq(topology->nodes[0].guid, 0x00007ffffe2f0001);
	topology_free(topology);
}

Test(nics, a_chosen_address_must_be_usable_and_unique)
{
	expect_error(ADDRESSES("192.0.2.1", "192.0.2.1"), 3,
		     "duplicate address 192.0.2.1 of 'h2': 'h1' has it, on line 2");
	expect_error(ADDRESSES("[192.0.2.1, 192.0.2.1]", "[]"), 2, "duplicate address");
	expect_error("defaults:\n  host: {address: 192.0.2.1}\n" CABLE, 2, "duplicate address");
	expect_error(ADDRESSES("[]", "[192.0.2.1, 192.0.2.2, 192.0.2.3]"), 3,
		     "more addresses (3) than links (2)");
	expect_error(ADDRESSES("192.0.2.1/24", "[]"), 2, "with no prefix length");
	expect_error(ADDRESSES("'2001:db8::1'", "[]"), 2, "it must be IPv4");
	expect_error(ADDRESSES("127.47.0.2", "[]"), 2, "127.0.0.0/8");
	expect_error(ADDRESSES("233.252.0.1", "[]"), 2, "multicast");
	expect_error(ADDRESSES("0.0.0.1", "[]"), 2, "reserved");
	expect_error(ADDRESSES("255.255.255.255", "[]"), 2, "reserved");
	expect_error(ADDRESSES("192.0.255.255", "[]"), 2, "first or last");
}
