#include "tests/unit/wire/transport/fixture.h"

RIG_SUITE(replies);

Test(replies, one_ack_covers_a_batch)
{
	for (int i = 0; i < 3; i++)
		rig_post(a, WRITE(.length = 1));
	rig_run(&rig);
	expect_wire(&rig, "write_only 0, write_only 1, write_only 2, ack 2");
	expect_end(a, "request 0 ok, request 1 ok, request 2 ok");
	cr_expect_eq(rig.last_packet.msn, 3);
}

Test(replies, requests_that_arrive_apart_are_each_acknowledged_at_once)
{
	rig.cable.frame_ps = 3 * RIG_DELAY_PS;
	rig_post(a, WRITE(.length = RIG_MTU + 1));
	perform(WRITE(.length = 1));
	expect_wire(&rig, "write_first 0, write_last 1, ack 1, write_only 2, ack 2");
	cr_expect_eq(rig.last_packet.msn, 2);
}

Test(replies, a_response_stands_for_earlier_acks_and_goes_before_later_ones)
{
	rig_post(a, WRITE(.length = 1));
	rig_post(a, READ(.length = 2 * RIG_MTU + 1));
	perform(WRITE(.length = 1));
	expect_wire(&rig, "write_only 0, read_request 1, write_only 4, read_response_first 1, "
			  "read_response_middle 2, read_response_last 3, ack 4");
	expect_end(a, "request 0 ok, request 1 ok, request 2 ok");
}

Test(replies, a_duplicate_send_is_acknowledged_and_takes_no_receive)
{
	rig.cable.lose = FRAME(1);
	rig_post_receive(b, 0, 1);
	rig_post_receive(b, 1, 1);
	perform(SEND(.length = 1));
	expect_wire(&rig, "send_only 0, ack 0 lost, timeout, send_only 0, ack 0");
	expect_end(b, "receive 0 ok");
	cr_expect(b->counters.duplicate_request == 1 && rig.last_packet.msn == 1);
}

Test(replies, a_duplicate_write_is_not_written_again)
{
	rig.cable.lose = FRAME(1);
	rig_post(a, WRITE(.length = 8));
	rig_run_for(&rig, 2 * RIG_DELAY_PS);
	*word_at(b, 0) = 42;
	rig_run(&rig);
	expect_end(a, "request 0 ok");
	cr_expect_eq(*word_at(b, 0), 42);
}

Test(replies, the_ack_for_a_duplicate_stops_short_of_the_next_read)
{
	rig_post(a, WRITE(.length = 1));
	rig_post(a, WRITE(.length = 1));
	perform(READ(.length = 1));
	journal_clear(&rig.journal);
	rig_inject(b, (struct packet){ .opcode = OP_RDMA_WRITE_ONLY, .ack_request = true });
	rig_run(&rig);
	expect_wire(&rig, "ack 1");
}

Test(replies, the_ack_for_a_duplicate_does_not_replace_a_nak)
{
	struct packet write = { .opcode = OP_RDMA_WRITE_ONLY, .ack_request = true };

	rig_inject(b, write);
	rig_inject(b, (struct packet){ .opcode = OP_RDMA_WRITE_ONLY, .psn = 2 });
	rig_inject(b, write);
	rig_run(&rig);
	expect_wire(&rig, "nak_sequence 1");
}

Test(replies, a_duplicate_read_cancels_the_responses_behind_it)
{
	rig_inject(b, (struct packet){ .opcode = OP_RDMA_READ_REQUEST, .psn = 0 });
	rig_inject(b, (struct packet){ .opcode = OP_RDMA_READ_REQUEST, .psn = 1 });
	rig_inject(b, (struct packet){ .opcode = OP_RDMA_READ_REQUEST, .psn = 0 });
	rig_run(&rig);
	expect_wire(&rig, "read_response_only 0");
}

Test(replies, a_duplicate_read_is_replayed_from_the_lost_response)
{
	rig.cable.lose = FRAME(2);
	perform(READ(.length = 3 * RIG_MTU + 5, .remote_offset = 7));
	expect_wire(&rig, "read_request 0, read_response_first 0, read_response_middle 1 lost, "
			  "read_response_middle 2, read_response_last 3, read_request 1, "
			  "read_response_first 1, read_response_middle 2, read_response_last 3");
	cr_expect(holds_copy(a, 0, 7, 3 * RIG_MTU + 5) && untouched_from(a, 3 * RIG_MTU + 5));
	cr_expect(b->counters.rx_read_requests == 1 && rig.last_packet.msn == 1);
}

