/* Every advertised limit can be reached, and cannot be passed. */
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/verbs/fixture.h"

SUITE(limits);

enum {
	MAX_INLINE_BYTES = 512 /* which verbs has no way to advertise */
};

/* `make` succeeds `count` times, and then only after the last object has been destroyed. */
#define runs_out(count, make, destroy)                                                             \
	do {                                                                                       \
		void *last = NULL;                                                                 \
                                                                                                   \
		for (int i = 0; i < (count); i++)                                                  \
			last = made(make);                                                         \
		not_made(make, ENOMEM);                                                            \
		must(destroy(last));                                                               \
		made(make);                                                                        \
	} while (0)

Test(limits, are_enough_for_real_programs)
{
	cr_assert_geq(device.max_sge, 16);
	cr_assert_geq(device.max_qp_wr, 32768);
	cr_assert_geq(device.max_cqe, 4000000);
	cr_assert_geq(device.max_qp_rd_atom, 16);
	cr_assert_geq(context->num_comp_vectors, 1);
}

Test(limits, protection_domains)
{
	runs_out(device.max_pd - 1, ibv_alloc_pd(context), ibv_dealloc_pd);
}

Test(limits, completion_queues)
{
	runs_out(device.max_cq, ibv_create_cq(context, 1, NULL, NULL, 0), ibv_destroy_cq);
}

Test(limits, regions_and_windows_together)
{
	uint8_t *bytes = new_pages(MTU);

	runs_out(device.max_mr, ibv_reg_mr(pd, bytes, MTU, 0), ibv_dereg_mr);
	runs_out(device.max_mw, ibv_alloc_mw(pd, IBV_MW_TYPE_2), ibv_dealloc_mw);
}

Test(limits, the_size_of_a_region)
{
	new_mr(NULL, device.max_mr_size, IBV_ACCESS_ON_DEMAND);
	not_made(ibv_reg_mr(pd, NULL, device.max_mr_size + 1, IBV_ACCESS_ON_DEMAND), EINVAL);
}

Test(limits, address_handles)
{
	struct ibv_ah_attr route = route_to_self(GID_IPV4);

	runs_out(device.max_ah, ibv_create_ah(pd, &route), ibv_destroy_ah);
}

Test(limits, shared_receive_queues)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = 1, .max_sge = 1 } };

	runs_out(device.max_srq, ibv_create_srq(pd, &init), ibv_destroy_srq);
}

static struct ibv_qp *create_qp(enum ibv_qp_type type, struct ibv_cq *cq, struct ibv_qp_cap cap)
{
	struct ibv_qp_init_attr init = {
		.send_cq = cq, .recv_cq = cq, .cap = cap, .qp_type = type
	};

	return ibv_create_qp(pd, &init);
}

static const struct ibv_qp_cap smallest = { 1, 1, 1, 1, 0 };

Test(limits, queue_pairs)
{
	struct ibv_cq *cq = new_cq(1);

	connect_pair(WITH(0));
	runs_out(device.max_qp - 2, create_qp(IBV_QPT_RC, cq, smallest), ibv_destroy_qp);
	exchange(&a, &b, 100);
}

Test(limits, the_size_of_a_cq)
{
	expect_equal(new_cq(device.max_cqe)->cqe, device.max_cqe);
	for_each(int, size, -1, 0, device.max_cqe + 1)
		not_made(ibv_create_cq(context, size, NULL, NULL, 0), EINVAL);
}

Test(limits, completion_vectors)
{
	made(ibv_create_cq(context, 1, NULL, NULL, context->num_comp_vectors - 1));
	for_each(int, vector, -1, context->num_comp_vectors)
		not_made(ibv_create_cq(context, 1, NULL, NULL, vector), EINVAL);
}

