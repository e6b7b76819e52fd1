/*
 * Names, addresses and connectivity. Names are kept in a balanced tree, and reachability in a
 * union-find forest that grows with each link, so no step looks at every node.
 */
#include "simulator/topology/builder.h"

#include <arpa/inet.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "simulator/topology/suggest.h"

#define MAX_NODES	(TOPOLOGY_MAX_HOSTS + TOPOLOGY_MAX_SWITCHES)
#define IPV4_BASE	0x7f2f0000u /* 127.47.0.0 */
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

struct builder_node {
	uint32_t line;
	uint32_t parent; /* in the forest */
	bool has_link;
	uint32_t link_line;
};

#define fail(builder, line, ...)                                                                   \
	error_at((builder)->error, (struct place){ (builder)->path, (line) }, __VA_ARGS__)

bool builder_start(struct builder *builder, const char *path, struct topology_error *error)
{
	*builder = (struct builder){ .path = path, .error = error };
	builder->topology = calloc(1, sizeof(*builder->topology));
	builder->nodes = calloc(MAX_NODES, sizeof(*builder->nodes));
	if (!builder->topology || !builder->nodes)
		return error_no_memory(error);
	builder->topology->seed = 1;
	/* The tree points into this array, so it never moves. Its unused pages cost nothing. */
	builder->topology->nodes = calloc(MAX_NODES, sizeof(struct topology_node));
	return builder->topology->nodes || error_no_memory(error);
}

static int compare_names(const void *a, const void *b)
{
	return strcasecmp(((const struct topology_node *)a)->name,
			  ((const struct topology_node *)b)->name);
}

const struct topology_node *topology_find_node(const struct topology *topology, const char *name)
{
	struct topology_node wanted = { .name = (char *)name };
	struct topology_node **found = tfind(&wanted, &topology->nodes_by_name, compare_names);

	return found ? *found : NULL;
}

/* A name is resolved like a DNS label, names a folder, and is an argument on command lines. */
static const char *name_problem(const char *name)
{
	size_t length = strlen(name);
	struct in_addr ipv4;
	struct in6_addr ipv6;

	if (!length || length > TOPOLOGY_MAX_NAME_LENGTH)
		return "a name has 1 to 63 characters";
	if (inet_aton(name, &ipv4) || inet_pton(AF_INET6, name, &ipv6) == 1)
		return "programs would read it as an IP address; use a name such as h1";
	if (strspn(name, NAME_CHARACTERS) != length)
		return "a name has only ASCII letters, digits, '-' and '_'";
	if (name[0] == '-' || name[length - 1] == '-')
		return "a name cannot start or end with '-'";
	if (strcasecmp(name, "localhost") == 0)
		return "on every host, that name already means the host itself";
	return NULL;
}

static bool add_node(struct builder *builder, const char *name, uint32_t line)
{
	struct topology *topology = builder->topology;
	const char *problem = name_problem(name);
	const struct topology_node *twin = topology_find_node(topology, name);

	if (problem)
		return fail(builder, line, "bad name '%s': %s", name, problem);
	if (twin) {
		uint32_t twin_line = builder->nodes[twin - topology->nodes].line;

		if (strcmp(twin->name, name) == 0)
			return fail(builder, line, "duplicate name '%s', first on line %u", name,
				    twin_line);
		return fail(builder, line, "'%s' differs only in letter case from '%s' on line %u",
			    name, twin->name, twin_line);
	}

	uint32_t index = topology->node_count++;
	struct topology_node *node = &topology->nodes[index];

	builder->nodes[index] = (struct builder_node){ .line = line, .parent = index };
	node->name = strdup(name);
	return (node->name && tsearch(node, &topology->nodes_by_name, compare_names)) ||
	       error_no_memory(builder->error);
}

static void assign_addresses(struct topology_node *host, uint32_t number)
{
	uint8_t *mac = host->mac;

	host->ipv4.s_addr = htonl(IPV4_BASE + number);

	/* fd72:6f63:6566::/48 is unique-local, and spells "rocef". */
	host->ipv6 = (struct in6_addr){ .s6_addr = { 0xfd, 'r', 'o', 'c', 'e', 'f' } };
	host->ipv6.s6_addr32[3] = htonl(number);

	mac[0] = 0x02; /* locally administered, unicast */
	memcpy(&mac[2], &host->ipv4, sizeof(host->ipv4));

	const uint8_t eui64[] = {
		mac[0] ^ 0x02, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]
	};

	for (size_t i = 0; i < sizeof(eui64); i++)
		host->guid = host->guid << 8 | eui64[i];
}

