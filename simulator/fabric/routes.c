/*
 * Shortest paths by hop count, over the links that are up. Among equal ones, a hash of the frame's
 * five-tuple and the switch chooses. All NICs on one switch share a table.
 */
#include "simulator/fabric/internal.h"
#include "simulator/must.h"

/* Switch s may use ports[first[s]] up to, but not including, ports[first[s + 1]]. */
struct routes {
	uint32_t *ports;
	uint32_t first[];
};

static uint32_t switch_number(const struct fabric *fabric, const struct node *node)
{
	return node_index(fabric, node) - fabric->topology->nic_count;
}

static uint32_t switch_count(const struct fabric *fabric)
{
	return fabric->topology->node_count - fabric->topology->nic_count;
}

static bool leads_to_switch(const struct port *port)
{
	return !port->down && !port->far->node->is_nic;
}

/* A breadth-first search. The target is at distance 1, and 0 is out of reach. */
static uint32_t *distances_to(const struct fabric *fabric, const struct node *target)
{
	uint32_t *distances = must_calloc(switch_count(fabric), sizeof(*distances));
	const struct node **frontier = must_calloc(switch_count(fabric), sizeof(struct node *));
	size_t reached = 0;

	frontier[reached++] = target;
	distances[switch_number(fabric, target)] = 1;
	for (size_t i = 0; i < reached; i++) {
		for (uint32_t p = 0; p < frontier[i]->port_count; p++) {
			const struct port *port = frontier[i]->ports[p];

			if (!leads_to_switch(port) ||
			    distances[switch_number(fabric, port->far->node)])
				continue;
			distances[switch_number(fabric, port->far->node)] =
				distances[switch_number(fabric, frontier[i])] + 1;
			frontier[reached++] = port->far->node;
		}
	}
	free(frontier);
	return distances;
}

static struct routes *find_routes(const struct fabric *fabric, const struct node *target)
{
	uint32_t count = switch_count(fabric);
	uint32_t *distances = distances_to(fabric, target);
	struct routes *routes = must_calloc(1, sizeof(*routes) + (count + 1) * sizeof(uint32_t));
	uint32_t used = 0;

	/* A link leads closer in one direction at most. */
	routes->ports = must_calloc(fabric->topology->link_count, sizeof(uint32_t));
	for (uint32_t s = 0; s < count; s++) {
		const struct node *node = &fabric->nodes[fabric->topology->nic_count + s];

		for (uint32_t p = 0; p < node->port_count; p++) {
			const struct port *port = node->ports[p];

			if (leads_to_switch(port) &&
			    distances[switch_number(fabric, port->far->node)] + 1 == distances[s])
				routes->ports[used++] = (uint32_t)(port - fabric->ports);
		}
		routes->first[s + 1] = used;
	}
	free(distances);
	return routes;
}

struct port *route_to(struct fabric *fabric, const struct node *from, uint32_t nic, uint32_t hash)
{
	struct port *last = fabric->nodes[nic].ports[0]->far;
	struct node *target = last->node;

	if (from->static_routes.count) {
		struct port *port = map_get(&from->static_routes, fabric->nodes[nic].model->host);

		if (port && !port->down)
			return port;
	}
	if (target == from || target->is_nic)
		return target == from ? last : NULL;
	if (!target->routes)
		target->routes = find_routes(fabric, target);

	const uint32_t *first = &target->routes->first[switch_number(fabric, from)];
	uint64_t choice = (hash * from->salt >> 32) * (first[1] - first[0]) >> 32;

	return first[0] == first[1] ? NULL
				    : &fabric->ports[target->routes->ports[first[0] + choice]];
}

void routes_forget(struct fabric *fabric)
{
	for (uint32_t i = fabric->topology->nic_count; i < fabric->topology->node_count; i++) {
		struct node *node = &fabric->nodes[i];

		if (node->routes)
			free(node->routes->ports);
		free(node->routes);
		node->routes = NULL;
	}
}

bool fabric_connects(struct fabric *fabric, uint32_t source, uint32_t destination)
{
	const struct node *far = fabric->nodes[source].ports[0]->far->node;

	return far->is_nic ? node_index(fabric, far) == destination
			   : route_to(fabric, far, destination, 0) != NULL;
}
