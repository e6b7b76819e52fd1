/*
 * Reads the topology files of the ns-3 RDMA simulators. A file has the counts `nodes switches
 * links`, then the switches' ids, and then a line for each link. Like those simulators, rocefab
 * reads as many links as are declared and ignores the rest.
 *
 * SimAI's header is `nodes GPUs-a-server NVSwitches other-switches links GPU-type`. Its NVSwitches
 * are listed with the other switches, and only the links say which GPUs share a server.
 */
#include "simulator/base/must.h"
#include "simulator/topology/import/formats.h"

#define GBPS UINT64_C(1000000000)

struct ns3_node {
	bool is_switch;
	uint32_t line; /* the line that first names the node, or 0 if none does */
	uint32_t index;
};

struct ns3_link {
	struct topology_link link; /* its ends are the file's ids, until `build` converts them */
	uint32_t line;
};

struct ns3_file {
	struct tokens *tokens;
	bool is_simai;
	uint32_t node_count;
	uint32_t gpus_per_server;
	uint32_t nvswitch_count;
	uint32_t switch_count;
	uint32_t link_count;
	struct ns3_node *nodes;
	struct ns3_link *links;
};

#define NODES_KEY                                                                                  \
	{                                                                                          \
		"count of nodes", KEY_COUNT, FIELD(ns3_file, node_count), 1,                       \
			TOPOLOGY_MAX_HOSTS + TOPOLOGY_MAX_SWITCHES                                 \
	}
#define SWITCHES_KEY                                                                               \
	{                                                                                          \
		"count of switches", KEY_COUNT, FIELD(ns3_file, switch_count), 0,                  \
			TOPOLOGY_MAX_SWITCHES                                                      \
	}
#define LINKS_KEY                                                                                  \
	{                                                                                          \
		"count of links", KEY_COUNT, FIELD(ns3_file, link_count), 1, TOPOLOGY_MAX_LINKS    \
	}

static const struct key header_keys[] = { NODES_KEY, SWITCHES_KEY, LINKS_KEY, { 0 } };
static const struct key simai_header_keys[] = {
	NODES_KEY,
	{ "count of GPUs", KEY_COUNT, FIELD(ns3_file, gpus_per_server) },
	{ "count of NVSwitches", KEY_COUNT, FIELD(ns3_file, nvswitch_count), 0,
	  TOPOLOGY_MAX_SWITCHES },
	SWITCHES_KEY,
	LINKS_KEY,
	{ 0 },
};
static const struct key switch_keys[] = { { "switch's id", KEY_COUNT, .size = sizeof(uint32_t) },
					  { 0 } };
static const struct key link_keys[] = {
	{ "link's first node", KEY_COUNT, FIELD(topology_link, ends[0]) },
	{ "link's second node", KEY_COUNT, FIELD(topology_link, ends[1]) },
	{ "rate", KEY_RATE, FIELD(topology_link, from[0].rate_bps), .min = MIN_RATE_BPS },
	{ "delay", KEY_TIME, FIELD(topology_link, from[0].delay_ps), .max = ONE_HOUR_PS },
	{ "loss", KEY_CHANCE, FIELD(topology_link, from[0].loss) },
	{ 0 },
};

static bool note_node(struct ns3_file *file, uint32_t id)
{
	if (id >= file->node_count)
		return error_at(file->tokens->error, file->tokens->place,
				"there is no node %u: the file declares %u, and ids start at 0", id,
				file->node_count);
	if (!file->nodes[id].line)
		file->nodes[id].line = file->tokens->place.line;
	return true;
}

static bool read_body(struct ns3_file *file)
{
	for (uint32_t i = 0, id; i < file->switch_count; i++) {
		if (!tokens_read(file->tokens, switch_keys, &id) || !note_node(file, id))
			return false;
		if (file->nodes[id].is_switch)
			return error_at(
				file->tokens->error, file->tokens->place,
				"switch %u is listed twice, or fewer than the %u that are declared",
				id, file->switch_count);
		file->nodes[id].is_switch = true;
	}
	for (uint32_t i = 0; i < file->link_count; i++) {
		struct topology_link *link = &file->links[i].link;

		if (!tokens_read(file->tokens, link_keys, link) ||
		    !note_node(file, link->ends[0]) || !note_node(file, link->ends[1]))
			return false;
		link->from[1] = link->from[0];
		file->links[i].line = file->tokens->place.line;
	}
	return true;
}

static bool links_have_rates(const struct ns3_file *file)
{
	for (uint32_t i = 0; i < file->link_count; i++)
		if (!file->links[i].link.from[0].rate_bps)
			return false;
	return true;
}

/*
 * Adds the file's nodes and links to the builder. An id that the file never uses is left out,
 * because it would be a host with no link.
 */
