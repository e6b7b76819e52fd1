/* Creating, changing and destroying objects, which the kernel's core mostly decides. */
#include <sys/mman.h>

#include "tests/programs/conformance/conformance.h"

/* Notes the result of a verb that returns an errno, and whether it set errno too. */
#define note_with_errno(call)                                                                      \
	do {                                                                                       \
		errno = 0;                                                                         \
		int result = (call);                                                               \
		bool agrees = errno == result;                                                     \
		note_error(result);                                                                \
		if (result && !agrees)                                                             \
			note("without errno");                                                     \
	} while (0)

static union ibv_gid group = { .raw = { [10] = 0xff, 0xff, 239, 1, 2, 3 } };

static void busy_objects(void)
{
	struct ibv_comp_channel *channel = made(ibv_create_comp_channel(context));
	struct ibv_cq *cq = made(ibv_create_cq(context, 64, NULL, channel, 0));

	create(&a, WITH(.type = IBV_QPT_UD, .cq = cq, .srq = new_srq(4)));
	must(ibv_attach_mcast(a.qp, &group, 0));
	note_with_errno(ibv_dealloc_pd(pd));
	note_with_errno(ibv_destroy_cq(cq));
	note_with_errno(ibv_destroy_srq(a.srq));
	note_with_errno(ibv_destroy_qp(a.qp));
	note_error(ibv_destroy_comp_channel(channel));
}

static void busy_region(void)
{
	struct ibv_mw *window = made(ibv_alloc_mw(pd, IBV_MW_TYPE_1));

	connect_pair(WITH());
	must(ibv_bind_mw(a.qp, window,
			 &(struct ibv_mw_bind){ .send_flags = IBV_SEND_SIGNALED,
						.bind_info = { a.mr, (uintptr_t)a.bytes, 64,
							       IBV_ACCESS_REMOTE_READ } }));
	note_completion(a.cq);
	note_with_errno(ibv_dereg_mr(a.mr));
}

static void region_rights(void)
{
	uint8_t *bytes = new_pages(MTU);

	for_each(unsigned int, access, 0, IBV_ACCESS_REMOTE_READ, IBV_ACCESS_REMOTE_WRITE,
		 IBV_ACCESS_REMOTE_ATOMIC, IBV_ACCESS_MW_BIND, IBV_ACCESS_RELAXED_ORDERING,
		 1U << 15, 1U << 25)
		note_made(ibv_reg_mr(pd, bytes, MTU, access));
}

static void region_pages(void)
{
	uint8_t *bytes = new_pages((size_t)2 * MTU);

	must(mprotect(bytes, MTU, PROT_READ));
	must(munmap(bytes + MTU, MTU));
	for_each(unsigned int, access, IBV_ACCESS_REMOTE_READ, IBV_ACCESS_LOCAL_WRITE,
		 IBV_ACCESS_MW_BIND)
		note_made(ibv_reg_mr(pd, bytes, MTU, access));
	note_made(ibv_reg_mr(pd, bytes, MTU + 1, 0));
	note_made(ibv_reg_mr(pd, NULL, MTU, 0));
	note_made(ibv_reg_mr(pd, bytes, SIZE_MAX, 0));
	note_made(ibv_reg_mr_iova(pd, bytes, MTU, 0x10000, 0));
	note_made(ibv_reg_mr_iova(pd, bytes, MTU, 0x10008, 0));
}

static void empty_region(void)
{
	uint8_t *bytes = new_pages(MTU);

	note_made(ibv_reg_mr(pd, bytes + 16, 0, FULL_ACCESS));
	note_made(ibv_reg_mr(pd, bytes, 0, FULL_ACCESS));
	must(munmap(bytes, MTU));
	note_made(ibv_reg_mr(pd, bytes + 16, 0, FULL_ACCESS));
}

static void cq_sizes(void)
{
	for_each(int, entries, 0, -1, device.max_cqe + 1)
		note_made(ibv_create_cq(context, entries, NULL, NULL, 0));
	note_made(ibv_create_cq(context, 1, NULL, NULL, context->num_comp_vectors));
	for_each(int, entries, 0, 100, device.max_cqe + 1)
		note_with_errno(ibv_resize_cq(new_cq(4), entries));
}

static void note_creation(struct ibv_qp_init_attr init)
{
	note_made(ibv_create_qp(pd, &init));
}

