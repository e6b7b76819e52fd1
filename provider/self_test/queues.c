/* Completion queues and their events, shared receive queues, datagrams and XRC. */
#include <errno.h>
#include <fcntl.h>

#include "provider/self_test/self_test.h"

enum {
	REQUEST_ID = 77,
	QKEY = 0x1234,
	MULTICAST_QPN = 0xffffff,

	/*
	 * As the library returns an event, it calls the provider's cq_event or async_event, which
	 * releases the next event. So only a second event shows that the call was made.
	 */
	EVENT_ROUNDS = 2,
};

static void write_by_extended_verbs(struct rig *rig, struct ibv_qp *qp)
{
	struct ibv_qp_ex *extended = CREATE(ibv_qp_to_qp_ex(qp));
	struct ibv_sge source = loop_source(rig);

	ibv_wr_start(extended);
	extended->wr_id = REQUEST_ID;
	extended->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_rdma_write(extended, rig->mr->rkey, loop_empty_target(rig).addr);
	ibv_wr_set_sge_list(extended, 1, &source);
	CALL(ibv_wr_complete(extended));
}

static void test_cq_event(struct rig *rig, struct ibv_qp *qp, struct ibv_cq_ex *extended)
{
	struct ibv_cq *cq;
	void *cq_context;

	CALL(ibv_req_notify_cq(qp->send_cq, 0));
	write_by_extended_verbs(rig, qp);
	CALL(ibv_get_cq_event(extended->channel, &cq, &cq_context));
	EXPECT(cq == qp->send_cq);
	ibv_ack_cq_events(cq, 1);
	CALL(ibv_start_poll(extended, &(struct ibv_poll_cq_attr){ 0 }));
	EXPECT(extended->wr_id == REQUEST_ID && extended->status == IBV_WC_SUCCESS);
	ibv_end_poll(extended);
	EXPECT(loop_has_message(rig, rig->buffers.target));
}

static void test_extended_queues(struct rig *rig)
{
	struct ibv_comp_channel *channel = CREATE(ibv_create_comp_channel(rig->context));
	struct ibv_cq_init_attr_ex cq_attr = { .cqe = DEPTH, .channel = channel };
	struct ibv_cq_ex *extended = CREATE(ibv_create_cq_ex(rig->context, &cq_attr));
	struct ibv_cq *cq = ibv_cq_ex_to_cq(extended);
	struct ibv_qp_init_attr_ex qp_attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = loop_attributes(rig, IBV_QPT_RC).cap,
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = rig->pd,
		.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE,
	};

	EXPECT(cq->channel == channel && cq->context == rig->context);
	CALL(ibv_resize_cq(cq, 100 * DEPTH));
	EXPECT(cq->cqe >= 100 * DEPTH && cq->cqe < 200 * DEPTH);

	struct ibv_qp *qp = CREATE(ibv_create_qp_ex(rig->context, &qp_attr));

	loop_connect(rig, qp);
	for (int round = 0; round < EVENT_ROUNDS; round++)
		test_cq_event(rig, qp, extended);
	CALL(ibv_destroy_qp(qp));
	CALL(ibv_destroy_cq(cq));
	CALL(ibv_destroy_comp_channel(channel));
}

static struct ibv_qp *create_datagram_qp(const struct rig *rig, struct ibv_srq *srq)
{
	struct ibv_qp_init_attr init = loop_attributes(rig, IBV_QPT_UD);
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = PORT, .qkey = QKEY };

	init.srq = srq;

	struct ibv_qp *qp = CREATE(ibv_create_qp(rig->pd, &init));

	CALL(ibv_modify_qp(qp, &attr,
			   IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY));
	attr.qp_state = IBV_QPS_RTR;
	CALL(ibv_modify_qp(qp, &attr, IBV_QP_STATE));
	attr.qp_state = IBV_QPS_RTS;
	CALL(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN));
	return qp;
}

