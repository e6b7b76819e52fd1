/* A queue pair that is connected to itself, which carries the other tests' traffic. */
#include <string.h>

#include "provider/self_test/self_test.h"

enum {
	FIRST_PSN = 0x123456,
	RATE_KBPS = 1000000,
};

struct ibv_qp_init_attr loop_attributes(const struct rig *rig, enum ibv_qp_type type)
{
	return (struct ibv_qp_init_attr){
		.send_cq = rig->cq,
		.recv_cq = rig->cq,
		.cap = { .max_send_wr = DEPTH,
			 .max_recv_wr = DEPTH,
			 .max_send_sge = 1,
			 .max_recv_sge = 1 },
		.qp_type = type,
	};
}

void loop_connect(const struct rig *rig, struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.port_num = PORT,
		.qp_access_flags = REMOTE_ACCESS,
		.ah_attr = rig->route,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = qp->qp_num,
		.rq_psn = FIRST_PSN,
		.sq_psn = FIRST_PSN,
		.max_dest_rd_atomic = 1,
		.max_rd_atomic = 1,
		.timeout = 18,
	};

	CALL(ibv_modify_qp(qp, &attr,
			   IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
	attr.qp_state = IBV_QPS_RTR;
	CALL(ibv_modify_qp(qp, &attr,
			   IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				   IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
				   IBV_QP_MIN_RNR_TIMER));
	attr.qp_state = IBV_QPS_RTS;
	CALL(ibv_modify_qp(qp, &attr,
			   IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				   IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC));
}

struct ibv_sge loop_source(const struct rig *rig)
{
	return (struct ibv_sge){ (uintptr_t)rig->buffers.source, MESSAGE_BYTES, rig->mr->lkey };
}

struct ibv_sge loop_empty_target(struct rig *rig)
{
	memset(rig->buffers.target, 0, sizeof(rig->buffers.target));
	return (struct ibv_sge){ (uintptr_t)rig->buffers.target, sizeof(rig->buffers.target),
				 rig->mr->lkey };
}

void loop_post(const struct rig *rig, struct ibv_qp *qp, struct ibv_send_wr request)
{
	struct ibv_sge source = loop_source(rig);
	struct ibv_send_wr *refused;

	request.sg_list = &source;
	request.num_sge = 1;
	request.send_flags = IBV_SEND_SIGNALED;
	CALL(ibv_post_send(qp, &request, &refused));
}

/* This does without CALL, so that a fault is put down to the verb that made the key. */
void loop_write(const struct rig *rig, uint64_t address, uint32_t rkey)
{
	struct ibv_sge source = loop_source(rig);
	struct ibv_send_wr write = { .sg_list = &source,
				     .num_sge = 1,
				     .opcode = IBV_WR_RDMA_WRITE,
				     .send_flags = IBV_SEND_SIGNALED,
				     .wr.rdma = { address, rkey } };
	struct ibv_send_wr *refused;

	require_success(ibv_post_send(rig->loop, &write, &refused));
	loop_await(rig->cq, 1);
}

void loop_await(struct ibv_cq *cq, int count)
{
	while (count) {
		struct ibv_wc completion;
		int found = ibv_poll_cq(cq, 1, &completion);

		require(found >= 0, "leaves a completion queue that cannot be polled");
		require(!found || completion.status == IBV_WC_SUCCESS,
			"leads to a completion with an error");
		count -= found;
	}
}

bool loop_has_message(const struct rig *rig, const void *bytes)
{
	return memcmp(bytes, rig->buffers.source, MESSAGE_BYTES) == 0;
}

static void test_attributes(struct ibv_qp *qp)
{
	struct ibv_qp_rate_limit_attr limit = { .rate_limit = RATE_KBPS };
	struct ibv_qp_init_attr init = { 0 };
	struct ibv_qp_attr attr = { 0 };

	CALL(ibv_query_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN, &init));
	EXPECT(attr.qp_state == IBV_QPS_RTS && attr.sq_psn == FIRST_PSN);
	EXPECT(init.send_cq == qp->send_cq);
	CALL(ibv_modify_qp_rate_limit(qp, &limit));
	require_success(ibv_query_qp(qp, &attr, IBV_QP_RATE_LIMIT, &init));
	EXPECT(attr.rate_limit == RATE_KBPS);
}

static void test_send(struct rig *rig)
{
	struct ibv_sge target = loop_empty_target(rig);
	struct ibv_recv_wr receive = { .sg_list = &target, .num_sge = 1 };
	struct ibv_recv_wr *refused;

	CALL(ibv_post_recv(rig->loop, &receive, &refused));
	loop_post(rig, rig->loop, (struct ibv_send_wr){ .opcode = IBV_WR_SEND });
	loop_await(rig->cq, 2);
	EXPECT(loop_has_message(rig, rig->buffers.target));
}

void loop_open(struct rig *rig)
{
	for (int i = 0; i < MESSAGE_BYTES; i++)
		rig->buffers.source[i] = (char)(i + 1);
	rig->mr = CREATE(ibv_reg_mr(rig->pd, &rig->buffers, sizeof(rig->buffers),
				    FULL_ACCESS | IBV_ACCESS_MW_BIND));
	rig->cq = CREATE(ibv_create_cq(rig->context, DEPTH, rig, NULL, 0));
	EXPECT(rig->cq->cqe >= DEPTH && rig->cq->cq_context == rig);

	struct ibv_qp_init_attr init = loop_attributes(rig, IBV_QPT_RC);

	rig->loop = CREATE(ibv_create_qp(rig->pd, &init));
	EXPECT(rig->loop->pd == rig->pd && !ibv_qp_to_qp_ex(rig->loop));
	loop_connect(rig, rig->loop);
	test_attributes(rig->loop);
	test_send(rig);
}

void loop_close(struct rig *rig)
{
	CALL(ibv_destroy_qp(rig->loop));
	CALL(ibv_destroy_cq(rig->cq));
	CALL(ibv_dereg_mr(rig->mr));
}
