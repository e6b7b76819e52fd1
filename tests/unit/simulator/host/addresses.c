#include <arpa/inet.h>
#include <errno.h>

#include "tests/unit/simulator/host/fixture.h"

TestSuite(host_addresses, .fini = stop_cluster, .timeout = 60);

/* Returns the address as a GID, which lasts until the next call. */
static const struct in6_addr *gid(const char *text)
{
	static struct in6_addr address;
	struct in_addr ipv4;

	if (inet_pton(AF_INET, text, &ipv4) == 1)
		address = ip_from_ipv4(ipv4);
	else
		cr_assert_eq(inet_pton(AF_INET6, text, &address), 1);
	return &address;
}

static void expect_mac(const struct in6_addr *address, const void *expected)
{
	struct control_packet packet = control_packet(CONTROL_RESOLVE);

	packet.message.route.gid = *address;
	cr_assert_eq(call(requester->program, &packet), 0);
	cr_expect_arr_eq(packet.message.route.mac, expected, MAC_BYTES);
}

Test(host_addresses, nics_and_groups_have_macs_and_other_addresses_time_out)
{
	start_pair(STAR, (struct test_options){ 0 });
	expect_mac(&node(topology, "h3")->ipv6, node(topology, "h3")->mac);
	expect_mac(gid("239.129.2.3"), "\x01\x00\x5e\x01\x02\x03");
	expect_mac(gid("ff0e::8102:304"), "\x33\x33\x81\x02\x03\x04");

	struct control_packet packet = control_packet(CONTROL_RESOLVE);

	packet.message.route.gid = *gid("192.0.2.1");
	cr_expect_eq(call(requester->program, &packet), ETIMEDOUT);
}

/* Wire mode exists only in the topology here, so nothing is sent to these addresses. */
static void allow(const char *prefix, unsigned int ipv4_bits)
{
	topology->wire = (struct wire_options){ .address = cluster.nics[0].identity.ipv4,
						.inside = 0,
						.outside = 2,
						.allowed = { { *gid(prefix), 96 + ipv4_bits } },
						.allowed_count = 1 };
}

Test(host_addresses, only_the_inside_host_reaches_the_allowed_prefix)
{
	start_cluster(STAR, (struct test_options){ 0 });
	cr_expect_not(is_external(&cluster.nics[0], gid("192.0.2.16")));
	allow("192.0.2.16", 28);
	cr_expect_eq(gateway_towards(&cluster.nics[0], gid("192.0.2.31")), &cluster.nics[2]);
	cr_expect(is_external(&cluster.nics[0], gid("192.0.2.16")));
	cr_expect_null(gateway_towards(&cluster.nics[0], gid("192.0.2.32")));
	cr_expect_null(gateway_towards(&cluster.nics[0], gid("192.0.2.15")));
	cr_expect_null(gateway_towards(&cluster.nics[1], gid("192.0.2.31")));
}

Test(host_addresses, even_the_widest_prefix_leaves_out_addresses_of_no_other_machine)
{
	start_cluster(STAR, (struct test_options){ 0 });
	allow("0.0.0.0", 0);
	cr_expect(wire_allows(&cluster, gid("192.0.2.1")));
	cr_expect_not(wire_allows(&cluster, gid("0.0.0.0")));
	cr_expect_not(wire_allows(&cluster, gid("239.0.0.1")));
	cr_expect_not(wire_allows(&cluster, gid("2001:db8::1")));
	cr_expect_not(wire_allows(&cluster, &cluster.nics[1].identity.ipv4));
	cr_expect_not(wire_allows(&cluster, gid("127.0.0.1")));
	allow("127.0.0.1", 32);
	cr_expect(wire_allows(&cluster, gid("127.0.0.1")));
}
