/*
 * Who can reach whom. Links join NICs and switches into islands, found with a union-find forest.
 * A host does not forward, so it may be on several, and must share one with every other host.
 */
#include "simulator/must.h"
#include "simulator/topology/builder.h"

#define NO_HOST UINT32_MAX

static uint32_t root_of(struct topology_node *nodes, uint32_t index)
{
	while (nodes[index].island != index) {
		nodes[index].island = nodes[nodes[index].island].island;
		index = nodes[index].island;
	}
	return index;
}

static void find_islands(struct topology *topology)
{
	struct topology_node *nodes = topology->nodes;

	for (uint32_t i = 0; i < topology->node_count; i++)
		nodes[i].island = i;
	for (uint32_t i = 0; i < topology->link_count; i++) {
		uint32_t root = root_of(nodes, topology->links[i].ends[1]);

		nodes[root_of(nodes, topology->links[i].ends[0])].island = root;
	}
	for (uint32_t i = 0; i < topology->node_count; i++)
		nodes[i].island = root_of(nodes, i);
}

static void chain_ports(struct topology *topology)
{
	for (uint32_t i = 0; i < topology->node_count; i++)
		topology->nodes[i].first_port = NO_PORT;
	for (uint32_t port = 2 * topology->link_count; port--;) {
		struct topology_link *link = &topology->links[port / 2];
		struct topology_node *node = &topology->nodes[link->ends[port % 2]];

		link->next_port[port % 2] = node->first_port;
		node->first_port = port;
	}
}

struct island {
	uint32_t *hosts; /* in order, each once */
	uint32_t host_count;
};

static struct island *list_hosts(const struct topology *topology)
{
	struct island *islands = must_calloc(topology->node_count, sizeof(*islands));

	for (uint32_t host = 0; host < topology->host_count; host++) {
		for_each_nic(nic, topology, host) {
			struct island *island = &islands[nic->island];

			if (!island->host_count || island->hosts[island->host_count - 1] != host)
				APPEND(island->hosts, island->host_count, host);
		}
	}
	return islands;
}

/* Hosts on the same islands reach the same hosts, so only the first of them needs checking. */
static bool is_first_of_its_kind(struct topology *topology, uint32_t host, struct map *kinds)
{
	uint64_t kind = 0;

	for_each_nic(nic, topology, host)
		kind += hash_mix(0, nic->island);
	if (map_get(kinds, kind))
		return false;
	must(map_put(kinds, kind, &topology->nodes[host]));
	return true;
}

/* `marks` is scratch space that starts as zeros, with an item for each host. */
static uint32_t find_unreached(const struct topology *topology, const struct island *islands,
			       uint32_t host, uint32_t *marks)
{
	for_each_nic(nic, topology, host)
		if (islands[nic->island].host_count == topology->host_count)
			return NO_HOST;
	for_each_nic(nic, topology, host)
		for (uint32_t i = 0; i < islands[nic->island].host_count; i++)
			marks[islands[nic->island].hosts[i]] = host + 1;
	for (uint32_t other = host + 1; other < topology->host_count; other++)
		if (marks[other] != host + 1)
			return other;
	return NO_HOST;
}

bool check_paths(struct builder *builder)
{
	struct topology *topology = builder->topology;
	bool ok = true;

	chain_ports(topology);
	find_islands(topology);

	struct island *islands = list_hosts(topology);
	uint32_t *marks = must_calloc(topology->host_count, sizeof(*marks));
	struct map kinds = { 0 };

	for (uint32_t host = 0; ok && host < topology->host_count; host++) {
		if (!is_first_of_its_kind(topology, host, &kinds))
			continue;

		uint32_t other = find_unreached(topology, islands, host, marks);

		if (other != NO_HOST)
			ok = builder_fail(builder, builder->link_lines[topology->nodes[other].link],
					  "no path joins hosts '%s' and '%s'%s",
					  topology->nodes[host].name, topology->nodes[other].name,
					  topology->nic_count > topology->host_count
						  ? "; a host does not forward frames"
						  : "");
	}
	for (uint32_t i = 0; i < topology->node_count; i++)
		free(islands[i].hosts);
	free(islands);
	free(marks);
	map_free(&kinds);
	return ok;
}
