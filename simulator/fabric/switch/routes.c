/*
 * Shortest paths by hop count, over the links that are up. Among equal ones, a hash of the frame's
 * five-tuple and the switch chooses, or else balance.c does. All NICs on one switch share a table.
 */
#include <string.h>

#include "simulator/base/must.h"
#include "simulator/base/prefetch.h"
#include "simulator/fabric/switch/switch.h"

/*
 * A slice of a switch's `choices`: equally good ports. Routes share slices, to stay in the cache.
 */
struct next_hops {
	uint32_t first;
	uint32_t count;
};

#define NO_SWITCH UINT16_MAX
_Static_assert(TOPOLOGY_MAX_SWITCHES < NO_SWITCH, "a switch's number must fit in 16 bits");

static uint32_t switch_count(const struct fabric *fabric)
{
	return fabric->topology->node_count - fabric->topology->nic_count;
}

static struct node *switch_at(const struct fabric *fabric, uint32_t number)
{
	return &fabric->nodes[fabric->topology->nic_count + number];
}

/* Every search reads all of these, so they are kept apart from the ports, which are large. */
static void find_neighbours(struct node *node)
{
	node->neighbours = must_calloc(node->port_count, sizeof(*node->neighbours));
	for (uint32_t p = 0; p < node->port_count; p++) {
		const struct port *port = node->ports[p];

		node->neighbours[p] =
			port->down || port->far->of_nic ? NO_SWITCH : port->far->node->number;
	}
}

/* Returns each switch's distance, for the caller to free. The target has 1; 0 is unreachable. */
static uint32_t *distances_to(const struct fabric *fabric, uint32_t target)
{
	uint32_t *distances = must_calloc(switch_count(fabric), sizeof(*distances));
	uint32_t *frontier = must_calloc(switch_count(fabric), sizeof(*frontier));
	size_t reached = 0;

	frontier[reached++] = target;
	distances[target] = 1;
	for (size_t i = 0; i < reached; i++) {
		struct node *node = switch_at(fabric, frontier[i]);

		if (!node->neighbours)
			find_neighbours(node);
		for (uint32_t p = 0; p < node->port_count; p++) {
			uint32_t next = node->neighbours[p];

			if (next == NO_SWITCH || distances[next])
				continue;
			distances[next] = distances[frontier[i]] + 1;
			frontier[reached++] = next;
		}
	}
	free(frontier);
	return distances;
}

/* Returns where these ports are among the switch's choices, after adding them if need be. */
static struct next_hops share(struct node *node, struct port **ports, uint32_t count)
{
	size_t bytes = count * sizeof(struct port *);
	uint32_t first = node->choice_count;

	if (!count)
		return (struct next_hops){ 0 };
	for (uint32_t i = 0; i + count <= node->choice_count; i++)
		if (node->choices[i] == ports[0] && memcmp(&node->choices[i], ports, bytes) == 0)
			return (struct next_hops){ i, count };
	node->choice_count += count;
	node->choices = reallocarray(node->choices, node->choice_count, sizeof(struct port *));
	must(node->choices != NULL);
	memcpy(&node->choices[first], ports, bytes);
	return (struct next_hops){ first, count };
}

OUT_OF_LINE static void find_routes(struct fabric *fabric, uint32_t edge)
{
	uint32_t *distances = distances_to(fabric, edge);
	struct port **closer =
		must_alloc_aligned(fabric->topology->link_count * sizeof(struct port *));

	fabric->routes[edge] = must_calloc(switch_count(fabric), sizeof(struct next_hops));
	for (uint32_t s = 0; s < switch_count(fabric); s++) {
		struct node *node = switch_at(fabric, s);
		uint32_t count = 0;

		for (uint32_t p = 0; distances[s] && p < node->port_count; p++)
			if (node->neighbours[p] != NO_SWITCH &&
			    distances[node->neighbours[p]] + 1 == distances[s])
				closer[count++] = node->ports[p];
		fabric->routes[edge][s] = share(node, closer, count);
	}
	free(closer);
	free(distances);
}

static struct ways shortest_ways(struct fabric *fabric, const struct node *from, uint32_t nic)
{
	uint32_t edge = fabric->edges[nic];

