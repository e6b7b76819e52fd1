#include "simulator/host/relay.h"
#include "simulator/host/internal.h"
#include "tests/unit/simulator/host/fixture.h"
#include "tests/unit/standard_error.h"
#include "wire/packet/icrc.h"

TestSuite(host_relay, .fini = stop_cluster, .timeout = 60);

static void expect_relay(enum channel_kind kind)
{
	start_pair(LINK("delay: 1ms"), (struct test_options){ .channel = kind });
	send_requests(requester, 3, 100);
	run_for(MS(1) - 1);
	expect_exactly(records_for(responder, RECORD_FRAME), 0);
	run_for(1);

	const struct inbox *inbox = inbox_of(responder->program);

	cr_assert_eq(inbox->count, 3);
	for (uint32_t i = 0; i < inbox->count; i++)
		cr_expect(packet_in(inbox->records[i]).psn == i &&
			  packet_in(inbox->records[i]).payload_bytes == 100);
	expect_exactly(accounts_of_qp(host_side(requester)).tx_bytes, 3 * (HEADER_BYTES + 100));
	expect_exactly(accounts_of_qp(host_side(responder)).rx_bytes, 3 * (HEADER_BYTES + 100));
}

Test(host_relay, frames_reach_their_process_in_order_and_on_time)
{
	expect_relay(CHANNEL_SHM);
}

Test(host_relay, frames_do_so_on_udp_channels_too)
{
	expect_relay(CHANNEL_UDP);
}

Test(host_relay, records_that_make_no_sense_are_counted_and_not_sent)
{
	start_pair(STAR, (struct test_options){ 0 });

	struct fake_qp borrowed = *create_qp(program_on("h1", 0), SERVICE_RC);

	borrowed.program = requester->program;
	send_requests(&borrowed, 1, 8);
	send_packet(requester, (struct record){ .stamp.kind = FRAME_PAUSE },
		    (struct packet){ .opcode = OP_SEND_ONLY });
	send_record(requester->program,
		    (struct record){ .type = RECORD_FRAME, .qpn = requester->qpn });
	send_record(requester->program, (struct record){ .type = RECORD_GRANT });
	run_for(STEP_PS);
	expect_exactly(host_counters("h1").malformed_packet, 4);
	expect_exactly(departure_count, 0);
}

Test(host_relay, a_nak_withdraws_the_unsent_requests_and_those_sent_in_ignorance_of_it)
{
	start_pair(SLOW_LINK, (struct test_options){ 0 });
	send_requests(requester, 10, SLOW_PAYLOAD_BYTES);
	run_for(MS(1.5));
	send_reply(responder, 0, NAK_SEQUENCE_ERROR);
	run_for(MS(1));
	send_requests(requester, 1, SLOW_PAYLOAD_BYTES);
	run_for(MS(10));
	expect_exactly(records_for(responder, RECORD_FRAME), 2);

	requester->withdrawals =
		inbox_last(inbox_of(requester->program), RECORD_FRAME)->withdrawals;
	requester->next_sequence = 0;
	send_requests(requester, 3, SLOW_PAYLOAD_BYTES);
	run_for(MS(10));
	expect_exactly(records_for(responder, RECORD_FRAME), 5);
	expect_exactly(host_counters("h1").retransmitted_packets, 2);
}

Test(host_relay, datagrams_for_a_stopped_process_are_kept_up_to_a_bound_and_then_counted)
{
	enum {
		COUNT = 10000 /* of 4 KiB */
	};

	start_pair(CABLE, (struct test_options){ .service = SERVICE_UD });
	for (int i = 0; i < COUNT / 50; i++) {
		send_requests(requester, 50, MAX_MTU);
		turn();
	}

	uint64_t discarded = host_counters("h2").receiver_stalled;

	cr_expect_gt(discarded, 0);
	for (int i = 0; i < 200; i++) {
		inbox_of(responder->program);
		turn();
	}
	expect_exactly(records_for(responder, RECORD_FRAME), COUNT - discarded);
	expect_within((COUNT - discarded) * MAX_MTU, 32 * MIB, 0.05);
}

Test(host_relay, datagrams_that_name_a_connected_queue_pair_have_the_same_bound)
{
	start_pair(CABLE, (struct test_options){ 0 });

	struct fake_qp *stray = create_qp(requester->program, SERVICE_UD);

	connect_qp(stray, responder);
	for (int i = 0; i < 200; i++) {
		send_requests(stray, 50, MAX_MTU);
		turn();
	}
	cr_expect_gt(host_counters("h2").receiver_stalled, 0);
	expect_within(channel_overflow_bytes(responder->program->process->channel), 32 * MIB, 0.01);
}