static void qp_sizes(void)
{
	struct ibv_cq *cq = new_cq(4);
	uint32_t requests = (uint32_t)device.max_qp_wr + 1, sges = (uint32_t)device.max_sge + 1;

	for_each(struct ibv_qp_cap, cap, { 0, 0, 0, 0, 0 }, { requests, 1, 1, 1, 0 },
		 { 1, requests, 1, 1, 0 }, { 1, 1, sges, 1, 0 }, { 1, 1, 1, sges, 0 },
		 { 1, 1, 1, 1, 1 << 20 })
		note_creation((struct ibv_qp_init_attr){
			.send_cq = cq, .recv_cq = cq, .cap = cap, .qp_type = IBV_QPT_RC });
}

static void foreign_objects(void)
{
	struct ibv_context *other = open_context();
	struct ibv_cq *cq = new_cq(4), *foreign = NULL;
	struct ibv_qp_init_attr init = { .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC };

	/* The kernel knows an object by its number, so this one's must be unused in `context`. */
	for (int i = 0; i < 8; i++)
		foreign = made(ibv_create_cq(other, 4, NULL, NULL, 0));
	init.send_cq = init.recv_cq = foreign;
	note_creation(init);
	init.send_cq = init.recv_cq = cq;
	init.srq = made(ibv_create_srq(made(ibv_alloc_pd(other)),
				       &(struct ibv_srq_init_attr){ .attr = { 4, 1, 0 } }));
	note_creation(init);
}

static void srq_limits(void)
{
	struct ibv_srq *srq = new_srq(15);

	note_made(ibv_create_srq(pd, &(struct ibv_srq_init_attr){ .attr = { 0, 1, 0 } }));
	note_made(ibv_create_srq(pd, &(struct ibv_srq_init_attr){
					     .attr = { 1, (uint32_t)device.max_srq_sge + 1, 0 } }));
	for_each(uint32_t, limit, 0, 15, 1000)
		note_with_errno(ibv_modify_srq(srq, &(struct ibv_srq_attr){ .srq_limit = limit },
					       IBV_SRQ_LIMIT));
}

/*
 * For each state that a queue pair is in, a 1 for each state from RESET to ERR that it can enter.
 */
static void note_moves(enum ibv_qp_type type)
{
	for_each(enum ibv_qp_state, from, IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS,
		 IBV_QPS_ERR) {
		char row[IBV_QPS_ERR + 2] = "";

		for (enum ibv_qp_state to = IBV_QPS_RESET; to <= IBV_QPS_ERR; to++) {
			create(&a, WITH(.type = type));
			bring_up(&a, from == IBV_QPS_ERR ? IBV_QPS_INIT : from);
			if (from == IBV_QPS_ERR)
				move(&a, IBV_QPS_ERR, 0);
			row[to] = try_move(&a, to, to > from ? required_mask(type, to) : 0) ? '0'
											    : '1';
			must(ibv_destroy_qp(a.qp));
		}
		note("%s", row);
	}
}

static void state_table(void)
{
	for_each_service(type)
		note_moves(type);
}

/* For each step up, the attributes that may be left out, and those that may be added. */
static void attribute_masks(void)
{
	const int unsupported = IBV_QP_STATE | IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE;

	for_each_service(type) {
		create(&a, WITH(.type = type));
		for_each(enum ibv_qp_state, to, IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS) {
			int free_bits = 0;

			for (int bit = 1; bit <= IBV_QP_DEST_QPN; bit <<= 1) {
				move(&a, IBV_QPS_RESET, 0);
				bring_up(&a, to - 1);
				a.attr.cur_qp_state = to - 1;
				if (!(bit & unsupported) &&
				    !try_move(&a, to, required_mask(type, to) ^ bit))
					free_bits |= bit;
			}
			note("%#x", (unsigned int)free_bits);
		}
	}
}

#define note_bad_step(state, change)                                                               \
	do {                                                                                       \
		create(&a, WITH());                                                                \
		bring_up(&a, (state)-1);                                                           \
		a.attr.change;                                                                     \
		note_with_errno(try_move(&a, state, required_mask(IBV_QPT_RC, state)));            \
	} while (0)