/* Sends a datagram to a group that `qp` has joined, and receives it through `qp`'s SRQ. */
static void test_multicast(struct rig *rig, struct ibv_qp *qp)
{
	const union ibv_gid group = { .raw = { [10] = 0xff, 0xff, 239, 1, 2, 3 } };
	struct ibv_sge target = loop_empty_target(rig);
	struct ibv_recv_wr receive = { .sg_list = &target, .num_sge = 1 };
	struct ibv_ah_attr route = rig->route;
	struct ibv_recv_wr *refused;

	route.grh.dgid = group;

	struct ibv_ah *ah = CREATE(ibv_create_ah(rig->pd, &route));

	CALL(ibv_post_srq_recv(qp->srq, &receive, &refused));
	CALL(ibv_attach_mcast(qp, &group, 0));
	loop_post(rig, qp,
		  (struct ibv_send_wr){ .opcode = IBV_WR_SEND,
					.wr.ud = { ah, MULTICAST_QPN, QKEY } });
	loop_await(rig->cq, 2);
	EXPECT(loop_has_message(rig, rig->buffers.target + sizeof(struct ibv_grh)));
	CALL(ibv_detach_mcast(qp, &group, 0));
	CALL(ibv_destroy_ah(ah));
}

static void test_srq_event(struct rig *rig, struct ibv_qp *qp)
{
	struct ibv_srq_attr attr = { 0 };
	struct ibv_async_event event;

	CALL(ibv_modify_srq(qp->srq, &(struct ibv_srq_attr){ .srq_limit = 1 }, IBV_SRQ_LIMIT));
	CALL(ibv_query_srq(qp->srq, &attr));
	EXPECT(attr.srq_limit == 1 && attr.max_wr >= DEPTH);
	test_multicast(rig, qp);
	CALL(ibv_get_async_event(rig->context, &event));
	EXPECT(event.event_type == IBV_EVENT_SRQ_LIMIT_REACHED && event.element.srq == qp->srq);
	ibv_ack_async_event(&event);
}

static void test_shared_receives(struct rig *rig)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = DEPTH, .max_sge = 1 } };
	struct ibv_srq *srq = CREATE(ibv_create_srq(rig->pd, &init));
	struct ibv_qp *qp = create_datagram_qp(rig, srq);

	for (int round = 0; round < EVENT_ROUNDS; round++)
		test_srq_event(rig, qp);
	CALL(ibv_destroy_qp(qp));
	CALL(ibv_destroy_srq(srq));
}

static void test_xrc_target(const struct rig *rig, struct ibv_xrcd *xrcd)
{
	struct ibv_qp_init_attr_ex init = { .qp_type = IBV_QPT_XRC_RECV,
					    .comp_mask = IBV_QP_INIT_ATTR_XRCD,
					    .xrcd = xrcd };
	struct ibv_qp *target = CREATE(ibv_create_qp_ex(rig->context, &init));
	struct ibv_qp_open_attr attr = {
		.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
		.qp_num = target->qp_num,
		.xrcd = xrcd,
		.qp_type = IBV_QPT_XRC_RECV,
	};
	struct ibv_qp *opened = CREATE(ibv_open_qp(rig->context, &attr));

	EXPECT(opened->qp_num == target->qp_num);
	CALL(ibv_destroy_qp(opened));
	CALL(ibv_destroy_qp(target));
}

static void test_xrc(const struct rig *rig)
{
	struct ibv_xrcd_init_attr domain = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = -1,
		.oflags = O_CREAT,
	};
	struct ibv_xrcd *xrcd = CREATE(ibv_open_xrcd(rig->context, &domain));
	struct ibv_srq_init_attr_ex init = {
		.attr = { .max_wr = DEPTH, .max_sge = 1 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = rig->pd,
		.xrcd = xrcd,
		.cq = rig->cq,
	};
	struct ibv_srq *srq = CREATE(ibv_create_srq_ex(rig->context, &init));
	uint32_t number = UINT32_MAX;

	EXPECT(ibv_close_xrcd(xrcd) == EBUSY);
	CALL(ibv_get_srq_num(srq, &number));
	EXPECT(number != UINT32_MAX);
	test_xrc_target(rig, xrcd);
	CALL(ibv_destroy_srq(srq));
	CALL(ibv_close_xrcd(xrcd));
}

void test_queues(struct rig *rig)
{
	test_extended_queues(rig);
	test_shared_receives(rig);
	test_xrc(rig);
}