static bool build(struct builder *builder, struct ns3_file *file)
{
	builder->topology->names_are_ids = true;
	for (uint32_t id = 0; id < file->node_count; id++) {
		struct ns3_node *node = &file->nodes[id];
		char name[sizeof("h4294967295")];

		snprintf(name, sizeof(name), "%c%u", node->is_switch ? 's' : 'h', id);
		node->index = builder->topology->node_count;
		if (node->line && !(node->is_switch ? builder_add_switch
						    : builder_add_host)(builder, name, node->line))
			return false;
	}
	for (uint32_t i = 0; i < file->link_count; i++) {
		struct topology_link *link = &file->links[i].link;

		for (size_t side = 0; side < 2; side++)
			link->ends[side] = file->nodes[link->ends[side]].index;
		if (!builder_add_link(builder, link, file->links[i].line))
			return false;
	}
	return builder->topology->host_count ||
	       builder_fail(builder, 1, "a topology needs at least one host");
}

/* Returns the rate of the slowest link that has a host at one end. */
static uint64_t slowest_host_bps(const struct topology *topology)
{
	uint64_t rate_bps = UINT64_MAX;

	for (uint32_t i = 0; i < topology->link_count; i++) {
		const struct topology_link *link = &topology->links[i];

		if (!topology->nodes[link->ends[0]].is_switch ||
		    !topology->nodes[link->ends[1]].is_switch)
			rate_bps = MIN(rate_bps, link->from[0].rate_bps);
	}
	return rate_bps;
}

/*
 * These are the settings of `dcqcn` in HPCC's run.py, where they differ from rocefab's defaults.
 * Its buffer grows with the hosts' rate. Its least rate would leave DCQCN no room on a slow link.
 */
static void add_hpcc_settings(struct assignments *settings, struct place place, uint64_t host_bps)
{
	uint64_t gbps = MIN(MAX(host_bps / GBPS, 25), 100000);

	assignments_add(settings, place, "defaults.switch.buffer", "%juMiB",
			(uintmax_t)(16 * gbps / 50));
	assignments_add(settings, place, "defaults.flow.mtu", "1000");
	if (host_bps >= 10 * GBPS)
		assignments_add(settings, place, "defaults.host.dcqcn.min_rate", "1Gbps");
}

/* These are the settings of SimAI.conf. Its payload of 9,000 bytes is more than RoCE allows. */
static void add_simai_settings(struct assignments *settings, struct place place)
{
	assignments_add(settings, place, "defaults.switch.buffer", "32MiB");
	assignments_add(settings, place, "defaults.flow.mtu", "4096");
	assignments_add(settings, place, "defaults.host.dcqcn",
			"{form: nic, rate_timer: 900us, additive_increase: 50Mbps, "
			"hyper_increase: 100Mbps, min_rate: 100Mbps}");
}

static void add_settings(struct import *import, const struct ns3_file *file)
{
	struct assignments *settings = &import->settings;
	struct place place = { import->builder->path, 0 };

	assignments_add(settings, place, "defaults.switch", "{pfc: true, ecn: true}");
	if (links_have_rates(file))
		assignments_add(settings, place, "defaults.host.congestion_control", "dcqcn");
	if (file->is_simai)
		add_simai_settings(settings, place);
	else
		add_hpcc_settings(settings, place, slowest_host_bps(import->builder->topology));
}

/* Looks at the first line, and goes back to its start. The stream is a regular file, or memory. */
static bool starts_as_simai(struct tokens *tokens)
{
	struct line first;
	bool is_simai = tokens_read_line(tokens, "line", &first) &&
			format_of(&first) == FORMAT_SIMAI_TOPOLOGY;

	rewind(tokens->stream);
	*tokens = tokens_start(tokens->stream, tokens->place.path, tokens->error);
	return is_simai;
}

static bool read_header(struct ns3_file *file)
{
	if (!tokens_read(file->tokens, file->is_simai ? simai_header_keys : header_keys, file))
		return error_append(file->tokens->error, " (the file is read as %s topology)",
				    file->is_simai ? "SimAI's" : "ns-3's");
	file->switch_count += file->nvswitch_count;
	return !file->is_simai || tokens_next(file->tokens, "GPU type");
}

bool read_ns3_topology(struct import *import, struct tokens *tokens)
{
	struct ns3_file file = { tokens, .is_simai = starts_as_simai(tokens) };

	if (!read_header(&file))
		return false;
	file.nodes = must_calloc(file.node_count, sizeof(*file.nodes));
	file.links = must_calloc(file.link_count, sizeof(*file.links));

	bool ok = read_body(&file) && build(import->builder, &file);

	if (ok) {
		notice_surplus(import->builder->topology, tokens, file.link_count, "links");
		add_settings(import, &file);
	}
	free(file.nodes);
	free(file.links);
	return ok;
}