Test(host_relay, a_datagram_queue_pair_is_named_anew_after_a_reset)
{
	start_pair(CABLE, (struct test_options){ .service = SERVICE_UD });
	send_requests(requester, 2, 8);
	requester->next_sequence = 0;
	send_requests(requester, 1, 8);
	turn();
	cr_assert_eq(departure_count, 3);
	cr_expect_eq(departures[1].connection, departures[0].connection);
	cr_expect_neq(departures[2].connection, departures[0].connection);
	expect_exactly(host_counters("h1").retransmitted_packets, 0);
}

Test(host_relay, a_programs_line_joins_the_trace)
{
	start_pair(STAR, (struct test_options){ .traced = true });
	cr_expect(requester->program->shared->traced);

	struct record *record = channel_reserve(requester->program->channel, 16);

	*record = (struct record){ .type = RECORD_TRACE, .qpn = 17, .frame_bytes = 6 };
	memcpy(record->frame, "100%s!beyond", 13);
	channel_commit(requester->program->channel);
	channel_flush(requester->program->channel);
	turn();
	expect_in_trace("h1 17 100%s!\n");
}

Test(host_relay, a_lost_channel_ends_its_process_and_fails_the_run)
{
	start_pair(CABLE, (struct test_options){ 0 });
	responder->program->process->channel->error = ENOBUFS;
	send_requests(requester, 1, 8);
	capture_stderr();
	turn();
	expect_to_contain(captured_stderr(), "lost the channel to a process on h2");
	cr_expect(cluster.failed);
	cr_expect_eq(host_side(requester)->evidence.departure, PEER_GONE_WITH_PROCESS);
}

static enum client_id receiver_of(struct in6_addr destination, uint32_t qpn)
{
	uint8_t bytes[MAX_FRAME_BYTES];
	struct packet packet = { .path = { .source = cluster.nics[0].identity.ipv4,
					   .destination = destination },
				 .opcode = SERVICE_UD | OP_SEND_ONLY,
				 .dest_qpn = qpn };
	struct frame *frame = relay_new_frame(&cluster.nics[0], CLIENT_RDMA_CM, &packet, bytes,
					      packet_encode(&packet, bytes));
	enum client_id receiver = frame->receiver;

	frame_free(&fabric.frames, frame);
	return receiver;
}

Test(host_relay, the_headers_choose_the_client_that_gets_a_frame)
{
	struct in6_addr outside = ip_from_ipv4((struct in_addr){ htonl(0xc0000201) });

	start_cluster(STAR, (struct test_options){ 0 });
	topology->nodes[2].settings.guest = true;
	topology->wire = (struct wire_options){ .address = cluster.nics[0].identity.ipv4,
						.outside = 1,
						.allowed = { { outside, 128 } },
						.allowed_count = 1 };
	cr_expect_eq(receiver_of(cluster.nics[1].identity.ipv4, 17), CLIENT_PROGRAMS);
	cr_expect_eq(receiver_of(cluster.nics[1].identity.ipv4, 1), CLIENT_RDMA_CM);
	cr_expect_eq(receiver_of(cluster.nics[2].identity.ipv4, 1), CLIENT_GUESTS);
	cr_expect_eq(receiver_of(outside, 1), CLIENT_GATEWAY);
}

/* Returns a process's copy of a frame with source port 0, whose ICRC is XORed with `damage`. */
static const struct record *copy_of_port_zero(enum client_id sender, uint8_t damage)
{
	static _Alignas(struct record) uint8_t space[sizeof(struct record) + MAX_FRAME_BYTES];
	uint8_t bytes[MAX_FRAME_BYTES];
	struct packet packet = { .path = { .source = cluster.nics[0].identity.ipv4,
					   .destination = cluster.nics[1].identity.ipv4 },
				 .opcode = SERVICE_RC | OP_SEND_ONLY,
				 .psn = 5 };
	size_t size = packet_encode(&packet, bytes);

	bytes[size - 1] ^= damage;

	struct frame *frame = relay_new_frame(&cluster.nics[0], sender, &packet, bytes, size);

	relay_fill_record((struct record *)space, frame, 0);
	frame_free(&fabric.frames, frame);
	return (struct record *)space;
}

Test(host_relay, source_port_0_marks_roce_v1_only_in_a_frame_of_the_runs_own_programs)
{
	static const enum client_id senders[] = { CLIENT_PROGRAMS, CLIENT_GATEWAY, CLIENT_GUESTS };

	start_cluster(STAR, (struct test_options){ 0 });
	for (size_t i = 0; i < ARRAY_SIZE(senders); i++) {
		const struct record *record = copy_of_port_zero(senders[i], 0);
		struct packet packet = packet_in(record);

		cr_expect_eq(path_is_roce_v1(&packet.path), senders[i] == CLIENT_PROGRAMS);
		cr_expect(packet.psn == 5 && icrc_check(record->frame, record->frame_bytes));
		record = copy_of_port_zero(senders[i], 1);
		cr_expect(!record->is_intact && !icrc_check(record->frame, record->frame_bytes));
	}
}
