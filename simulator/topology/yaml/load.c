/*
 * Reads the top level of a topology file. It reads the network first and then applies the command
 * line's overrides, so that flows are generated from the final seed and rates.
 *
 * An imported file takes the same way. Its nodes and links stand in for `generate`, and its
 * simulator's settings are assigned to an empty document, so that --set can change any of them.
 */
#include "simulator/base/must.h"
#include "simulator/topology/import/import.h"
#include "simulator/topology/yaml/assign.h"
#include "simulator/topology/yaml/impairments.h"
#include "simulator/topology/yaml/sections.h"
#include "simulator/topology/yaml/yaml.h"

static const struct key cm_keys[] = {
	{ "packet_lifetime", KEY_COUNT, FIELD(cm_settings, packet_lifetime), .max = 30 },
	{ "response_timeout", KEY_COUNT, FIELD(cm_settings, response_timeout), .max = 31 },
	{ "retries", KEY_COUNT, FIELD(cm_settings, retries), .max = 15 },
	{ 0 },
};
static const struct section cm_section = { "'cm'", "{response_timeout: 14, retries: 3}",
					   .keys = cm_keys };

static bool read_flow_defaults(struct loader *loader, const struct value *map, void *target)
{
	(void)target;
	return read_section(loader, &flow_defaults_section, map,
			    &loader->builder->topology->flow_defaults);
}

static const struct key defaults_keys[] = {
	{ "link", FIELD(builder, default_link), .section = &direction_section },
	{ "host", FIELD(builder, default_host), .section = &host_section,
	  .read = read_host_settings },
	{ "switch", FIELD(builder, default_switch), .section = &switch_section,
	  .read = read_switch_settings },
	{ "flow", .section = &flow_defaults_section, .read = read_flow_defaults },
	{ 0 },
};
static const struct section defaults_section = { "'defaults'", "{link: {rate: 10Gbps}}",
						 .keys = defaults_keys };

/* Gives the defaults to the nodes and links that were imported before the defaults were read. */
static void apply_defaults(struct builder *builder, const struct value *link)
{
	struct topology *topology = builder->topology;
	struct overrides named = { .link = builder->default_link };

	for (uint32_t i = 0; i < topology->node_count; i++) {
		if (topology->nodes[i].is_switch)
			topology->nodes[i].switching = builder->default_switch;
		else
			topology->nodes[i].settings = builder->default_host;
	}
	for (const struct value *member = link ? link->first : NULL; member; member = member->next)
		named.link_keys |= impairment_bit(key_find(impairment_keys, member->key));
	topology_override(topology, &named);
}

static bool read_defaults(struct loader *loader, const struct value *map, void *target)
{
	(void)target;
	if (!read_section(loader, &defaults_section, map, loader->builder))
		return false;
	apply_defaults(loader->builder, value_member(map, "link"));
	return true;
}

bool read_time_key(struct loader *loader, const struct value *value, void *field)
{
	static const struct word words[] = { { "real", false }, { "virtual", true }, { 0 } };
	int is_virtual = false;

	if (!read_word(loader, value, value->key, words, &is_virtual))
		return false;
	*(bool *)field = is_virtual;
	return true;
}

static const struct key network_keys[] = {
	{ "seed", KEY_COUNT, FIELD(topology, seed) },
	{ "slowdown", KEY_COUNT, FIELD(topology, slowdown), 1, TOPOLOGY_MAX_SLOWDOWN },
	{ "until", KEY_TIME, FIELD(topology, until_ps), .min = 1 },
	{ "warmup", KEY_TIME, FIELD(topology, warmup_ps) },
	{ "time", FIELD(topology, virtual_time), .read = read_time_key },
	{ "cm", FIELD(topology, cm), .section = &cm_section },
	{ "defaults", .section = &defaults_section, .read = read_defaults },
	{ "generate", .section = &generate_section, .read = read_generate },
	{ "hosts", .section = &listed_host_section, .read = read_hosts },
	{ "switches", .section = &listed_switch_section, .read = read_switches },
	{ "links", .section = &link_section, .read = read_links },
	{ 0 },
};

