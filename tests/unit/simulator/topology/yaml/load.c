/* What each key of a file means, and what is said when one is misused. */
#include "simulator/topology/yaml/impairments.h"
#include "tests/unit/simulator/topology/fixture.h"

TestSuite(load, .timeout = 60);

Test(load, a_direction_wins_over_its_link_and_a_link_over_the_defaults)
{
	struct topology *topology = load("links:\n"
					 "  - endpoints: [h2, s1]\n"
					 "  - from: {h1: {loss: 0, rate: unlimited}}\n"
					 "    endpoints: [s1, h1]\n"
					 "    loss: 1%\n"
					 "    delay: 0.2ms\n"
					 "    jitter: 20us\n"
					 "    spare_acks: yes\n"
					 "switches: [s1]\n"
					 "hosts: [h1, h2]\n"
					 "defaults: {link: {rate: 10Gbps, delay: 5us}}\n");
	const struct topology_link *plain = &topology->links[0], *bad = &topology->links[1];

	cr_expect_eq(topology->seed, 1);
	cr_assert(topology->host_count == 2 && topology->node_count == 3 &&
		  topology->link_count == 2);
	cr_expect(plain->ends[0] == 1 && plain->ends[1] == 2 && bad->ends[0] == 2 &&
		  bad->ends[1] == 0);
	for (size_t side = 0; side < 2; side++) {
		cr_expect(plain->from[side].rate_bps == 10000000000 &&
			  plain->from[side].delay_ps == 5000000);
		cr_expect(plain->from[side].loss == 0 && !plain->from[side].spare_acks);
		cr_expect(bad->from[side].delay_ps == 200000000 &&
			  bad->from[side].jitter_ps == 20000000);
		cr_expect(bad->from[side].spare_acks);
	}
	cr_expect(bad->from[0].loss == 0.01 && bad->from[0].rate_bps == 10000000000);
	cr_expect(bad->from[1].loss == 0 && bad->from[1].rate_bps == 0);
	topology_free(topology);
}

Test(load, no_key_is_ignored)
{
	expect_error(CABLE "swiches: []\n", 4, "did you mean 'switches'?");
	expect_error(CABLE "    dealy: 1us\n", 4, "did you mean 'delay'?");
	expect_error(CABLE "    from: {h1: {los: 1%}}\n", 4, "did you mean 'loss'?");
	expect_error(CABLE "    colour: red\n", 4, "takes: endpoints, from, rate, delay");
	expect_error(CABLE "defaults: {link: {loss:1%}}\n", 4, "space after the colon");
	expect_error(CABLE "defaults: {link: {from: {}}}\n", 4, "unknown key 'from'");
	expect_error(CABLE "\"a\\nb\\e\": 1\n", 4, "unknown key 'a?b?'");
}

Test(load, wrong_values_and_shapes)
{
	expect_error(CABLE "    delay: 5\n", 4, "bad delay '5'");
	expect_error(CABLE "    jitter: 61min\n", 4, "one hour");
	expect_error(CABLE "    rate: 999bps\n", 4, "1 kb/s");
	expect_error(CABLE "    loss:\n", 4, "not blank");
	expect_error(CABLE "    spare_acks: maybe\n", 4, "true or false");
	expect_error(CABLE "    from: {h3: {}}\n", 4, "'h1' and 'h2', not 'h3'");
	expect_error(CABLE "    from: {h1: {}, H1: {}}\n", 4, "twice");
	expect_error(CABLE "seed: x\n", 4, "whole number");
	expect_error(CABLE "  - loss: 1%\n", 4, "needs 'endpoints'");
	expect_error(CABLE "  - endpoints: [h1]\n", 4, "exactly two");
	expect_error(CABLE "  - [h1, h2]\n", 4, "a link must be a map");
	expect_error("hosts: h1, h2\n", 1, "must be a list");
	expect_error("hosts: []\n", 1, "at least one host");
	expect_error("seed: 1\n", 1, "needs 'hosts'");
}

Test(load, every_impairment_in_one_direction)
{
	struct topology *topology = load(
		CABLE
		"    burst: {start: 1%, end: 25%}\n"
		"    from: {h2: {burst: false, bit_error_rate: 1e-9, corrupt: 1%, duplicate: 2%,\n"
		"                reorder: 3%, reorder_delay: 1ms, mtu: 1500}}\n");
	const struct impairments *from = topology->links[0].from;

	cr_expect(from[0].burst.start == 0.01 && from[0].burst.end == 0.25 &&
		  from[0].burst.loss == 1);
	cr_expect(from[0].corrupt == 0 && !from[0].mtu && from[1].burst.start == 0);
	cr_expect(from[1].bit_error_rate == 1e-9 && from[1].corrupt == 0.01 &&
		  from[1].duplicate == 0.02);
	cr_expect(from[1].reorder == 0.03 && from[1].reorder_delay_ps == PS_PER_MS &&
		  from[1].mtu == 1500);
	topology_free(topology);
	expect_error(CABLE "    burst: {start: 1%}\n", 4, "needs 'end'");
	expect_error(CABLE "    burst: 1%\n", 4, "must be a map");
}

Test(load, slowdown_and_the_connection_manager)
{
	struct topology *topology =
		load(CABLE "slowdown: 100\ncm: {response_timeout: 12, retries: 0}");

	cr_expect_eq(topology->slowdown, 100);
	cr_expect(topology->cm.packet_lifetime == 16 && topology->cm.response_timeout == 12 &&
		  topology->cm.retries == 0);
	topology_free(topology);
	expect_error(CABLE "slowdown: 0", 4, "below the limit of 1");
	expect_error(CABLE "cm: {retries: 16}", 4, "above the limit of 15");
	expect_error(CABLE "    delay: 1h\nslowdown: 1000", 5, "30 days");
	expect_error(CABLE "    rate: 1kbps\nslowdown: 1001", 5, "below a bit a second");
}

Test(load, overrides_come_before_flows_and_checks)
{
	const char *text = CABLE "defaults: {host: {congestion_control: dcqcn}}\n"
				 "flows: [{pattern: poisson, size: 1MB, load: 50%, count: 10}]\n";
	struct overrides overrides = { .has_seed = true, .seed = 5 };
	struct topology_error error;
	char same[256];

	expect_error(text, 3, "'h1' uses congestion control, so its link needs a rate");
	cr_assert(impairment_set(&overrides.link, &overrides.link_keys, "rate", "1Gbps", &error));
	snprintf(same, sizeof(same),
		 "generate: {star: {hosts: 2, host_links: {rate: 1G}}}\nseed: 5\n%s",
		 strstr(text, "flows"));

	struct topology *overridden = topology_load(memory_file(text).path, &overrides, &error);
	struct topology *written = load(same);

	cr_assert_not_null(overridden, "%s", error.text);
	for (size_t i = 0; i < 10; i++)
		cr_expect_eq(overridden->flows[i].start_ps, written->flows[i].start_ps);
	topology_free(overridden);
	topology_free(written);
}
