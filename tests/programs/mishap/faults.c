/* What a program sees of the rules in tests/e2e/verb-faults.bats. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>

#include "tests/programs/mishap/mishap.h"

static void memory_verbs(void)
{
	uint8_t *page = new_pages(MTU);
	struct ibv_mr *mr = made_at_second_try(ibv_reg_mr(pd, page, MTU, 0));
	struct ibv_alloc_dm_attr size = { .length = 64 };

	refused(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, page, 1, 0),
		IBV_REREG_MR_ERR_CMD);
	expect_equal(errno, ORDERED);
	at_second_try(ibv_dereg_mr(mr));
	made_at_second_try(ibv_alloc_mw(pd, IBV_MW_TYPE_1));
	made_at_second_try(ibv_alloc_dm(context, &size));
}

static void queue_verbs(void)
{
	struct ibv_comp_channel *channel = made_at_second_try(ibv_create_comp_channel(context));
	struct ibv_cq *cq = made_at_second_try(ibv_create_cq(context, 1, NULL, channel, 0));
	struct ibv_srq_init_attr init = { .attr.max_wr = 1 };
	struct end end = { .srq = made_at_second_try(ibv_create_srq(pd, &init)) };
	struct ibv_wc wc;

	at_second_try(ibv_resize_cq(cq, 2));
	at_second_try(ibv_req_notify_cq(cq, 0));
	expect_equal(ibv_poll_cq(cq, 1, &wc), -ORDERED);
	at_second_try(ibv_destroy_cq(cq));
	must(ibv_destroy_comp_channel(channel));
	at_second_try(ibv_modify_srq(end.srq, &init.attr, IBV_SRQ_LIMIT));
	at_second_try(try_receive(&end, 1, (struct ibv_sge){ 0 }));
	at_second_try(ibv_destroy_srq(end.srq));
}

static void queue_pair_verbs(void)
{
	const union ibv_gid group = { .raw = { 0xff, 0x0e, [15] = 1 } };
	struct ibv_ah_attr route = route_to_self(GID_IPV4);
	struct ibv_ah *ah = made_at_second_try(ibv_create_ah(pd, &route));
	struct ibv_cq *cq = new_cq(1);
	struct ibv_qp_init_attr init = { .send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_UD };
	struct ibv_qp *qp = made_at_second_try(ibv_create_qp(pd, &init));
	struct ibv_qp_attr attr;

	at_second_try(ibv_destroy_ah(ah));
	at_second_try(ibv_query_qp(qp, &attr, IBV_QP_STATE, &init));
	at_second_try(ibv_modify_qp(qp, &attr, IBV_QP_STATE));
	at_second_try(ibv_destroy_qp(qp));
	connect_pair(WITH(.type = IBV_QPT_UD));
	at_second_try(ibv_attach_mcast(a.qp, &group, 0));
	at_second_try(try_receive(&b, 1, part(&b, 0, MTU)));
	at_second_try(try_post(&a, IBV_WR_SEND, .id = 2));
	expect_success(a.cq, 2);
	expect_success(b.cq, 1);
	expect_no_completion(a.cq);
}

/* main has opened and queried the device, and made a domain. The count outlives its closing. */
static void every_verb(void)
{
	struct ibv_device *ours = context->device;
	struct ibv_port_attr port;

	close_device();
	context = made_at_second_try(ibv_open_device(ours));
	at_second_try(ibv_query_device(context, &device));
	at_second_try(ibv_query_port(context, PORT, &port));
	pd = made_at_second_try(ibv_alloc_pd(context));
	at_second_try(ibv_dealloc_pd(pd));
	pd = made(ibv_alloc_pd(context));
	memory_verbs();
	queue_verbs();
	queue_pair_verbs();
}

