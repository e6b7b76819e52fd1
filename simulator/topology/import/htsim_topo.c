/*
 * Reads htsim's .topo files, which describe a fat tree of two or three tiers. A header is followed
 * by the keys of each tier, from tier 0, the top-of-rack switches, upwards. The radixes and bundles
 * decide the wiring, and nodes are numbered from 0 as htsim numbers them.
 *
 * A connection matrix can stand in for a topology. It then gets the fat tree that htsim would make.
 */
#include <assert.h>
#include <math.h>

#include "simulator/base/must.h"
#include "simulator/base/suggest.h"
#include "simulator/topology/import/formats.h"

enum {
	MAX_TIERS = 3,
	MAX_GBPS = 1000000,
	MAX_LATENCY_NS = 1000000000,
};

struct tier {
	uint32_t line; /* 0 until the file has named the tier */
	uint32_t gbps; /* of the links down from the tier */
	uint32_t link_ns;
	uint32_t switch_ns;
	uint32_t radix_down;
	uint32_t radix_up;
	uint32_t bundle; /* how many parallel links join a switch to each one below it */
	uint32_t oversubscription;
	uint64_t queue_bytes;

	uint32_t count; /* of switches */
	uint32_t first; /* the index of the first one */
};

struct tree {
	struct builder *builder;
	uint32_t hosts;
	uint32_t tier_count;
	uint32_t pod_hosts;
	uint32_t pod_edges;
	uint32_t pod_aggs;
	bool is_matrix;
	struct tier tiers[MAX_TIERS];
};

static const struct key header_keys[] = {
	{ "Nodes", KEY_COUNT, FIELD(tree, hosts), 1, TOPOLOGY_MAX_HOSTS },
	{ "Tiers", KEY_COUNT, FIELD(tree, tier_count), 2, MAX_TIERS },
	{ "Podsize", KEY_COUNT, FIELD(tree, pod_hosts), 1, TOPOLOGY_MAX_HOSTS },
	{ 0 },
};
static const struct key tier_keys[] = {
	{ "Downlink_speed_Gbps", KEY_COUNT, FIELD(tier, gbps), 1, MAX_GBPS },
	{ "Downlink_Latency_ns", KEY_COUNT, FIELD(tier, link_ns), 0, MAX_LATENCY_NS },
	{ "Switch_Latency_ns", KEY_COUNT, FIELD(tier, switch_ns), 0, MAX_LATENCY_NS },
	{ "Radix_Down", KEY_COUNT, FIELD(tier, radix_down), 1, TOPOLOGY_MAX_HOSTS },
	{ "Radix_Up", KEY_COUNT, FIELD(tier, radix_up), 1, TOPOLOGY_MAX_HOSTS },
	{ "Bundle", KEY_COUNT, FIELD(tier, bundle), 1, TOPOLOGY_MAX_HOSTS },
	{ "Oversubscribed", KEY_COUNT, FIELD(tier, oversubscription) },
	{ "Queue_Down", KEY_COUNT, FIELD(tier, queue_bytes) },
	{ "Queue_Up", KEY_COUNT, FIELD(tier, queue_bytes) },
	{ 0 },
};

/* Reading. */

static bool read_key(struct tokens *tokens, const struct key *keys, void *target)
{
	struct suggestion suggestion = { .typed = tokens->word };

	for (; keys->name; keys++) {
		if (strcasecmp(keys->name, tokens->word) == 0)
			return tokens_read_value(tokens, keys, target);
		suggest(&suggestion, keys->name);
	}
	error_at(tokens->error, tokens->place, "an htsim topology has no key '%.64s' here",
		 tokens->word);
	return error_suggest(tokens->error, suggestion.nearest);
}