Test(replies, a_duplicate_read_is_checked_like_the_first)
{
	perform(READ(.length = 8));
	journal_clear(&rig.journal);
	rig_inject(b, (struct packet){ .opcode = OP_RDMA_READ_REQUEST,
				       .address = RIG_IOVA + RIG_MEMORY_BYTES,
				       .rkey = b->mr.key,
				       .dma_length = 8 });
	rig_run(&rig);
	expect_wire(&rig, "nak_access 0");
}

Test(replies, a_duplicate_that_matches_nothing_gets_no_answer)
{
	perform(WRITE(.length = 1));
	perform(READ(.length = 8));
	journal_clear(&rig.journal);
	rig_inject(b, (struct packet){ .opcode = OP_RDMA_READ_REQUEST, .psn = 0 });
	rig_inject(b, (struct packet){ .opcode = OP_FETCH_ADD, .psn = 1 });
	rig_inject(b,
		   (struct packet){ .opcode = OP_RDMA_READ_REQUEST, .psn = 1, .dma_length = 999 });
	rig_inject(b,
		   (struct packet){ .opcode = OP_SEND_ONLY, .psn = PSN_MASK, .ack_request = true });
	rig_run(&rig);
	expect_wire(&rig, "");
	cr_expect_eq(b->counters.duplicate_request, 4);
}

Test(replies, duplicate_atomics_get_their_first_results_and_are_not_executed)
{
	*word_at(b, 0) = 100;
	rig.cable.lose = FRAME(2 * MAX_RD_ATOMIC) - FRAME(MAX_RD_ATOMIC); /* every answer */
	for (uint32_t i = 0; i < MAX_RD_ATOMIC; i++)
		rig_post(a, FETCH_ADD(.offset = 8 * i, .swap_or_add = 1));
	rig_run(&rig);
	for (uint32_t i = 0; i < MAX_RD_ATOMIC; i++)
		cr_expect_eq(*word_at(a, 8 * i), 100 + i);
	cr_expect_eq(*word_at(b, 0), 100 + MAX_RD_ATOMIC);
	cr_expect_eq(b->counters.duplicate_request, MAX_RD_ATOMIC);
}

Test(replies, a_region_that_goes_in_the_middle_of_a_read_draws_a_nak)
{
	rig.cable.frame_ps = 2 * RIG_DELAY_PS;
	rig_post(a, READ(.length = 3 * RIG_MTU));
	rig_run_for(&rig, 2 * RIG_DELAY_PS);
	keys_remove(&b->keys, &b->mr);
	rig_run(&rig);
	expect_wire(&rig, "read_request 0, read_response_first 0, nak_access 1");
	expect_end(a, "request 0 REM_ACCESS_ERR");
	expect_end(b, "QP_ACCESS_ERR");
}

Test(replies, a_read_that_fails_late_does_not_blame_a_later_send)
{
	rig_post_receive(b, 0, 2 * RIG_MTU);
	rig_inject(b, (struct packet){ .opcode = OP_RDMA_READ_REQUEST,
				       .address = RIG_IOVA,
				       .rkey = b->mr.key,
				       .dma_length = 8 });
	rig_inject(b,
		   (struct packet){ .opcode = OP_SEND_FIRST, .psn = 1, .payload_bytes = RIG_MTU });
	keys_remove(&b->keys, &b->mr);
	rig_run(&rig);
	expect_wire(&rig, "nak_access 0");
	expect_end(b, "QP_ACCESS_ERR, receive 0 WR_FLUSH_ERR");
}

Test(replies, a_fatal_nak_follows_the_responses_before_it)
{
	rig_post(a, READ(.length = RIG_MTU + 1));
	perform(WRITE(.length = 1, .rkey = RIG_BAD_KEY));
	expect_wire(&rig, "read_request 0, write_only 2, read_response_first 0, "
			  "read_response_last 1, nak_access 2");
	expect_end(a, "request 0 ok, request 1 REM_ACCESS_ERR");
}

Test(replies, responses_and_requests_take_turns)
{
	rig_post(a, READ(.length = 3 * RIG_MTU));
	rig_run_for(&rig, RIG_DELAY_PS - 1);
	rig.now_ps = RIG_DELAY_PS;
	rig_post(b, WRITE(.length = 2 * RIG_MTU));
	rig_run(&rig);
	expect_wire(&rig, "read_request 0, read_response_first 0, write_first 0, "
			  "read_response_middle 1, write_last 1, read_response_last 2, ack 1");
}