static void queries(void)
{
	struct ibv_values_ex clock = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };
	struct ibv_gid_entry table[8];
	union ibv_gid gid;
	__be16 pkey;

	ibv_free_device_list(made_at_second_try(ibv_get_device_list(NULL)));
	at_second_try(ibv_fork_init());
	at_second_try(ibv_query_rt_values_ex(context, &clock));
	by_errno_at_second_try(ibv_query_gid(context, PORT, GID_IPV4, &gid));
	expect_equal(ibv_query_gid_table(context, table, 8, 0), -ORDERED);
	by_errno_at_second_try(ibv_query_pkey(context, PORT, 0, &pkey));
	by_errno_at_second_try(ibv_get_pkey_index(context, PORT, pkey));
}

static void domains_and_device_memory(void)
{
	struct ibv_td *td =
		made_at_second_try(ibv_alloc_td(context, &(struct ibv_td_init_attr){ 0 }));
	struct ibv_parent_domain_init_attr parent = { .pd = pd };
	struct ibv_dm *dm =
		made(ibv_alloc_dm(context, &(struct ibv_alloc_dm_attr){ .length = 64 }));
	uint32_t word = 0;

	at_second_try(ibv_dealloc_td(td));
	made_at_second_try(ibv_alloc_parent_domain(context, &parent));
	at_second_try(ibv_memcpy_to_dm(dm, 0, &word, sizeof(word)));
	at_second_try(ibv_memcpy_from_dm(&word, dm, 0, sizeof(word)));
	must(ibv_dereg_mr(made_at_second_try(ibv_reg_dm_mr(pd, dm, 0, 64, IBV_ACCESS_ZERO_BASED))));
	at_second_try(ibv_free_dm(dm));
}

static void xrc_verbs(void)
{
	struct ibv_xrcd_init_attr init = { IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1,
					   O_CREAT };
	struct ibv_xrcd *xrcd = made_at_second_try(ibv_open_xrcd(context, &init));
	struct ibv_srq_attr attr;
	uint32_t number;

	at_second_try(ibv_close_xrcd(xrcd));
	xrcd = new_xrcd();
	create(&b, WITH(.type = IBV_QPT_XRC_RECV, .xrcd = xrcd));

	struct ibv_qp_open_attr target = {
		.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
		.qp_num = b.qp->qp_num,
		.xrcd = xrcd,
		.qp_type = IBV_QPT_XRC_RECV,
	};

	made_at_second_try(ibv_open_qp(context, &target));
	at_second_try(ibv_query_srq(b.srq, &attr));
	at_second_try(ibv_get_srq_num(b.srq, &number));
}

static void window_and_paging_verbs(void)
{
	struct ibv_mw *window = made(ibv_alloc_mw(pd, IBV_MW_TYPE_1));
	struct ibv_sge paged = range(new_mr(new_pages(MTU), MTU, IBV_ACCESS_ON_DEMAND), 0, MTU);

	connect_pair(WITH(0));
	at_second_try(ibv_bind_mw(a.qp, window, &(struct ibv_mw_bind){ .bind_info.mr = a.mr }));
	at_second_try(ibv_dealloc_mw(window));
	at_second_try(ibv_advise_mr(pd, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, &paged, 1));
	at_second_try(ibv_modify_qp_rate_limit(a.qp, &(struct ibv_qp_rate_limit_attr){ 0 }));
}

static void event_verbs(void)
{
	const union ibv_gid group = { .raw = { 0xff, 0x0e, [15] = 1 } };
	struct ibv_comp_channel *channel = made(ibv_create_comp_channel(context));
	struct ibv_async_event event;
	struct ibv_cq *cq;
	void *cq_context;

	at_second_try(ibv_destroy_comp_channel(channel));
	channel = made(ibv_create_comp_channel(context));
	refused(ibv_get_cq_event(channel, &cq, &cq_context) ? errno : 0, ORDERED);
	refused(ibv_get_async_event(context, &event) ? errno : 0, ORDERED);
	connect_pair(WITH(.type = IBV_QPT_UD));
	must(ibv_attach_mcast(a.qp, &group, 0));
	at_second_try(ibv_detach_mcast(a.qp, &group, 0));
	must(ibv_destroy_comp_channel(channel));
}

