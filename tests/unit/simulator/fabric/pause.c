#include "wire/packet/pause.h"

#include "tests/unit/simulator/fabric/network.h"

TestSuite(pausing, .fini = stop, .timeout = 60);

static struct pause decode(const struct note *note)
{
	struct pause pause;

	cr_assert(note->size == PAUSE_FRAME_BYTES && pause_decode(&pause, note->bytes, note->size));
	return pause;
}

Test(pausing, a_pause_names_its_priority_is_renewed_at_half_time_and_ends_with_a_zero)
{
	build(BLOCKED_STAR, "pfc: {xoff: 10KB, quanta: 10000}");

	const struct tap *sent = tap("s1", "h2", pause_frames);

	send_frames(0, "h2", "h1", 3, 22);
	fabric_advance(&fabric, MS(5));
	cr_assert_eq(sent->count, 5);
	for (uint32_t i = 0; i < 5; i++) {
		struct pause pause = decode(&sent->notes[i]);

		cr_expect(!pause.global && pause.priorities == 1 << 3);
		expect_exactly(pause.quanta[3], i < 4 ? 10000 : 0);
		expect_exactly(sent->notes[i].time_ps, i < 4 ? US(16 + 320 * i) : US(1019.084));
	}
	expect_exactly(port_paused_ps(port_from("h2", "s1")), US(1019.084 - 16));
}

Test(pausing, pfc_stops_one_priority_and_a_global_pause_stops_them_all)
{
	for (uint32_t global = 0; global < 2; global++) {
		build(BLOCKED_STAR,
		      global ? "pfc: {xoff: 10KB, global: true}" : "pfc: {xoff: 10KB}");

		const struct tap *sent = tap("s1", "h2", pause_frames);

		send_frames(0, "h2", "h1", 3, 30);
		fabric_advance(&fabric, US(100));
		send_frames(1, "h2", "h3", 3, 7);
		send_frames(2, "h2", "h3", 4, 5);
		fabric_advance(&fabric, US(900));
		expect_exactly(arrived, global ? 0 : 5);
		cr_expect_eq(decode(&sent->notes[0]).global, global);
		fabric_advance(&fabric, MS(2));
		expect_exactly(arrived, 42);
	}
}

#define SILENCED_PAUSER                                                                            \
	"hosts: {h1: {pfc: {quanta: %u}}, h2: {}}\n"                                               \
	"links: [{endpoints: [h1, h2], rate: %s, delay: 1us}]\n"                                   \
	"events: [{at: 0, pause: h1, for: 1s}, {at: 2us, host: h1, set: down}]\n"

Test(pausing, a_pause_that_is_not_renewed_expires_after_its_quanta)
{
	static const struct {
		unsigned int quanta;
		const char *rate;
		double us;
	} cases[] = { { 65535, "40Gbps", 838.848 }, { 1000, "8Gbps", 64 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		build(SILENCED_PAUSER, cases[i].quanta, cases[i].rate);
		fabric_start(&fabric);
		fabric_advance(&fabric, MS(10));
		expect_exactly(port_paused_ps(port_from("h2", "h1")), US(cases[i].us));
	}
}

Test(pausing, a_link_that_goes_down_forgets_its_pauses_and_sends_none)
{
	build("hosts: [h1, h2]\nlinks: [{endpoints: [h1, h2], rate: 8Gbps}]\n"
	      "events: [{at: 0, pause: h1, for: 1s}, {at: 10.084us, link: [h1, h2], set: down},\n"
	      "  {at: 20us, link: [h1, h2], set: up}]\n");
	fabric_start(&fabric);
	fabric_advance(&fabric, US(20));
	expect_exactly(port_paused_ps(port_from("h2", "h1")), US(10));
	fabric_advance(&fabric, US(30.084));
	expect_exactly(port_paused_ps(port_from("h2", "h1")), US(20));

	/* The first pause is still waiting for the port when the link fails. */
	build("generate: {star: {hosts: 3, host_links: {rate: 8Gbps}}}\n"
	      "switches: {s1: {pfc: {xoff: 5KB}}}\n"
	      "events: [{at: 0, pause: h1, for: 1s}, {at: 6.2us, link: [h2, s1], set: down}]\n");
	send_frames(0, "h2", "h1", 0, 10);
	fabric_advance(&fabric, US(0.5));
	send_frames(1, "h3", "h2", 0, 10);
	fabric_advance(&fabric, US(6.1));
	cr_assert(port_from("s1", "h2")->pause_due);
	fabric_advance(&fabric, US(100));
	expect_exactly(port_paused_ps(port_from("h2", "s1")), 0);
}

#define SLOW_NIC                                                                                   \
	"generate: {star: {hosts: 2, host_links: {rate: 40Gbps, delay: 1us}}}\n"                   \
	"switches: {s1: {buffer: 1MB, pfc: %s}}\nhosts: {h1: {drain: 10Gbps}}\n"                   \
	"flows: [{from: h2, to: h1, size: 20MB}]\n"

Test(pausing, a_slow_nic_pauses_its_sender_down_to_its_own_rate)
{
	const double gbps = 10.0 * 4096 / 4154;

	build(SLOW_NIC, "true");
	run_flows();
	expect_exactly(all_drops(), 0);
	expect_within(flow_gbps(0), gbps, 0.002);

	/* Each pause also covers the end of a frame. */
	expect_within(port_paused_ps(port_from("s1", "h1")),
		      (1 - gbps / (40 * EFFICIENCY)) * (double)flow_ps(0), 0.03);
	cr_expect_gt(port_paused_ps(port_from("h2", "s1")), flow_ps(0) / 2);

	build(SLOW_NIC, "false");
	run_flows();
	cr_expect_gt(port_from("s1", "h1")->counters.drops, 0);
	expect_exactly(port_from("h1", "s1")->counters.pause_frames, 0);
}

/* The pause reaches the switch at 5.084 us. */
Test(pausing, the_watchdog_drops_after_detect_and_queues_again_after_restore)
{
	build(BLOCKED_STAR, "pfc: {xoff: 10KB, watchdog: {detect: 300us, restore: 500us}}");

	const struct port *stuck = port_from("s1", "h1");

	send_frames(0, "h2", "h1", 0, 100);
	fabric_advance(&fabric, US(305.084) - 1);
	expect_exactly(all_drops(), 0);
	fabric_advance(&fabric, US(305.084));
	expect_exactly(fabric.drops[DROP_WATCHDOG], 22);
	fabric_advance(&fabric, US(799));
	expect_exactly(fabric.drops[DROP_WATCHDOG], 100);

	/* These reach it at 805 us, 806 us, and so on. */
	send_frames(1, "h2", "h1", 0, 5);
	fabric_advance(&fabric, MS(2));
	expect_exactly(fabric.drops[DROP_WATCHDOG], 101);
	expect_exactly(arrived, 4);
	expect_exactly(stuck->counters.watchdog_trips, 1);
}

Test(pausing, the_watchdog_leaves_alone_a_queue_that_is_often_paused_but_moves)
{
	build(SLOW_NIC, "{watchdog: {detect: 100us}}");
	run_flows();
	cr_expect_gt(port_paused_ps(port_from("s1", "h1")), MS(10));
	expect_exactly(all_drops(), 0);
}
