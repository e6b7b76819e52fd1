/*
 * The keys of a topology file. Each kind of map is a section, with a table of its keys. They are
 * read in the table's order, whatever the file's, so a row may rely on the rows above it.
 */
#include <string.h>

#include "simulator/topology/builder.h"
#include "simulator/topology/document.h"
#include "simulator/topology/impairments.h"
#include "simulator/topology/suggest.h"

struct loader {
	struct builder builder;
	struct impairments default_link;
	struct topology_link link; /* the one being read */
};

typedef bool value_reader(struct loader *loader, const struct value *value);

struct key {
	const char *name;
	value_reader *read;
	bool required;
};

struct section {
	const char *title;
	const char *example;
	const struct key *keys; /* ends with a row of zeros */
	bool has_impairments;	/* it also takes impairment_keys */
};

static struct place place_of(const struct loader *loader, const struct value *value)
{
	return (struct place){ loader->builder.path, value->line };
}

#define fail(loader, value, ...)                                                                   \
	error_at((loader)->builder.error, place_of(loader, value), __VA_ARGS__)

/* A list or map that is left blank is an empty one, as when its lines are commented out. */
static bool expect(struct loader *loader, const struct value *value, enum value_kind kind,
		   const char *title, const char *example)
{
	static const char *const kinds[] = {
		[VALUE_NOTHING] = "blank",
		[VALUE_TEXT] = "a single value",
		[VALUE_LIST] = "a list",
		[VALUE_MAP] = "a map",
	};

	if (value->kind == kind || (value->kind == VALUE_NOTHING && kind != VALUE_TEXT))
		return true;
	fail(loader, value, "%s must be %s", title, kinds[kind]);
	if (example)
		error_append(loader->builder.error, " such as %s", example);
	if (value->kind == VALUE_TEXT)
		return error_append(loader->builder.error, ", not '%.64s'", value->text);
	return error_append(loader->builder.error, ", not %s", kinds[value->kind]);
}

/* The name of a section's key by its position, or NULL just past the last. */
static const char *key_name(const struct section *section, size_t index)
{
	for (const struct key *key = section->keys; key->name; key++, index--)
		if (!index)
			return key->name;
	return section->has_impairments ? impairment_keys[index].name : NULL;
}

static bool check_key(struct loader *loader, const struct section *section,
		      const struct value *member)
{
	struct topology_error *error = loader->builder.error;
	struct suggestion suggestion = { .typed = member->key };
	const char *name;

	for (size_t i = 0; (name = key_name(section, i)); i++)
		if (strcmp(name, member->key) == 0)
			return true;

	for (size_t i = 0; (name = key_name(section, i)); i++)
		suggest(&suggestion, name);
	fail(loader, member, "unknown key '%s' in %s", member->key, section->title);
	if (strchr(member->key, ':'))
		return error_append(error, "; put a space after the colon");
	for (size_t i = 0; (name = key_name(section, i)); i++)
		error_append(error, "%s %s", i ? "," : ", which takes:", name);
	if (suggestion.nearest)
		error_append(error, "; did you mean '%s'?", suggestion.nearest);
	return false;
}

/* Leaves the section's impairments to read_impairments. */
static bool read_section(struct loader *loader, const struct section *section,
			 const struct value *map)
{
	if (!expect(loader, map, VALUE_MAP, section->title, section->example))
		return false;
	for (const struct value *member = map->first; member; member = member->next)
		if (!check_key(loader, section, member))
			return false;
	for (const struct key *key = section->keys; key->name; key++) {
		const struct value *member = value_member(map, key->name);

		if (!member && key->required)
			return fail(loader, map, "%s needs '%s'", section->title, key->name);
		if (member && key->read && !key->read(loader, member))
			return false;
	}
	return true;
}

static bool read_impairments(struct loader *loader, const struct value *map,
			     struct impairments *impairments)
{
	for (const struct value *member = map->first; member; member = member->next) {
		const struct impairment_key *key = impairment_find(member->key);

		if (!key)
			continue;
		if (!expect(loader, member, VALUE_TEXT, key->name, NULL) ||
		    !impairment_set(key, impairments, member->text, place_of(loader, member),
				    loader->builder.error))
			return false;
	}
	return true;
}

/* Reads a map that holds nothing but impairments. */
static bool read_direction(struct loader *loader, const char *title, const struct value *map,
			   struct impairments *impairments)
{
	static const struct key no_keys[] = { { 0 } };
	const struct section section = { title, "{loss: 1%}", no_keys, .has_impairments = true };

	return read_section(loader, &section, map) && read_impairments(loader, map, impairments);
}

static bool read_node_name(struct loader *loader, const struct value *name, uint32_t *index)
{
	return expect(loader, name, VALUE_TEXT, "an endpoint", "h1") &&
	       builder_find_node(&loader->builder, name->text, name->line, index);
}

