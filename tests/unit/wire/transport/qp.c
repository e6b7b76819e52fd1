#include "tests/unit/wire/transport/fixture.h"

RIG_SUITE(qp);

Test(qp, the_error_state_flushes_everything_in_order)
{
	rig.cable.loss_percent = 100;
	rig_post_receive(a, 0, 8);
	rig_post_receive(a, 0, 8);
	rig_post(a, READ(.length = 1));
	rig_post(a, WRITE(.length = 1, .unsignalled = true));
	rig_run_for(&rig, 0);
	rig_post(a, SEND(.length = 1));
	qp_set_state(&a->qp, IBV_QPS_ERR);
	expect_end(a, "request 0 WR_FLUSH_ERR, request 1 WR_FLUSH_ERR, request 2 WR_FLUSH_ERR, "
		      "receive 0 WR_FLUSH_ERR, receive 1 WR_FLUSH_ERR");
	cr_expect(qp_deadline(&a->qp) == NEVER && !qp_has_work(&a->qp));

	rig_post(a, SEND(.length = 1, .unsignalled = true));
	rig_post_receive(a, 0, 8);
	expect_end(a, "request 3 WR_FLUSH_ERR, receive 2 WR_FLUSH_ERR");
	cr_expect(a->counters.req_cqe_error == 4 && a->counters.resp_cqe_error == 3);
}

Test(qp, a_receive_in_progress_is_flushed_first)
{
	rig_post_receive(b, 0, 1000);
	rig_post_receive(b, 0, 1000);
	rig_inject(b, (struct packet){ .opcode = OP_SEND_FIRST, .payload_bytes = RIG_MTU });
	qp_fail(&b->qp, (struct failure){ .cause = FAILURE_CQ_OVERRUN });
	expect_end(b, "receive 0 WR_FLUSH_ERR, receive 1 WR_FLUSH_ERR");
	cr_expect_eq(b->failure.cause, FAILURE_CQ_OVERRUN);
}

Test(qp, a_delivered_message_is_acknowledged_though_its_receiver_then_fails)
{
	rig.cable.lose = FRAME(0);
	rig_post_receive(b, 0, 8);
	rig_post(a, SEND(.length = 1));
	rig_run_for(&rig, 0);
	rig_inject(b, (struct packet){ .opcode = OP_SEND_ONLY, .ack_request = true });
	qp_set_state(&b->qp, IBV_QPS_ERR);
	rig_run(&rig);
	expect_end(b, "receive 0 ok");
	expect_end(a, "request 0 ok");
}

Test(qp, the_error_state_answers_no_read_but_acknowledges_what_came_before)
{
	rig_inject(b, (struct packet){ .opcode = OP_RDMA_WRITE_ONLY, .ack_request = true });
	rig_inject(b, (struct packet){ .opcode = OP_RDMA_READ_REQUEST, .psn = 1 });
	rig_inject(b,
		   (struct packet){ .opcode = OP_RDMA_WRITE_ONLY, .psn = 2, .ack_request = true });
	qp_set_state(&b->qp, IBV_QPS_ERR);
	rig_run(&rig);
	expect_wire(&rig, "ack 0");
}

Test(qp, a_peer_that_is_not_ready_is_silent)
{
	static const enum ibv_qp_state states[] = { IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPS_ERR };

	for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
		start();
		qp_set_state(&b->qp, states[i]);
		perform(WRITE(.length = 8));
		expect_end(a, "request 0 RETRY_EXC_ERR");
		cr_expect(b->counters.qp_not_ready == 8 && untouched_from(b, 0));
	}
}

Test(qp, a_packet_from_another_address_partition_or_service_is_discarded)
{
	struct packet packet = { .opcode = OP_RDMA_WRITE_ONLY,
				 .ack_request = true,
				 .pkey = 0x8001 };

	rig_inject(b, packet);
	packet.pkey = DEFAULT_PKEY;
	packet.opcode |= SERVICE_UC;
	rig_inject(b, packet);
	packet.opcode = OP_RDMA_WRITE_ONLY;
	packet.path = b->qp.attributes.path;
	rig_inject(b, packet);
	cr_expect(b->counters.wrong_peer == 3 && !qp_has_work(&b->qp));
}

