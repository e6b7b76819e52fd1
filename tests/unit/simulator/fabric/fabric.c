/* Frames across whole networks: switches, routes, multicast and the accounts. */
#include "tests/unit/simulator/fabric/fixture.h"
#include "tests/unit/wire/random.h"

TestSuite(fabric, .fini = stop, .timeout = 60);

/* Five switches in a ring, and a host on each of the first four. Link i + 4 leaves switch i + 1. */
#define RING                                                                                       \
	"hosts: [h1, h2, h3, h4]\nswitches: [s1, s2, s3, s4, s5]\nlinks:\n"                        \
	"  - endpoints: [h1, s1]\n  - endpoints: [h2, s2]\n  - endpoints: [h3, s3]\n"              \
	"  - endpoints: [h4, s4]\n  - endpoints: [s1, s2]\n  - endpoints: [s2, s3]\n"              \
	"  - endpoints: [s3, s4]\n  - endpoints: [s4, s5]\n  - endpoints: [s5, s1]\n"

static struct sender senders[16];

static uint64_t link_frames(size_t link)
{
	return fabric.ports[2 * link].counters.frames + fabric.ports[2 * link + 1].counters.frames;
}

Test(fabric, a_switch_stores_and_forwards_and_queues_an_incast)
{
	start(SMALL_STAR, (struct impairments){ .rate_bps = GBPS(8), .delay_ps = 10 * PS_PER_US });
	for (uint32_t i = 0; i < 2; i++) {
		sender_init(&senders[i], i, 2, i);
		submit(&senders[i], FRAME_REQUEST, 0, 10);
	}
	fabric_settle(&fabric);
	cr_assert_eq(arrived, 20);
	for (uint32_t i = 0; i < 20; i++) {
		cr_expect(arrivals[i].host == 2 && arrivals[i].stamp.sequence == i / 2);
		cr_expect_eq(arrivals[i].time_ps, (22 + i) * PS_PER_US);
	}
	/*
	 * The last two arrive in the very picosecond that the port comes free, and ahead of that.
	 */
	cr_expect_eq(fabric.ports[5].counters.max_queue_bytes, 11 * (uint64_t)FRAME_BYTES);
}

Test(fabric, a_full_switch_drops_at_the_tail_and_recovers)
{
	start(SMALL_STAR, (struct impairments){ 0 });
	fabric.ports[5].impairments.rate_bps = GBPS(1);
	sender_init(&senders[0], 0, 2, 1);
	senders[0].frame_bytes = 4096;
	submit(&senders[0], FRAME_REQUEST, 0, 17000);
	fabric_settle(&fabric);
	cr_assert_eq(arrived, 1 + 64 * MIB / 4096);
	cr_expect_eq(arrivals[arrived - 1].stamp.sequence, arrived - 1);
	cr_expect_eq(fabric.drops[DROP_BUFFER], 17000 - arrived);
	cr_expect_eq(fabric.ports[5].counters.drops, 17000 - arrived);
	cr_expect_eq(fabric.nodes[3].buffered_bytes, 0);
}

Test(fabric, every_pair_of_hosts_takes_the_shortest_path)
{
	/* A frame for its own host crosses that host's link once. */
	static const uint64_t hops[4][4] = {
		{ 1, 3, 4, 4 }, { 3, 1, 3, 4 }, { 4, 3, 1, 3 }, { 4, 4, 3, 1 }
	};

	for (uint32_t from = 0; from < 4; from++) {
		for (uint32_t to = 0; to < 4; to++) {
			start(RING, (struct impairments){ .delay_ps = PS_PER_US });
			sender_init(&senders[0], from, to, 1);
			submit(&senders[0], FRAME_REQUEST, 0, 1);
			fabric_settle(&fabric);
			cr_expect(arrived == 1 && arrivals[0].host == to);
			cr_expect_eq(fabric.now_ps, hops[from][to] * PS_PER_US, "%u to %u", from,
				     to);
		}
	}
}