static void attribute_values(void)
{
	note_bad_step(IBV_QPS_INIT, port_num = 0);
	note_bad_step(IBV_QPS_INIT, port_num = 2);
	note_bad_step(IBV_QPS_RTR, path_mtu = IBV_MTU_4096 + 1);
	note_bad_step(IBV_QPS_RTR, ah_attr.is_global = 0);
	note_bad_step(IBV_QPS_RTR, ah_attr.port_num = 0);
	note_bad_step(IBV_QPS_RTR, ah_attr.grh.sgid_index = 7);
	note_bad_step(IBV_QPS_RTR, ah_attr.grh.dgid = (union ibv_gid){ 0 });
	note_bad_step(IBV_QPS_RTR, rq_psn = UINT32_MAX);
	note_bad_step(IBV_QPS_RTR, max_dest_rd_atomic = UINT8_MAX);
	note_bad_step(IBV_QPS_RTS, max_rd_atomic = UINT8_MAX);
	note_bad_step(IBV_QPS_RTS, timeout = 32);
	note_bad_step(IBV_QPS_RTS, retry_cnt = 8);
}

static void alternate_path(void)
{
	create(&a, WITH());
	bring_up(&a, IBV_QPS_INIT);
	a.attr.alt_ah_attr = a.attr.ah_attr;
	a.attr.alt_port_num = PORT;
	note_with_errno(try_move(&a, IBV_QPS_RTR,
				 required_mask(IBV_QPT_RC, IBV_QPS_RTR) | IBV_QP_ALT_PATH));
}

static void queried_attributes(void)
{
	create(&a, WITH());
	a.attr.ah_attr.grh.hop_limit = 1;
	a.attr.ah_attr.grh.traffic_class = 0x68;
	bring_up(&a, IBV_QPS_RTS);

	struct ibv_qp_attr attr = attributes_of(a.qp);

	note("MTU %d", attr.path_mtu);
	note("PSNs %#x %#x", attr.sq_psn, attr.rq_psn);
	note("reads %d %d", attr.max_rd_atomic, attr.max_dest_rd_atomic);
	note("hop limit %d", attr.ah_attr.grh.hop_limit);
	note("class %#x", attr.ah_attr.grh.traffic_class);
}

static void absent_gid(void)
{
	create(&a, WITH());
	bring_up(&a, IBV_QPS_INIT);
	inet_pton(AF_INET, absent_address, &a.attr.ah_attr.grh.dgid.raw[12]);
	note_with_errno(try_move(&a, IBV_QPS_RTR, required_mask(IBV_QPT_RC, IBV_QPS_RTR)));
	note_state(&a);
	note_made(ibv_create_ah(pd, &a.attr.ah_attr));
}

static void multicast_groups(void)
{
	union ibv_gid unicast = route_to_self(GID_IPV4).grh.dgid;

	create_pair(WITH(.type = IBV_QPT_UD), WITH());
	note_with_errno(ibv_attach_mcast(b.qp, &group, 0));
	note_with_errno(ibv_attach_mcast(a.qp, &unicast, 0));
	note_with_errno(ibv_detach_mcast(a.qp, &group, 0));
	for (int i = 0; i < 2; i++)
		note_with_errno(ibv_attach_mcast(a.qp, &group, 0));
	for (int i = 0; i < 2; i++)
		note_with_errno(ibv_detach_mcast(a.qp, &group, 0));
}

static void queries(void)
{
	struct ibv_port_attr port;
	struct ibv_gid_entry entry;
	union ibv_gid gid;
	__be16 pkey;

	note_with_errno(ibv_query_port(context, 0, &port));
	note_with_errno(ibv_query_port(context, 2, &port));
	must(ibv_query_port(context, PORT, &port));
	for_each(int, index, port.gid_tbl_len - 1, port.gid_tbl_len) {
		note("%d", ibv_query_gid(context, PORT, index, &gid));
		note_error(ibv_query_gid_ex(context, PORT, (uint32_t)index, &entry, 0));
	}
	must(ibv_query_pkey(context, PORT, 0, &pkey));
	note("P_Key %#x", pkey);
	note("%s", ibv_get_device_index(context->device) < 0 ? "no index" : "an index");
}

const struct study object_studies[] = {
	STUDY(busy_objects),	STUDY(busy_region),
	STUDY(region_rights),	STUDY(region_pages),
	STUDY(empty_region),	STUDY(cq_sizes),
	STUDY(qp_sizes),	STUDY(foreign_objects),
	STUDY(srq_limits),	STUDY(state_table),
	STUDY(attribute_masks), STUDY(attribute_values),
	STUDY(alternate_path),	STUDY(queried_attributes),
	STUDY(absent_gid),	STUDY(multicast_groups),
	STUDY(queries),		{ 0 },
};