Test(limits, the_capacities_of_a_queue_pair)
{
	const uint32_t requests = (uint32_t)device.max_qp_wr;
	const uint32_t sges = (uint32_t)device.max_sge;
	struct ibv_cq *cq = new_cq(1);

	for_each_service(type) {
		made(create_qp(
			type, cq,
			(struct ibv_qp_cap){ requests, requests, sges, sges, MAX_INLINE_BYTES }));
		for_each(struct ibv_qp_cap, cap, { .max_send_wr = requests + 1 },
			 { .max_recv_wr = requests + 1 }, { .max_send_sge = sges + 1 },
			 { .max_recv_sge = sges + 1 }, { .max_inline_data = MAX_INLINE_BYTES + 1 },
			 { .max_send_wr = UINT32_MAX })
			not_made(create_qp(type, cq, cap), EINVAL);
	}
}

Test(limits, the_capacities_of_an_srq)
{
	const uint32_t receives = (uint32_t)device.max_srq_wr;
	const uint32_t sges = (uint32_t)device.max_srq_sge;

	for_each(struct ibv_srq_attr, attr, { 0, 1, 0 }, { receives + 1, 1, 0 }, { 1, sges + 1, 0 })
		not_made(ibv_create_srq(pd, &(struct ibv_srq_init_attr){ .attr = attr }), EINVAL);

	struct ibv_srq_init_attr init = { .attr = { receives, sges, 0 } };

	create(&b, WITH(.srq = made(ibv_create_srq(pd, &init))));
	for (uint32_t i = 0; i < receives; i++)
		post_receive(&b, i);
	refused(try_receive(&b, 0, part(&b, 0, 1)), ENOMEM);
}

Test(limits, the_deepest_queues_carry_a_full_load)
{
	const uint32_t depth = (uint32_t)device.max_qp_wr;

	connect_pair(WITH(.cap = { depth, depth, 1, 1, 0 }));
	for (uint32_t i = 0; i < depth; i++)
		post_receive(&b, i);
	for (uint32_t i = 0; i < depth; i++)
		post_send(&a, i, 8);
	refused(try_post(&a, IBV_WR_SEND), ENOMEM);
	for (uint32_t i = 0; i < depth; i++) {
		expect_success(a.cq, i);
		expect_success(b.cq, i);
	}
}

/* `count` adjacent pieces of the end's buffer. */
static struct ibv_sge *pieces(const struct end *end, int count, uint32_t each)
{
	struct ibv_sge *sges = made(calloc((size_t)count, sizeof(*sges)));

	for (int i = 0; i < count; i++)
		sges[i] = part(end, (size_t)i * each, each);
	return sges;
}

Test(limits, the_longest_lists_of_sges)
{
	const uint32_t most = (uint32_t)device.max_sge;
	const uint32_t each = 1001;

	connect_pair(WITH(.cap = { 1, 1, most, most, 0 }));

	struct ibv_sge *from = pieces(&a, device.max_sge, each);
	struct ibv_sge *into = pieces(&b, device.max_sge, each);
	struct ibv_recv_wr receive = { .wr_id = 1, .sg_list = into, .num_sge = device.max_sge };
	struct ibv_recv_wr *bad;

	must(ibv_post_recv(b.qp, &receive, &bad));
	perform(&a, IBV_WC_SUCCESS, IBV_WR_SEND, .list = from, .count = device.max_sge);
	expect_success(b.cq, 1);
	expect_same(b.bytes, a.bytes, (size_t)most * each);

	memset(b.bytes, 0, BUFFER_BYTES);
	perform(&b, IBV_WC_SUCCESS, IBV_WR_RDMA_READ, .list = into, .count = device.max_sge_rd,
		.remote = part(&a, 0, 0));
	expect_same(b.bytes, a.bytes, (size_t)device.max_sge_rd * each);
	free(from);
	free(into);
}