bool builder_add_host(struct builder *builder, const char *name, uint32_t line)
{
	struct topology *topology = builder->topology;

	if (topology->host_count == TOPOLOGY_MAX_HOSTS)
		return fail(builder, line, "past the limit of %u hosts", TOPOLOGY_MAX_HOSTS);
	if (!add_node(builder, name, line))
		return false;
	topology->host_count++;
	assign_addresses(&topology->nodes[topology->host_count - 1], topology->host_count);
	return true;
}

bool builder_add_switch(struct builder *builder, const char *name, uint32_t line)
{
	if (builder->topology->node_count - builder->topology->host_count == TOPOLOGY_MAX_SWITCHES)
		return fail(builder, line, "past the limit of %u switches", TOPOLOGY_MAX_SWITCHES);
	return add_node(builder, name, line);
}

bool builder_find_node(struct builder *builder, const char *name, uint32_t line, uint32_t *index)
{
	const struct topology *topology = builder->topology;
	const struct topology_node *node = topology_find_node(topology, name);
	struct suggestion suggestion = { .typed = name };

	if (node) {
		*index = (uint32_t)(node - topology->nodes);
		return true;
	}
	for (uint32_t i = 0; i < topology->node_count; i++)
		suggest(&suggestion, topology->nodes[i].name);
	fail(builder, line, "unknown node '%s': it is not in 'hosts' or 'switches'", name);
	if (suggestion.nearest)
		error_append(builder->error, "; did you mean '%s'?", suggestion.nearest);
	return false;
}

/* Two nodes have the same root if a path joins them. */
static uint32_t root_of(struct builder_node *nodes, uint32_t index)
{
	while (nodes[index].parent != index) {
		nodes[index].parent = nodes[nodes[index].parent].parent;
		index = nodes[index].parent;
	}
	return index;
}

static bool make_room_for_link(struct builder *builder)
{
	struct topology *topology = builder->topology;

	if (topology->link_count < builder->link_capacity)
		return true;

	uint32_t capacity = 2 * builder->link_capacity + 1;
	struct topology_link *links = reallocarray(topology->links, capacity, sizeof(*links));

	if (!links)
		return error_no_memory(builder->error);
	topology->links = links;
	builder->link_capacity = capacity;
	return true;
}

bool builder_add_link(struct builder *builder, const struct topology_link *link, uint32_t line)
{
	struct topology *topology = builder->topology;
	struct builder_node *nodes = builder->nodes;

	if (topology->link_count == TOPOLOGY_MAX_LINKS)
		return fail(builder, line, "past the limit of %u links", TOPOLOGY_MAX_LINKS);
	if (link->ends[0] == link->ends[1])
		return fail(builder, line, "this link joins '%s' to itself",
			    topology->nodes[link->ends[0]].name);
	for (size_t side = 0; side < 2; side++) {
		uint32_t end = link->ends[side];

		if (end < topology->host_count && nodes[end].has_link)
			return fail(
				builder, line,
				"host '%s' already has a link, on line %u; a host has one port, "
				"so join more nodes with a switch",
				topology->nodes[end].name, nodes[end].link_line);
		nodes[end].has_link = true;
		nodes[end].link_line = line;
	}
	if (!make_room_for_link(builder))
		return false;
	topology->links[topology->link_count++] = *link;

	uint32_t root = root_of(nodes, link->ends[1]);

	nodes[root_of(nodes, link->ends[0])].parent = root;
	return true;
}

static bool check_hosts_are_joined(struct builder *builder)
{
	const struct topology *topology = builder->topology;
	struct builder_node *nodes = builder->nodes;

	for (uint32_t i = 0; i < topology->host_count; i++)
		if (!nodes[i].has_link)
			return fail(builder, nodes[i].line, "host '%s' has no link",
				    topology->nodes[i].name);
	for (uint32_t i = 1; i < topology->host_count; i++)
		if (root_of(nodes, i) != root_of(nodes, 0))
			return fail(builder, nodes[i].link_line,
				    "no path joins hosts '%s' and '%s'", topology->nodes[0].name,
				    topology->nodes[i].name);
	return true;
}

struct topology *builder_finish(struct builder *builder, bool ok)
{
	ok = ok && check_hosts_are_joined(builder);
	free(builder->nodes);
	if (ok)
		return builder->topology;
	topology_free(builder->topology);
	return NULL;
}