/* These keys are read after builder_connect, because they store the nodes' final indexes. */
static const struct key script_keys[] = {
	{ "routes", .section = &route_section, .read = read_routes },
	{ "flows", .section = &flow_section, .read = read_flows },
	{ "faults", .section = &fault_section, .read = read_faults },
	{ "events", .section = &event_section, .read = read_events },
	{ 0 },
};

const struct section topology_section = { "a topology", "{hosts: [...], links: [...]}",
					  network_keys, script_keys };

static bool check_congestion_control(struct builder *builder)
{
	const struct topology *topology = builder->topology;

	for (uint32_t i = 0; i < topology->nic_count; i++) {
		const struct topology_node *nic = &topology->nodes[i];

		if (nic->settings.congestion_control != CONGESTION_NONE &&
		    !topology_nic_rate(topology, nic))
			return builder_fail(
				builder, builder->link_lines[nic->link],
				"host '%s' uses congestion control, so its link needs a rate",
				nic->name);
	}
	return true;
}

static bool connect_network(struct builder *builder, const struct overrides *overrides)
{
	if (!builder_connect(builder))
		return false;
	topology_override(builder->topology, overrides);
	return check_congestion_control(builder);
}

static bool check_slowdown(struct loader *loader, const struct value *root)
{
	const char *problem = topology_slowdown_problem(loader->topology);

	return !problem ||
	       refuse(loader, member_or_map(root, "slowdown"), "bad slowdown: %s", problem);
}

static bool read_root(struct builder *builder, const struct value *root,
		      const struct overrides *overrides)
{
	struct topology *topology = builder->topology;
	struct loader loader = { builder->path, builder->error, topology, builder };

	return check_section(&loader, &topology_section, root) &&
	       (topology->host_count || value_member(root, "hosts") ||
		value_member(root, "generate") ||
		refuse(&loader, root, "a topology needs 'hosts' or 'generate'")) &&
	       read_keys(&loader, network_keys, root, topology) &&
	       connect_network(builder, overrides) &&
	       read_keys(&loader, script_keys, root, topology) &&
	       (overrides->slowdown || check_slowdown(&loader, root));
}

/* Applies `settings`, which may be NULL, and then the overrides. It frees the document. */
static bool read_document(struct builder *builder, struct document *document,
			  const struct assignments *settings, const struct overrides *overrides)
{
	bool ok = document_assign(document, settings, builder->error) &&
		  document_assign(document, overrides->assignments, builder->error) &&
		  read_root(builder, document->root, overrides);

	document_free(document);
	return ok;
}

static bool read_yaml(struct builder *builder, const struct source *source,
		      const struct overrides *overrides)
{
	struct document document;

	return document_read(&document, source, builder->error) &&
	       read_document(builder, &document, NULL, overrides);
}

static bool read_imported(struct builder *builder, const struct source *source,
			  const struct overrides *overrides)
{
	struct import import = { .builder = builder };
	struct document document;
	bool ok = import_topology(&import, source->bytes, source->size);

	builder_mark_generated(builder);
	ok = ok && document_parse(&document, source->path, "{}", builder->error) &&
	     read_document(builder, &document, &import.settings, overrides) &&
	     (!import.flow_path ||
	      topology_add_flow_file(builder->topology, import.flow_path, builder->error));
	import_free(&import);
	return ok;
}

static struct topology *read_source(const struct source *source, const struct overrides *overrides,
				    struct topology_error *error)
{
	struct builder builder;

	builder_start(&builder, source->path, error);

	bool ok = is_foreign_topology(source->bytes, source->size)
			  ? read_imported(&builder, source, overrides)
			  : read_yaml(&builder, source, overrides);

	return builder_finish(&builder, ok);
}

struct topology *topology_load(const char *path, const struct overrides *overrides,
			       struct topology_error *error)
{
	struct source source;
	struct topology *topology =
		source_read(&source, path, error) ? read_source(&source, overrides, error) : NULL;

	free(source.bytes);
	return topology;
}

struct topology *topology_parse(const char *name, const char *text,
				const struct overrides *overrides, struct topology_error *error)
{
	struct source source = source_of_text(name, text);
	struct topology *topology = read_source(&source, overrides, error);

	free(source.bytes);
	return topology;
}
