/* Priorities, their scheduling, and ECN marks. */
#include "tests/unit/simulator/fabric/network.h"
#include "wire/packet/icrc.h"

TestSuite(switching, .fini = stop, .timeout = 60);

/* Priorities 0, 1 and 2 each have 1,000 frames waiting when h1 resumes. */
static void drain_three_priorities(const char *settings)
{
	build(BLOCKED_STAR, settings);
	send_frames(0, "h2", "h1", 0, 1000);
	send_frames(1, "h3", "h1", 1, 1000);
	send_frames(2, "h4", "h1", 2, 1000);
	fabric_advance(&fabric, MS(5));
	cr_assert_eq(arrived, 3000);
	expect_exactly(arrivals[2999].time_ps - arrivals[0].time_ps, US(2999));
}

static uint32_t share_of(uint64_t priority, uint32_t first, uint32_t count)
{
	uint32_t share = 0;

	for (uint32_t i = first; i < first + count; i++)
		share += arrivals[i].flow == priority;
	return share;
}

Test(switching, strict_priorities_go_first_from_the_highest)
{
	drain_three_priorities("scheduling: {strict: [0, 1]}");
	expect_exactly(share_of(1, 0, 1000), 1000);
	expect_exactly(share_of(0, 1000, 1000), 1000);
}

Test(switching, the_others_share_by_weight)
{
	drain_three_priorities("");
	for (uint64_t priority = 0; priority < 3; priority++)
		expect_near(share_of(priority, 0, 900), 300, 1);

	drain_three_priorities("scheduling: {weights: {0: 70, 1: 20, 2: 10}}");
	expect_near(share_of(0, 0, 1000), 700, 2);
	expect_near(share_of(1, 0, 1000), 200, 2);
	expect_near(share_of(1, 1500, 900), 600, 2);

	drain_three_priorities("scheduling: {strict: [0], weights: {1: 75, 2: 25}}");
	expect_exactly(share_of(0, 0, 1000), 1000);
	expect_near(share_of(1, 1000, 1000), 750, 2);
}

Test(switching, weights_share_bytes_and_a_late_priority_has_saved_up_nothing)
{
	build("generate: {star: {hosts: 3, host_links: {rate: 40Gbps}}}\n"
	      "switches: {s1: {buffer: 1MB, pfc: true}}\n"
	      "flows: [{from: h2, to: h1, size: 50MB, priority: 1},\n"
	      "  {from: h3, to: h1, size: 5MB, priority: 2, mtu: 1024, start: 3ms}]\n");
	run_flows();

	/*
	 * Equal bytes of frames: 1,082 of these for each 1,082 of 4,154, and 24 of line for each.
	 */
	expect_within(flow_gbps(1), 40 * 1024 / (1106 + 1082 * 4178.0 / 4154), 0.005);
}

Test(switching, the_priority_is_the_top_three_bits_of_the_dscp)
{
	static const unsigned int cases[][2] = { { 0, 0 },   { 28, 0 },	 { 32, 1 },
						 { 106, 3 }, { 192, 6 }, { 255, 7 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		build(BLOCKED_STAR "flows: [{from: h2, to: h1, size: 1KB, traffic_class: %u}]", "",
		      cases[i][0]);
		fabric_start(&fabric);
		fabric_advance(&fabric, US(100));
		expect_exactly(port_from("s1", "h1")->waiting, 1 << cases[i][1]);
	}
}

/* Frames go on arriving as fast as they leave, so each leaves the same queue behind it. */
Test(switching, marks_follow_the_red_line)
{
	static const struct {
		const char *ecn;
		double chance;
	} cases[] = {
		{ "ecn: {min: 1MB, max: 2MB, probability: 100%}", 0 },
		{ "ecn: {min: 0, max: 1952KB, probability: 20%}", 0.1 },
		{ "ecn: {min: 876KB, max: 1276KB, probability: 100%}", 0.25 },
		{ "ecn: {min: 5KB, max: 900KB, probability: 1%}", 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		build(BLOCKED_STAR, cases[i].ecn);
		send_frames(0, "h2", "h1", 0, 12000);
		fabric_advance(&fabric, US(11005));
		expect_binomial(port_from("s1", "h1")->counters.ecn_marks, 10000, cases[i].chance);
	}
}

static bool every_frame(const struct frame *frame)
{
	return frame->kind != FRAME_PAUSE;
}

static void expect_valid_with(const struct note *note, enum ecn ecn)
{
	const uint8_t *header = note->bytes + ETHERNET_BYTES;
	struct packet packet;
	uint32_t sum = 0;

	cr_assert(packet_decode(&packet, note->bytes, note->size));
	cr_expect(icrc_check(note->bytes, note->size));
	expect_exactly(packet.path.traffic_class, 104 | ecn);
	if (!ip_is_ipv4(&packet.path.source))
		return;
	for (size_t i = 0; i < IPV4_BYTES; i += 2)
		sum += (uint32_t)(header[i] << 8 | header[i + 1]);
	expect_exactly(sum % 0xffff, 0);
}

static void send_real_frame(struct sender *sender, struct in6_addr address, uint32_t psn)
{
	uint8_t bytes[MAX_FRAME_BYTES] = { 0 };
	struct packet packet = {
		.path = { .source = address, .destination = address, .traffic_class = 104 },
		.opcode = OP_SEND_ONLY,
		.psn = psn,
		.payload_bytes = 1000,
	};
	struct frame *frame =
		frame_new(&fabric.frames, bytes, (uint32_t)packet_encode(&packet, bytes));

	frame_describe(frame, &packet);
	frame->source = sender->source;
	frame->destination = sender->destination;
	frame_place(frame, (struct connection_name){ 0 },
		    (struct frame_stamp){ psn, 1, FRAME_REQUEST });
	nic_submit(&sender->queue, frame, 0);
}

/* Of three frames, only the first leaves more than 2 KB behind it. */
Test(switching, a_mark_is_in_the_real_header_whose_checksum_and_icrc_hold)
{
	struct sender sender;

	for (int version = 4; version <= 6; version += 2) {
		build(BLOCKED_STAR, "ecn: {min: 1500B, max: 2KB}");

		const struct tap *sent = tap("s1", "h1", every_frame);
		const struct topology_node *nic = node(topology, "h1");

		sender_init(&sender, index_of("h2"), index_of("h1"), 0);
		for (uint32_t psn = 0; psn < 3; psn++)
			send_real_frame(&sender, version == 4 ? ip_from_ipv4(nic->ipv4) : nic->ipv6,
					psn);
		fabric_advance(&fabric, MS(2));
		cr_assert_eq(sent->count, 3);
		for (size_t i = 0; i < 3; i++)
			expect_valid_with(&sent->notes[i], i ? ECN_CAPABLE : ECN_CONGESTED);
	}
}

Test(switching, the_frames_of_a_flow_are_as_valid_when_captured)
{
	build(BLOCKED_STAR "flows: [{from: h2, to: h1, size: 3KiB, mtu: 1024, traffic_class: 104}]",
	      "ecn: {min: 1500B, max: 2KB}");

	const struct tap *sent = tap("s1", "h1", every_frame);

	run_flows();
	cr_assert_eq(sent->count, 3);
	for (size_t i = 0; i < 3; i++)
		expect_valid_with(&sent->notes[i], i ? ECN_CAPABLE : ECN_CONGESTED);
}