Test(qp, the_first_packet_in_rtr_establishes_communication)
{
	qp_set_state(&b->qp, IBV_QPS_RTR);
	perform(WRITE(.length = 1));
	perform(READ(.length = 1));
	expect_end(a, "request 0 ok, request 1 ok");
	expect_end(b, "COMM_EST");
}

Test(qp, reset_forgets_everything_without_completions)
{
	rig_post_receive(b, 0, 1000);
	rig_post_receive(b, 0, 1000);
	rig.cable.lose = FRAME(1);
	rig_post(a, SEND(.length = RIG_MTU + 1));
	rig_run_for(&rig, 5 * RIG_DELAY_PS);
	journal_clear(&rig.journal);
	qp_set_state(&a->qp, IBV_QPS_RESET);
	qp_set_state(&b->qp, IBV_QPS_RESET);
	cr_expect_not_null(send_queue_stage(&a->qp.sq, RIG_QUEUE_DEPTH - 1));

	rig_connect(a);
	rig_connect(b);
	rig_post_receive(b, 0, 1);
	perform(SEND(.length = 1));
	expect_wire(&rig, "send_only 0, ack 0");
	expect_end(a, "request 1 ok");
	expect_end(b, "receive 2 ok");
}

Test(qp, sqd_finishes_what_has_begun_and_holds_the_rest)
{
	a->qp.attributes.notify_drained = true;
	rig.cable.frame_ps = 3 * RIG_DELAY_PS;
	rig.cable.lose = FRAME(1);
	rig_post(a, WRITE(.length = RIG_MTU + 1));
	rig_post(a, WRITE(.length = 1));
	rig_run_for(&rig, 0);
	qp_set_state(&a->qp, IBV_QPS_SQD);
	expect_end(a, "");
	perform(WRITE(.length = 1));
	expect_wire(&rig, "write_first 0, write_last 1 lost, timeout, write_first 0, ack 0, "
			  "write_last 1, ack 1");
	expect_end(a, "request 0 ok, SQ_DRAINED");

	qp_set_state(&a->qp, IBV_QPS_RTS);
	rig_run(&rig);
	expect_end(a, "request 1 ok, request 2 ok");
}

Test(qp, an_idle_queue_drains_at_once_says_so_if_asked_and_still_responds)
{
	qp_set_state(&b->qp, IBV_QPS_SQD);
	perform(READ(.length = 1));
	expect_end(a, "request 0 ok");
	expect_end(b, "");
	a->qp.attributes.notify_drained = true;
	qp_set_state(&a->qp, IBV_QPS_SQD);
	expect_end(a, "SQ_DRAINED");
}

Test(qp, it_tells_its_owner_of_a_packet_that_would_find_no_receive)
{
	struct packet packet = { .path = a->qp.attributes.path, .pkey = DEFAULT_PKEY };

	packet.opcode = OP_RDMA_WRITE_ONLY;
	cr_expect_not(qp_lacks_receive(&b->qp, &packet));
	packet.opcode = OP_RDMA_WRITE_ONLY_WITH_IMMEDIATE;
	cr_expect(qp_lacks_receive(&b->qp, &packet));
	packet.opcode = OP_SEND_LAST;
	cr_expect(qp_lacks_receive(&b->qp, &packet));
	rig_post_receive(b, 0, 1000);
	cr_expect_not(qp_lacks_receive(&b->qp, &packet));
	rig_inject(b, (struct packet){ .opcode = OP_SEND_FIRST, .payload_bytes = RIG_MTU });
	cr_expect_not(qp_lacks_receive(&b->qp, &packet));
}

Test(qp, an_ack_goes_before_requests)
{
	perform(WRITE(.length = 1));
	journal_clear(&rig.journal);
	rig_post(b, WRITE(.length = 1));
	rig_inject(b,
		   (struct packet){ .opcode = OP_RDMA_WRITE_ONLY, .psn = 1, .ack_request = true });
	cr_expect(qp_has_ack(&b->qp));
	rig_run_for(&rig, 0);
	expect_wire(&rig, "ack 1, write_only 0");
}