	if (edge == from->number)
		return (struct ways){ &fabric->last_hops[nic], 1 };
	if (edge == NO_SWITCH)
		return (struct ways){ 0 };
	if (!fabric->routes[edge])
		find_routes(fabric, edge);

	struct next_hops hops = fabric->routes[edge][from->number];

	return (struct ways){ hops.count ? &from->choices[hops.first] : NULL, hops.count };
}

static struct port *static_route(const struct fabric *fabric, const struct node *from, uint32_t nic)
{
	struct port *port = map_get(&from->static_routes, fabric->nodes[nic].model->host);

	return port && !port->down ? port : NULL;
}

static struct port *hashed_route(struct fabric *fabric, const struct node *from, uint32_t nic,
				 uint32_t hash)
{
	struct ways ways = shortest_ways(fabric, from, nic);

	return ways.count ? ways.ports[way_by_hash(from, ways, hash)] : NULL;
}

struct port *route_to(struct fabric *fabric, const struct node *from, uint32_t nic, uint32_t hash)
{
	struct port *port = static_route(fabric, from, nic);

	return port ? port : hashed_route(fabric, from, nic, hash);
}

struct ways balanced_ways(struct fabric *fabric, const struct node *from, uint32_t nic)
{
	if (from->model->switching.balance == BALANCE_ECMP || static_route(fabric, from, nic))
		return (struct ways){ 0 };
	return shortest_ways(fabric, from, nic);
}

/* Only a transport's frames are balanced. CM messages and a guest's TCP keep to one path. */
OUT_OF_LINE static struct port *chosen_route(struct fabric *fabric, struct node *from,
					     const struct frame *frame)
{
	struct ways ways = balanced_ways(fabric, from, frame->destination);

	if (!ways.count || !is_transport_kind(frame->kind))
		return route_to(fabric, from, frame->destination, frame->route_hash);
	return ways.ports[ways.count > 1 ? balance_choose(from, ways, frame) : 0];
}

struct port *route_frame(struct fabric *fabric, struct node *from, const struct frame *frame)
{
	return from->only_hashes ? hashed_route(fabric, from, frame->destination, frame->route_hash)
				 : chosen_route(fabric, from, frame);
}

/* The switch itself is not in the cache yet, so its number comes from its address. */
void route_prefetch(const struct fabric *fabric, const struct node *from, uint32_t nic)
{
	uint32_t edge = fabric->edges[nic];

	if (edge != NO_SWITCH && fabric->routes[edge])
		prefetch(&fabric->routes[edge][from - switch_at(fabric, 0)]);
}

struct port *const *route_guess(struct fabric *fabric, const struct node *from,
				const struct frame *frame)
{
	struct ways ways = shortest_ways(fabric, from, frame->destination);

	return ways.count ? &ways.ports[way_by_hash(from, ways, frame->route_hash)] : NULL;
}

void routes_init(struct fabric *fabric)
{
	uint32_t nic_count = fabric->topology->nic_count;

	fabric->routes = must_calloc(switch_count(fabric), sizeof(struct next_hops *));
	fabric->edges = must_calloc(nic_count, sizeof(*fabric->edges));
	fabric->last_hops = must_calloc(nic_count, sizeof(struct port *));
	for (uint32_t s = 0; s < switch_count(fabric); s++) {
		struct node *node = switch_at(fabric, s);

		node->number = s;
		node->only_hashes = !node->static_routes.count &&
				    node->model->switching.balance == BALANCE_ECMP;
	}
	for (uint32_t i = 0; i < nic_count; i++) {
		struct port *last = fabric->nodes[i].ports[0]->far;

		fabric->last_hops[i] = last;
		fabric->edges[i] = last->of_nic ? NO_SWITCH : (uint16_t)last->node->number;
	}
}

void routes_forget(struct fabric *fabric)
{
	for (uint32_t s = 0; s < switch_count(fabric); s++) {
		struct node *node = switch_at(fabric, s);

		free(node->neighbours);
		node->neighbours = NULL;
		free(node->choices);
		node->choices = NULL;
		node->choice_count = 0;
		balance_forget(node);
		free(fabric->routes[s]);
		fabric->routes[s] = NULL;
	}
}

void routes_free(struct fabric *fabric)
{
	routes_forget(fabric);
	free(fabric->routes);
	free(fabric->edges);
	free(fabric->last_hops);
}