static bool read_lines(struct tree *tree, struct tokens *tokens)
{
	static const struct key number_key = { "Tier", KEY_COUNT, .size = sizeof(uint32_t),
					       .max = MAX_TIERS - 1 };
	struct tier *tier = NULL;

	while (!tokens_at_end(tokens) && !(tree->is_matrix && tree->hosts)) {
		uint32_t number;

		if (!tokens_next(tokens, "key"))
			return false;
		if (strcasecmp(tokens->word, "Connections") == 0) {
			tree->is_matrix = true;
		} else if (strcasecmp(tokens->word, number_key.name) == 0) {
			if (!tokens_read_value(tokens, &number_key, &number))
				return false;
			tier = &tree->tiers[number];
			tier->line = tokens->place.line;
		} else if (!(tier ? read_key(tokens, tier_keys, tier)
				  : read_key(tokens, header_keys, tree))) {
			return false;
		}
		if (!tokens_at_end_of_line(tokens) &&
		    !(tokens_next(tokens, "remark") && tokens_check_no_unit(tokens)))
			return false;
		tokens_skip_line(tokens);
	}
	return true;
}

/* htsim's default is a fat tree of k-port switches, with links of 100 Gb/s and 1 us. */
static bool plan_default_tree(struct tree *tree)
{
	uint32_t k = (uint32_t)lround(cbrt(4.0 * tree->hosts));

	if (k % 2 || !k || k * k * k != 4 * tree->hosts)
		return builder_fail(tree->builder, 0,
				    "no fat tree has this connection matrix's %u nodes; give the "
				    "file to --flows, and a network to --topology",
				    tree->hosts);
	tree->tier_count = MAX_TIERS;
	tree->pod_hosts = k * k / 4;
	for (size_t i = 0; i < MAX_TIERS; i++)
		tree->tiers[i] = (struct tier){ .line = 1,
						.gbps = 100,
						.link_ns = 1000,
						.radix_down = i + 1 < MAX_TIERS ? k / 2 : k,
						.radix_up = k / 2,
						.bundle = 1 };
	return true;
}

/* Checking. */

static bool check_complete(const struct tree *tree)
{
	if (!tree->hosts || !tree->tier_count || !tree->pod_hosts)
		return builder_fail(tree->builder, 1,
				    "an htsim topology starts with Nodes, Tiers and Podsize");
	for (uint32_t i = 0; i < MAX_TIERS; i++) {
		const struct tier *tier = &tree->tiers[i];
		bool is_top = i + 1 == tree->tier_count;

		if ((i < tree->tier_count) != (tier->line != 0))
			return builder_fail(tree->builder, tier->line,
					    "the file declares %u tiers, and %s Tier %u",
					    tree->tier_count, tier->line ? "has a" : "lacks", i);
		if (tier->line &&
		    (!tier->gbps || !tier->radix_down || (!is_top && !tier->radix_up)))
			return builder_fail(tree->builder, tier->line,
					    "Tier %u needs Downlink_speed_Gbps%s and Radix_Down", i,
					    is_top ? "" : ", Radix_Up");
	}
	return true;
}

static bool count_switches(struct tree *tree)
{
	struct tier *edge = &tree->tiers[0], *agg = &tree->tiers[1], *core = &tree->tiers[2];

	assert(tree->pod_hosts && edge->radix_down); /* check_complete has passed */

	uint32_t pods = tree->hosts / tree->pod_hosts;
	uint32_t pod_edges = tree->pod_hosts / edge->radix_down;
	bool has_core = tree->tier_count == MAX_TIERS;

	if (tree->hosts % tree->pod_hosts || (!has_core && pods > 1))
		return builder_fail(tree->builder, 1, "Nodes must be %s Podsize",
				    has_core ? "a multiple of" : "equal, with two tiers, to");
	if (tree->pod_hosts % edge->radix_down || edge->bundle != 1)
		return builder_fail(
			tree->builder, edge->line,
			"Tier 0 needs a Radix_Down that divides Podsize, and no Bundle");
	if (edge->radix_up % agg->bundle || agg->radix_down != pod_edges * agg->bundle)
		return builder_fail(
			tree->builder, agg->line,
			"Tier 1 needs a Radix_Down of %u times its Bundle, for the racks "
			"of a pod, and a Bundle that divides Tier 0's Radix_Up",
			pod_edges);
	if (has_core && (agg->radix_up % core->bundle || core->radix_down != pods * core->bundle))
		return builder_fail(
			tree->builder, core->line,
			"Tier 2 needs a Radix_Down of %u times its Bundle, for the pods, "
			"and a Bundle that divides Tier 1's Radix_Up",
			pods);
	tree->pod_edges = pod_edges;
	tree->pod_aggs = edge->radix_up / agg->bundle;
	edge->count = pods * pod_edges;
	agg->count = pods * tree->pod_aggs;
	core->count = has_core ? tree->pod_aggs * (agg->radix_up / core->bundle) : 0;
	return true;
}

