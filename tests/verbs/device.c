/* What the device says of itself, its port and its addresses. */
#include <arpa/inet.h>
#include <stdlib.h>

#include "tests/verbs/fixture.h"

SUITE(device);

Test(device, is_an_active_ethernet_port)
{
	struct ibv_port_attr port;

	cr_assert_str_eq(ibv_get_device_name(context->device), "rocefab0");
	expect_equal(context->device->transport_type, IBV_TRANSPORT_IB);
	expect_equal(device.phys_port_cnt, 1);
	must(ibv_query_port(context, PORT, &port));
	expect_equal(port.state, IBV_PORT_ACTIVE);
	expect_equal(port.link_layer, IBV_LINK_LAYER_ETHERNET);
	expect_equal(port.active_mtu, IBV_MTU_4096);
	expect_equal(port.lid, 0);
	cr_assert(port.flags & IBV_QPF_GRH_REQUIRED);
	refused(ibv_query_port(context, 0, &port), EINVAL);
	refused(ibv_query_port(context, PORT + 1, &port), EINVAL);
}

Test(device, has_an_identity_of_its_own)
{
	cr_assert(device.node_guid != 0);
	expect_equal(device.node_guid, ibv_get_device_guid(context->device));
	cr_assert(device.vendor_id != 0 && device.vendor_id != 0xffffff);
}

Test(device, advertises_what_it_has_and_no_more)
{
	const unsigned int present = IBV_DEVICE_RC_RNR_NAK_GEN | IBV_DEVICE_SRQ_RESIZE |
				     IBV_DEVICE_XRC | IBV_DEVICE_MEM_WINDOW |
				     IBV_DEVICE_MEM_WINDOW_TYPE_2B | IBV_DEVICE_MEM_MGT_EXTENSIONS;
	const unsigned int absent = IBV_DEVICE_AUTO_PATH_MIG | IBV_DEVICE_RESIZE_MAX_WR |
				    IBV_DEVICE_MANAGED_FLOW_STEERING;

	expect_equal(device.device_cap_flags & (present | absent), present);
	expect_equal(device.atomic_cap, IBV_ATOMIC_HCA);
}

Test(device, the_extended_query_agrees_with_the_plain_one)
{
	struct ibv_device_attr_ex extended;
	struct ibv_query_device_ex_input unknown = { .comp_mask = 1 };

	must(ibv_query_device_ex(context, NULL, &extended));
	expect_same(&extended.orig_attr, &device, offsetof(struct ibv_device_attr, phys_port_cnt));
	expect_equal((uint32_t)extended.device_cap_flags_ex, device.device_cap_flags);
	expect_equal(extended.phys_port_cnt_ex, 1);
	expect_equal(extended.tso_caps.max_tso, 0);
	expect_equal(extended.tm_caps.max_num_tags, 0);
	refused(ibv_query_device_ex(context, &unknown, &extended), EINVAL);
}

Test(device, gids_hold_the_addresses_of_the_host)
{
	uint8_t mapped[16] = { [10] = 0xff, [11] = 0xff };
	struct ibv_port_attr port;
	union ibv_gid gid;

	expect_equal(inet_pton(AF_INET, made(getenv("ROCEFAB_ADDR")), &mapped[12]), 1);
	for_each(int, index, 0, 1, 3) {
		must(ibv_query_gid(context, PORT, index, &gid));
		expect_same(gid.raw, mapped, sizeof(mapped));
	}
	must(ibv_query_gid(context, PORT, GID_IPV6, &gid));
	cr_assert(gid.raw[0] != 0);

	must(ibv_query_port(context, PORT, &port));
	for (int index = 4; index < port.gid_tbl_len; index++) {
		must(ibv_query_gid(context, PORT, index, &gid));
		expect_zeros(gid.raw, sizeof(gid));
	}
	cr_assert(ibv_query_gid(context, PORT, port.gid_tbl_len, &gid) != 0);
}

Test(device, the_gid_table_agrees_with_its_entries)
{
	struct ibv_gid_entry table[8];
	struct ibv_gid_entry entry;
	union ibv_gid gid;

	expect_equal(ibv_query_gid_table(context, table, 8, 0), 4);
	for (uint32_t i = 0; i < 4; i++) {
		must(ibv_query_gid_ex(context, PORT, i, &entry, 0));
		must(ibv_query_gid(context, PORT, (int)i, &gid));
		expect_same(&entry, &table[i], sizeof(entry));
		expect_same(&entry.gid, &gid, sizeof(gid));
		expect_equal(entry.gid_index, i);
		expect_equal(entry.gid_type, IBV_GID_TYPE_ROCE_V2);
		cr_assert(entry.ndev_ifindex != 0);
	}
	refused(ibv_query_gid_ex(context, PORT, 4, &entry, 0), ENODATA);
	cr_assert(ibv_query_gid_table(context, table, 3, 0) < 0);
}

Test(device, has_the_default_partition)
{
	__be16 pkey;

	must(ibv_query_pkey(context, PORT, 0, &pkey));
	expect_equal(pkey, 0xffff);
}

Test(device, two_contexts_talk_and_close_apart)
{
	struct ibv_context *second = open_context();

	create_pair(WITH(0), WITH(.pd = made(ibv_alloc_pd(second))));
	connect_ends(&a, &b);
	exchange(&a, &b, 3 * MTU);
	exchange(&b, &a, 3 * MTU);

	must(ibv_close_device(second));
	b.qp = NULL;
	connect_pair(WITH(0));
	exchange(&a, &b, 100);
}

Test(device, can_be_closed_in_the_middle_of_traffic_and_opened_again)
{
	for (int round = 0; round < 20; round++) {
		connect_pair(WITH(0));
		exchange(&a, &b, 100);
		for (int i = 0; i < DEPTH; i++)
			post(&a, IBV_WR_RDMA_WRITE, .local = part(&a, 0, BUFFER_BYTES),
			     .remote = part(&b, 0, 0));
		close_device();
		a.qp = b.qp = NULL;
		open_device();
	}
}