Test(fabric, direct_frames_are_counted_where_switched_ones_would_be)
{
	static const uint64_t expected[] = { 7, 0, 0, 7, 0, 0, 0, 7, 7 };

	start(RING, (struct impairments){ 0 });
	sender_init(&senders[0], 0, 3, 1);
	submit(&senders[0], FRAME_REQUEST, 0, 2);
	fabric_settle(&fabric);
	fabric_count_direct(&fabric, 0, 3, 5, 0);
	for (size_t link = 0; link < ARRAY_SIZE(expected); link++)
		cr_expect_eq(link_frames(link), expected[link], "link %zu", link);
}

Test(fabric, a_frame_for_nobody_is_counted_with_or_without_a_switch)
{
	static const char *const networks[] = { CABLE, SMALL_STAR };

	for (size_t i = 0; i < ARRAY_SIZE(networks); i++) {
		start(networks[i], (struct impairments){ 0 });
		sender_init(&senders[0], 0, NO_NIC, 1);
		submit(&senders[0], FRAME_REQUEST, 0, 1);
		fabric_settle(&fabric);
		cr_expect(arrived == 0 && fabric.drops[DROP_NO_ROUTE] == 1);
	}
}

/* `members` has a bit for each host. */
static void multicast(uint32_t members)
{
	struct frame *frame = frame_from(&senders[0], FRAME_REQUEST, 0);

	frame->members = calloc(4, sizeof(*frame->members));
	cr_assert_not_null(frame->members);
	for (uint32_t host = 0; host < 4; host++)
		if (members >> host & 1)
			frame->members[frame->member_count++] = host;
	nic_submit(&senders[0].queue, frame, 0);
	fabric_settle(&fabric);
}

Test(fabric, multicast_reaches_each_member_once_and_crosses_no_link_twice)
{
	for (uint32_t members = 1; members < 16; members++) {
		uint32_t reached = 0;

		start(RING, (struct impairments){ .rate_bps = GBPS(8) });
		sender_init(&senders[0], 0, NO_NIC, 1);
		multicast(members);
		for (uint32_t i = 0; i < arrived; i++)
			reached += 1U << arrivals[i].host;
		cr_expect(reached == members && fabric.drops[DROP_NO_ROUTE] == 0);
		for (size_t link = 0; link < topology->link_count; link++)
			cr_expect_leq(link_frames(link), 1);
	}
}

static void send_at_random(struct random *random, uint64_t sequence)
{
	struct sender *sender = &senders[random_below(random, ARRAY_SIZE(senders))];

	sender->frame_bytes = 58 + random_below(random, 4096);
	submit(sender, random_below(random, TRANSPORT_FRAME_KINDS), sequence, 1);
	if (random_chance(random, 2))
		nic_withdraw(&sender->queue);
	if (random_chance(random, 10))
		fabric_advance(&fabric, fabric.now_ps + random_below(random, 20) * PS_PER_US);
}

Test(fabric, every_frame_is_withdrawn_delivered_in_order_or_counted_as_dropped)
{
	struct random random = { .seed = 1 };
	uint64_t next[ARRAY_SIZE(senders)][TRANSPORT_FRAME_KINDS] = { 0 };
	uint32_t released = 0;

	start(RING, (struct impairments){
			    .rate_bps = GBPS(5), .jitter_ps = 5 * PS_PER_US, .loss = 0.05 });
	for (uint32_t i = 0; i < ARRAY_SIZE(senders); i++)
		sender_init(&senders[i], i / 4, i ? i % 4 : NO_NIC, i);
	for (uint64_t sequence = 0; sequence < 10000; sequence++)
		send_at_random(&random, sequence);
	fabric_settle(&fabric);

	for (uint32_t i = 0; i < arrived; i++) {
		const struct arrival *arrival = &arrivals[i];

		cr_assert_eq(arrival->host, senders[arrival->flow].destination);
		cr_assert_geq(arrival->stamp.sequence, next[arrival->flow][arrival->stamp.kind]);
		next[arrival->flow][arrival->stamp.kind] = arrival->stamp.sequence + 1;
	}
	for (uint32_t i = 0; i < ARRAY_SIZE(senders); i++)
		released += senders[i].released;
	cr_expect(released == 10000 && departed < released);
	cr_expect(fabric.drops[DROP_LOSS] && fabric.drops[DROP_NO_ROUTE]);
	cr_expect_eq(departed, arrived + fabric.drops[DROP_LOSS] + fabric.drops[DROP_NO_ROUTE]);
}