/* Building. */

static bool add_nodes(const struct tree *tree, const char *prefix, uint32_t count)
{
	struct builder *builder = tree->builder;
	bool are_hosts = !builder->topology->node_count;

	for (uint32_t i = 0; i < count; i++) {
		char name[sizeof("edge4294967295")];

		snprintf(name, sizeof(name), "%s%u", prefix, i);
		if (!(are_hosts ? builder_add_host : builder_add_switch)(builder, name, 1))
			return false;
	}
	return true;
}

/*
 * Links a node to the tier's switch with that number, which is above it. A switch's latency is
 * added to the delay of the links into that switch.
 */
static bool join(const struct tree *tree, uint32_t lower, const struct tier *tier, uint32_t number)
{
	uint32_t lower_ns = tier > tree->tiers ? tier[-1].switch_ns : 0;
	struct topology_link link = { .ends = { lower, tier->first + number } };

	for (size_t side = 0; side < 2; side++)
		link.from[side] = (struct impairments){
			.rate_bps = tier->gbps * UINT64_C(1000000000),
			.delay_ps =
				(tier->link_ns + (side ? lower_ns : tier->switch_ns)) * PS_PER_NS,
		};
	for (uint32_t i = 0; i < tier->bundle; i++)
		if (!builder_add_link(tree->builder, &link, tier->line))
			return false;
	return true;
}

static bool build(struct tree *tree)
{
	static const char *const prefixes[MAX_TIERS] = { "edge", "agg", "core" };
	const struct tier *edge = &tree->tiers[0], *agg = &tree->tiers[1], *core = &tree->tiers[2];
	uint32_t pod_edges = tree->pod_edges, pod_aggs = tree->pod_aggs;
	bool ok = add_nodes(tree, "h", tree->hosts);

	assert(edge->radix_down && pod_edges && pod_aggs); /* count_switches has passed */
	for (size_t i = 0; ok && i < MAX_TIERS; i++) {
		tree->tiers[i].first = tree->builder->topology->node_count;
		ok = add_nodes(tree, prefixes[i], tree->tiers[i].count);
	}
	for (uint32_t host = 0; ok && host < tree->hosts; host++)
		ok = join(tree, host, edge, host / edge->radix_down);
	for (uint32_t i = 0; ok && i < edge->count; i++)
		for (uint32_t up = 0; ok && up < pod_aggs; up++)
			ok = join(tree, edge->first + i, agg, i / pod_edges * pod_aggs + up);
	for (uint32_t i = 0; ok && i < agg->count; i++)
		for (uint32_t up = i % pod_aggs; ok && up < core->count; up += pod_aggs)
			ok = join(tree, agg->first + i, core, up);
	return ok;
}

bool read_htsim_topology(struct import *import, struct tokens *tokens)
{
	struct builder *builder = import->builder;
	struct tree tree = { builder,
			     .tiers = { { .bundle = 1 }, { .bundle = 1 }, { .bundle = 1 } } };

	if (!read_lines(&tree, tokens) || (tree.is_matrix && !plan_default_tree(&tree)) ||
	    !check_complete(&tree) || !count_switches(&tree) || !build(&tree))
		return false;
	builder->topology->names_are_ids = true;
	if (tree.is_matrix)
		import->flow_path = must_strdup(builder->path);
	for (size_t i = 0; i < MAX_TIERS; i++)
		if (tree.tiers[i].queue_bytes)
			topology_add_notice(
				builder->topology,
				(struct place){ builder->path, tree.tiers[i].line },
				"this tier's queue sizes are ignored, since PFC limits queues");

	/* htsim's RoCE has no congestion control. It pauses at 15 packets, and resumes at 12. */
	assignments_add(&import->settings, (struct place){ builder->path, 0 }, "defaults",
			"{switch: {pfc: {xoff: 60KiB, xon_offset: 12KiB}}, flow: {mtu: 4096}}");
	return true;
}