static void rarer_verbs(void)
{
	queries();
	domains_and_device_memory();
	xrc_verbs();
	window_and_paging_verbs();
	event_verbs();
	refused(ibv_close_device(context) ? errno : 0, ORDERED);
}

static void extended_forms(void)
{
	struct ibv_cq_init_attr_ex init = { .cqe = DEPTH };
	struct ibv_cq_ex *cq = made_at_second_try(ibv_create_cq_ex(context, &init));
	struct ibv_poll_cq_attr attr = { 0 };

	refused(ibv_start_poll(cq, &attr), ORDERED);
	refused(ibv_start_poll(cq, &attr), ENOENT);
	connect_pair(WITH(.send_ops = IBV_QP_EX_WITH_RDMA_WRITE, .signal_all = true));

	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(a.qp);

	for (qp->wr_id = 1; qp->wr_id <= 2; qp->wr_id++) {
		ibv_wr_start(qp);
		ibv_wr_rdma_write(qp, 0, 0);
		refused(ibv_wr_complete(qp), qp->wr_id == 1 ? ORDERED : 0);
	}
	expect_success(a.cq, 2);
}

static void third_request_fails(void)
{
	struct ibv_sge sources[4];
	struct ibv_send_wr list[4];
	struct ibv_send_wr *bad;

	connect_pair(WITH(0));
	for (size_t i = 0; i < 4; i++) {
		struct request write = { IBV_WR_RDMA_WRITE,	   i,
					 .list = &sources[i],	   .count = 1,
					 .remote = part(&b, i, 1), .unsignalled = i == 2 };

		sources[i] = part(&a, i, 1);
		list[i] = build_request(&a, &write);
		list[i].next = i < 3 ? &list[i + 1] : NULL;
	}
	must(ibv_post_send(a.qp, list, &bad));
	expect_success(a.cq, 0);
	expect_success(a.cq, 1);
	expect_completion(a.cq, 2, IBV_WC_REM_ACCESS_ERR);
	expect_flushed(a.cq, 3);
	expect_equal(state_of(&a), IBV_QPS_ERR);
	expect_same(a.bytes, b.bytes, 2);
	expect_zeros(b.bytes + 2, 2);
}

static void qp_fatal(void)
{
	connect_pair(WITH(0));
	post_receive(&a, 1);
	post_send(&a, 2, 64);
	expect_event(IBV_EVENT_QP_FATAL, a.qp);
	expect_flushed(a.cq, 1);
	expect_flushed(a.cq, 2);
	expect_equal(state_of(&b), IBV_QPS_RTS);
}

static void device_fatal(void)
{
	connect_pair(WITH(0));
	post_receive(&b, 1);
	post_send(&a, 2, 64);
	expect_event(IBV_EVENT_DEVICE_FATAL, NULL);
	expect_flushed(b.cq, 1);
	expect_flushed(a.cq, 2);
	not_made(ibv_alloc_pd(context), EIO);

	close_device();
	open_device();
	a.qp = b.qp = NULL;
	connect_pair(WITH(0));
	exchange(&a, &b, 64);
}

/* Prints which of 40 registrations failed, and is killed. */
static void registrations(void)
{
	uint8_t *page = new_pages(MTU);

	for (int i = 1; i <= 40; i++)
		if (!ibv_reg_mr(pd, page, MTU, 0))
			printf("%d ", i);
	fflush(stdout);
	raise(SIGKILL);
}

const struct scene fault_scenes[] = {
	{ "every-verb", every_verb },
	{ "rarer-verbs", rarer_verbs },
	{ "extended-forms", extended_forms },
	{ "third-request-fails", third_request_fails },
	{ "qp-fatal", qp_fatal },
	{ "device-fatal", device_fatal },
	{ "registrations", registrations },
	{ 0 },
};
