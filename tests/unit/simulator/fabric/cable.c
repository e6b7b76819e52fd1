/* Each impairment, set for one direction and then for the other. port.c has loss and jitter. */
#include "tests/unit/simulator/fabric/network.h"

TestSuite(cable, .fini = stop, .timeout = 60);

enum {
	COUNT = 8000
};

static const char *const hosts[] = { "h1", "h2" };

/* Sends frames both ways. Those from `side` are left in `arrivals`; the rest must be untouched. */
static const struct port_counters *cross(uint32_t side, const char *impairments)
{
	uint32_t untouched = 0;
	uint32_t kept = 0;

	build("hosts: [h1, h2]\nlinks: [{endpoints: [h1, h2], rate: 8Gbps, from: {%s: {%s}}}]",
	      hosts[side], impairments);
	send_frames(0, "h1", "h2", 0, COUNT);
	send_frames(1, "h2", "h1", 0, COUNT);
	fabric_settle(&fabric);
	for (uint32_t i = 0; i < arrived; i++) {
		if (arrivals[i].flow == side)
			arrivals[kept++] = arrivals[i];
		else
			untouched +=
				arrivals[i].time_ps == US((double)arrivals[i].stamp.sequence + 1);
	}
	expect_exactly(untouched, COUNT);
	expect_exactly(arrived - kept, COUNT);
	expect_exactly(fabric.ports[!side].counters.corrupted, 0);
	arrived = kept;
	return &fabric.ports[side].counters;
}

Test(cable, rate_delay_jitter_and_loss)
{
	for (uint32_t side = 0; side < 2; side++) {
		cross(side, "rate: 2Gbps, delay: 7us");
		expect_exactly(arrivals[COUNT - 1].time_ps, US(4 * COUNT + 7));
		cross(side, "delay: 7us, jitter: 1ns");
		cr_expect(arrivals[0].time_ps != US(8) &&
			  arrivals[0].time_ps - US(7.999) < US(0.002));
		cross(side, "loss: 10%");
		expect_binomial(fabric.drops[DROP_LOSS], COUNT, 0.1);
	}
}

/* A share start / (start + end) of frames is in bursts, which last 1 / end on average. */
Test(cable, bursts_have_the_share_and_length_of_their_markov_chain)
{
	for (uint32_t side = 0; side < 2; side++) {
		uint32_t bursts = 0;

		cross(side, "burst: {start: 5%, end: 20%}");
		for (uint32_t i = 1; i < arrived; i++)
			bursts += arrivals[i].stamp.sequence != arrivals[i - 1].stamp.sequence + 1;
		expect_within(fabric.drops[DROP_LOSS], 0.2 * COUNT, 0.2);
		expect_within((double)fabric.drops[DROP_LOSS] / bursts, 5, 0.2);

		cross(side, "burst: {start: 5%, end: 20%, loss: 50%}");
		expect_within(fabric.drops[DROP_LOSS], 0.1 * COUNT, 0.25);
	}
}

Test(cable, a_bad_bit_anywhere_in_a_frame_or_its_fcs_drops_it)
{
	for (uint32_t side = 0; side < 2; side++) {
		cross(side, "bit_error_rate: 1e-4");
		expect_binomial(fabric.drops[DROP_BIT_ERROR], COUNT,
				1 - pow(1 - 1e-4, 8 * (FRAME_BYTES + 4)));
	}
}

Test(cable, the_mtu_is_of_the_ip_packet)
{
	for (uint32_t side = 0; side < 2; side++) {
		cross(side, "mtu: 962");
		expect_exactly(arrived, COUNT);
		cross(side, "mtu: 961");
		expect_exactly(fabric.drops[DROP_MTU], COUNT);
	}
}

Test(cable, a_duplicate_follows_its_original)
{
	for (uint32_t side = 0; side < 2; side++) {
		const struct port_counters *counters = cross(side, "duplicate: 10%");
		uint32_t repeats = 0;

		for (uint32_t i = 1; i < arrived; i++)
			repeats += arrivals[i].stamp.sequence == arrivals[i - 1].stamp.sequence;
		expect_binomial(repeats, COUNT, 0.1);
		cr_expect(arrived == COUNT + repeats && counters->duplicated == repeats);
	}
}

Test(cable, a_reordered_frame_is_late_by_its_delay_and_holds_up_no_other)
{
	for (uint32_t side = 0; side < 2; side++) {
		const struct port_counters *counters =
			cross(side, "reorder: 10%, reorder_delay: 7.5us");
		uint32_t late = 0;
		uint32_t prompt = 0;

		for (uint32_t i = 0; i < arrived; i++) {
			late += arrivals[i].time_ps == US((double)arrivals[i].stamp.sequence + 8.5);
			prompt += arrivals[i].time_ps == US((double)arrivals[i].stamp.sequence + 1);
		}
		expect_binomial(late, COUNT, 0.1);
		cr_expect(late + prompt == COUNT && counters->reordered == late);
	}
}

Test(cable, a_corrupt_frame_arrives_and_fails_its_icrc)
{
	for (uint32_t side = 0; side < 2; side++) {
		const struct port_counters *counters = cross(side, "corrupt: 10%");

		expect_binomial(counters->corrupted, COUNT, 0.1);
		expect_exactly(arrived, COUNT);

		/* One direction has a flow's data, and the other its ACKs. */
		build("hosts: [h1, h2]\nflows: [{from: h1, to: h2, size: 40MB}]\n"
		      "links: [{endpoints: [h1, h2], rate: 8Gbps, from: {%s: {corrupt: 3%%}}}]",
		      hosts[side]);
		run_flows();
		fabric_settle(&fabric);
		cr_expect(fabric.ports[side].counters.corrupted > 0 && flow_ps(0) > 0);
		expect_exactly(counters_of(hosts[!side])->rx_icrc_encapsulated,
			       fabric.ports[side].counters.corrupted);
	}
}