Test(limits, reads_in_flight)
{
	const uint32_t count = 4 * (uint32_t)device.max_qp_rd_atom;

	for_each(int, limit, 1, device.max_qp_init_rd_atom) {
		create_pair(WITH(.cap = { count, 1, 1, 1, 0 }), WITH(0));
		a.attr.max_rd_atomic = b.attr.max_dest_rd_atomic = (uint8_t)limit;
		connect_ends(&a, &b);
		for (uint32_t i = 0; i < count; i++)
			post(&a, IBV_WR_RDMA_READ, .id = i, .local = part(&a, 0, BUFFER_BYTES),
			     .remote = part(&b, 0, 0));
		for (uint32_t i = 0; i < count; i++)
			expect_success(a.cq, i);
	}
}

/* Every SGE names the same memory, so the longest message needs only a sixteenth of its size. */
Test(limits, the_longest_message)
{
	struct ibv_port_attr port;
	struct ibv_sge from[16];
	struct ibv_sge into[16];
	struct ibv_recv_wr receive = { .wr_id = 1, .sg_list = into, .num_sge = 16 };
	struct ibv_recv_wr *bad;

	must(ibv_query_port(context, PORT, &port));

	const uint32_t each = port.max_msg_sz / 16;
	struct ibv_mr *source = new_mr(new_pages(each + 1), each + 1, 0);
	struct ibv_mr *sink = new_mr(new_pages(each), each, IBV_ACCESS_LOCAL_WRITE);

	for (int i = 0; i < 16; i++) {
		from[i] = range(source, 0, each);
		into[i] = range(sink, 0, each);
	}
	connect_pair(WITH(.cap = { 1, 1, 16, 16, 0 }));
	must(ibv_post_recv(b.qp, &receive, &bad));
	perform(&a, IBV_WC_SUCCESS, IBV_WR_SEND, .list = from, .count = 16);
	expect_equal(expect_success(b.cq, 1).byte_len, port.max_msg_sz);
	from[0].length++;
	perform(&a, IBV_WC_LOC_LEN_ERR, IBV_WR_SEND, .list = from, .count = 16);
}

/* Apart from the groups of multicast.c, whose second byte differs. */
static int attach(struct ibv_qp *qp, int group)
{
	union ibv_gid gid = { .raw = { 0xff, 0x05, [14] = (uint8_t)(group >> 8), (uint8_t)group } };

	return ibv_attach_mcast(qp, &gid, 0);
}

Test(limits, multicast_groups)
{
	create(&a, WITH(.type = IBV_QPT_UD));
	for (int group = 0; group < device.max_mcast_grp; group++)
		must(attach(a.qp, group));
	refused(attach(a.qp, device.max_mcast_grp), ENOMEM);
}

Test(limits, multicast_members)
{
	struct ibv_cq *cq = new_cq(1);
	int left = device.max_total_mcast_qp_attach;

	cr_assert_leq(left, device.max_mcast_grp * device.max_mcast_qp_attach);
	for (int member = 0; member < device.max_mcast_qp_attach; member++) {
		struct ibv_qp *qp = made(create_qp(IBV_QPT_UD, cq, smallest));
		int groups =
			MIN(device.max_mcast_grp, left - (device.max_mcast_qp_attach - 1 - member));

		for (int group = 0; group < groups; group++)
			must(attach(qp, group));
		left -= groups;
	}
	expect_equal(left, 0);
	refused(attach(made(create_qp(IBV_QPT_UD, cq, smallest)), 0), ENOMEM);
}

Test(limits, an_open_device_works_with_no_descriptor_to_spare)
{
	const size_t large = 8 << 20;
	struct rlimit before;

	create_pair(WITH(0), WITH(0));
	must(getrlimit(RLIMIT_NOFILE, &before));
	must(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, before.rlim_max }));
	while (dup(STDERR_FILENO) >= 0)
		continue;
	connect_ends(&a, &b);
	exchange(&a, &b, 100);
	new_mr(new_pages(large), large, FULL_ACCESS);
	must(setrlimit(RLIMIT_NOFILE, &before));
}
