#include "simulator/topology/assignments.h"
#include "tests/unit/simulator/topology/fixture.h"

TestSuite(assign, .timeout = 60);

#define NS3 "3 1 2\n0\n0 1 1Gbps 1us 0.5\n0 2 1Gbps 1us 0\n"

static struct topology_error error;

/* Loads `text` with paths and their values, which end with NULL. */
static struct topology *try_with(const char *text, const char *const *pairs)
{
	struct assignments list = { 0 };

	for (; *pairs; pairs += 2)
		assignments_add(&list, (struct place){ "--set", 0 }, pairs[0], "%s", pairs[1]);

	struct topology *topology =
		topology_parse("net", text, &(struct overrides){ .assignments = &list }, &error);

	assignments_free(&list);
	return topology;
}

#define WITH(text, ...) try_with(text, (const char *[]){ __VA_ARGS__, NULL })

Test(assign, keys_are_replaced_added_and_removed)
{
	struct topology *topology =
		WITH(FOUR_HOSTS "seed: 5\ndefaults: {switch: {pfc: true, buffer: 1MB}}\n"
				"flows: [{from: h1, to: h2, size: 1B}, {name: b, from: h1, to: h2, "
				"size: 1B}]",
		     "defaults.switch.pfc.priorities", "[3,4]", "generate.star.hosts", "6", "seed",
		     "null", "flows[0].size", "7B", "flows.b.size", "8B", "flows[2]",
		     "{from: h5, to: h6, size: 9B}", "flows[*].priority", "3", "hosts.h6.drain",
		     "1Gbps");

	cr_assert_not_null(topology, "%s", error.text);
	cr_expect(topology->seed == 1 && topology->host_count == 6 && topology->flow_count == 3);
	cr_expect(node(topology, "s1")->switching.pfc.priorities == 0x18 &&
		  node(topology, "s1")->switching.buffer_bytes == 1000000);
	cr_expect(node(topology, "h6")->settings.drain_bps && !topology->nodes->settings.drain_bps);
	for (uint32_t i = 0; i < 3; i++)
		cr_expect(topology->flows[i].bytes == 7 + i &&
			  topology->flows[i].traffic_class == 96);
	topology_free(topology);
}

Test(assign, removing_a_key_that_is_absent_changes_nothing)
{
	struct topology *topology = WITH(
		FOUR_HOSTS "defaults: {switch: {pfc: false}}\n"
			   "flows: [{from: h1, to: h2, size: 1B, priority: 3}, {from: h1, to: h2, "
			   "size: 1B}]",
		"seed", "null", "defaults.switch.pfc.watchdog", "null", "defaults.switch.ecn.max",
		"null", "generate.fat_tree.k", "null", "switches.s1.buffer", "null",
		"flows[*].priority", "null");

	cr_assert_not_null(topology, "%s", error.text);
	cr_expect(!node(topology, "s1")->switching.pfc.priorities &&
		  !node(topology, "s1")->switching.ecn.on);
	cr_expect(topology->host_count == 4 && topology->flows[0].traffic_class == 0);
	topology_free(topology);
}

Test(assign, a_node_is_found_however_it_is_listed_and_an_alias_is_left_alone)
{
	static const char *const lists[] = {
		"[h1, h2]",
		"[{name: h1, drain: 2G}, h2]",
		"[{h1: {drain: 2G}}, h2]",
		"{h1: &same {buffer: 1MB}, h2: *same}",
	};

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		char text[128];

		snprintf(text, sizeof(text), "hosts: %s\nlinks: [{endpoints: [h1, h2]}]", lists[i]);

		struct topology *topology = WITH(text, "hosts.H1.drain", "1kbps");

		cr_assert_not_null(topology, "%s", error.text);
		cr_expect_str_eq(topology->nodes[0].name, "h1");
		cr_expect(topology->nodes[0].settings.drain_bps == 1000 &&
			  !topology->nodes[1].settings.drain_bps);
		topology_free(topology);
	}
}

Test(assign, an_imported_file_keeps_what_is_not_set)
{
	struct topology *topology = WITH(NS3, "defaults.switch.buffer", "9MB", "defaults.link.rate",
					 "400G", "hosts.h2.congestion_control", "none", "links",
					 "[{endpoints: [h2, s0], delay: 5us}]");

	cr_assert_not_null(topology, "%s", error.text);
	cr_expect(node(topology, "s0")->switching.buffer_bytes == 9000000 &&
		  node(topology, "s0")->switching.ecn.on);
	cr_expect(node(topology, "h1")->settings.congestion_control == CONGESTION_DCQCN &&
		  node(topology, "h2")->settings.congestion_control == CONGESTION_NONE);
	cr_expect(topology->link_count == 2 && topology->links[0].from[1].loss == 0.5 &&
		  topology->links[0].from[1].rate_bps == 400000000000 &&
		  topology->links[1].from[0].delay_ps == 5 * PS_PER_US);
	topology_free(topology);
}

Test(assign, a_mistake_names_the_assignment)
{
	static const char *const cases[][3] = {
		{ "defaults.switch.bufer", "1MB", "did you mean 'buffer'?" },
		{ "defaults.swich.buffer", "1MB", "did you mean 'switch'?" },
		{ "defaults.switch.buffer", "1", "bad buffer '1'" },
		{ "switches.s9.buffer", "1MB", "no switch is named 's9'" },
		{ "hosts.s1.buffer", "1MB", "no host is named 's1'" },
		{ "flows[1].size", "1MB", "there is no item 1" },
		{ "flows[*].size", "1MB", "'*' needs items" },
		{ "flows", "[{from: h1", "bad YAML" },
		{ "seed", "", "it needs a value" },
		{ "sede", "null", "there is no 'sede' to remove" },
		{ "defaults.link.los", "null", "there is no 'los' to remove" },
		{ "defaults.lnik.loss", "null", "there is no 'loss' to remove" },
		{ "switches.s9.buffer", "null", "no switch is named 's9'" },
		{ "flows[0]", "null", "there is no '0' to remove" },
		{ "", "1", "write a path" },
		{ "a..b", "1", "write a path" },
		{ "a[0", "1", "write a path" },
		{ "a[0]b", "1", "write a path" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		cr_assert_null(WITH(FOUR_HOSTS, cases[i][0], cases[i][1]), "%s", cases[i][0]);
		cr_expect(strstr(error.text, "--set: ") == error.text &&
				  strstr(error.text, cases[i][2]),
			  "%s", error.text);
	}
	cr_assert_null(WITH(NS3, "generate.star.hosts", "2"));
}