static bool read_endpoints(struct loader *loader, const struct value *list)
{
	const struct value *first = list->first;

	if (!expect(loader, list, VALUE_LIST, "'endpoints'", "[h1, s1]"))
		return false;
	if (!first || !first->next || first->next->next)
		return fail(loader, list, "'endpoints' must name exactly two nodes");
	return read_node_name(loader, first, &loader->link.ends[0]) &&
	       read_node_name(loader, first->next, &loader->link.ends[1]);
}

static bool read_from(struct loader *loader, const struct value *map)
{
	const struct topology_node *nodes = loader->builder.topology->nodes;
	struct topology_link *link = &loader->link;
	bool seen[2] = { false, false };

	if (!expect(loader, map, VALUE_MAP, "'from'", "{h1: {loss: 1%}}"))
		return false;
	for (const struct value *sender = map->first; sender; sender = sender->next) {
		const char *names[] = { nodes[link->ends[0]].name, nodes[link->ends[1]].name };
		size_t side = strcasecmp(sender->key, names[0]) != 0;

		if (strcasecmp(sender->key, names[side]) != 0)
			return fail(loader, sender,
				    "'from' takes this link's endpoints, '%s' and '%s', not '%s'",
				    names[0], names[1], sender->key);
		if (seen[side])
			return fail(loader, sender, "'from' names '%s' twice", names[side]);
		seen[side] = true;
		if (!read_direction(loader, "one direction of a link", sender, &link->from[side]))
			return false;
	}
	return true;
}

/* A direction's own keys win over the link's, and the link's over the defaults. */
static bool read_link(struct loader *loader, const struct value *map)
{
	static const struct key keys[] = {
		{ "endpoints", read_endpoints, .required = true },
		{ "from", read_from, .required = false },
		{ 0 },
	};
	static const struct section section = { "a link", "{endpoints: [h1, s1]}", keys,
						.has_impairments = true };
	struct impairments both = loader->default_link;

	if (map->kind == VALUE_MAP && !read_impairments(loader, map, &both))
		return false;
	loader->link = (struct topology_link){ .from = { both, both } };
	return read_section(loader, &section, map) &&
	       builder_add_link(&loader->builder, &loader->link, map->line);
}

static bool read_host(struct loader *loader, const struct value *name)
{
	return expect(loader, name, VALUE_TEXT, "a host's name", "h1") &&
	       builder_add_host(&loader->builder, name->text, name->line);
}

static bool read_switch(struct loader *loader, const struct value *name)
{
	return expect(loader, name, VALUE_TEXT, "a switch's name", "s1") &&
	       builder_add_switch(&loader->builder, name->text, name->line);
}

static bool read_each(struct loader *loader, const struct value *list, value_reader *read_item)
{
	for (const struct value *item = list->first; item; item = item->next)
		if (!read_item(loader, item))
			return false;
	return true;
}

static bool read_hosts(struct loader *loader, const struct value *list)
{
	return expect(loader, list, VALUE_LIST, "'hosts'", "[h1, h2]") &&
	       read_each(loader, list, read_host) &&
	       (list->first || fail(loader, list, "a topology needs at least one host"));
}

static bool read_switches(struct loader *loader, const struct value *list)
{
	return expect(loader, list, VALUE_LIST, "'switches'", "[s1]") &&
	       read_each(loader, list, read_switch);
}

static bool read_links(struct loader *loader, const struct value *list)
{
	return expect(loader, list, VALUE_LIST, "'links'", "[{endpoints: [h1, h2]}]") &&
	       read_each(loader, list, read_link);
}

static bool read_default_link(struct loader *loader, const struct value *map)
{
	return read_direction(loader, "'defaults.link'", map, &loader->default_link);
}

static bool read_defaults(struct loader *loader, const struct value *map)
{
	static const struct key keys[] = {
		{ "link", read_default_link, .required = false },
		{ 0 },
	};
	static const struct section section = { "'defaults'", "{link: {rate: 10Gbps}}", keys,
						.has_impairments = false };

	return read_section(loader, &section, map);
}

static bool read_seed(struct loader *loader, const struct value *value)
{
	if (!expect(loader, value, VALUE_TEXT, "'seed'", "7"))
		return false;

	const char *problem = parse_count(value->text, &loader->builder.topology->seed);

	return !problem || fail(loader, value, "bad seed '%s': %s", value->text, problem);
}

struct topology *topology_load(const char *path, struct topology_error *error)
{
	static const struct key keys[] = {
		{ "seed", read_seed, .required = false },
		{ "defaults", read_defaults, .required = false },
		{ "hosts", read_hosts, .required = true },
		{ "switches", read_switches, .required = false },
		{ "links", read_links, .required = false },
		{ 0 },
	};
	static const struct section file = { "a topology", "{hosts: [...], links: [...]}", keys,
					     .has_impairments = false };
	struct loader loader = { 0 };
	struct document document;

	if (!document_read(&document, path, error))
		return NULL;

	bool ok = builder_start(&loader.builder, path, error) &&
		  read_section(&loader, &file, document.root);

	document_free(&document);
	return builder_finish(&loader.builder, ok);
}
