/* Answers questions about the path between two NICs, by following the routes with no frame. */
#include "simulator/base/array.h"
#include "simulator/fabric/switch/switch.h"

bool fabric_connects(struct fabric *fabric, uint32_t source, uint32_t destination)
{
	const struct port *first = fabric->nodes[source].ports[0];
	const struct node *far = first->far->node;

	if (first->down || fabric->last_hops[destination]->down)
		return false;
	return far->is_nic ? node_index(fabric, far) == destination
			   : route_to(fabric, far, destination, 0) != NULL;
}

/* A link that lost TCP too from the start would keep programs from ever sending a frame. */
static bool spares(const struct port *port, const struct route_query *query)
{
	return (query->acks && port->impairments.spare_acks) ||
	       (query->stream && port_as_declared(port)->loss >= 1);
}

static bool port_blocks(const struct port *port, const struct route_query *query,
			uint64_t paused_ps)
{
	return port->down || port->node->down || port->flushing & PRIORITY_BIT(query->priority) ||
	       port_stopped_ps(port, query->priority) >= paused_ps ||
	       (port->impairments.loss >= 1 && !spares(port, query));
}

/* The ports that a query's frames may reach, of which the first `done` have been followed. */
struct search {
	const struct port **ports;
	uint32_t count;
	uint32_t done;
	struct map seen;
};

static void reach(struct search *search, struct port *port)
{
	if (!port || map_get(&search->seen, (uintptr_t)port))
		return;
	must(map_put(&search->seen, (uintptr_t)port, port));
	APPEND(search->ports, search->count, port);
}

static void reach_next(struct search *search, struct fabric *fabric, const struct node *from,
		       const struct route_query *query)
{
	struct ways ways = balanced_ways(fabric, from, query->destination);

	for (uint32_t i = 0; i < ways.count; i++)
		reach(search, ways.ports[i]);
	reach(search, route_to(fabric, from, query->destination, query->route_hash));
}

bool fabric_blocks(struct fabric *fabric, const struct route_query *query, uint64_t paused_ps)
{
	struct search search = { 0 };
	bool arrives = false;

	if (stays_in_nic(fabric, query->source, query->destination))
		return fabric->nodes[query->source].down;
	if (query->destination != NO_NIC &&
	    is_partitioned(fabric, query->source, query->destination))
		return true;
	reach(&search, fabric->nodes[query->source].ports[0]);
	while (!arrives && search.done < search.count) {
		const struct port *port = search.ports[search.done++];
		const struct node *far = port->far->node;

		if (port_blocks(port, query, paused_ps))
			continue;
		if (query->source == query->destination)
			arrives = true;
		else if (far->is_nic)
			arrives = !far->down && node_index(fabric, far) == query->destination;
		else
			reach_next(&search, fabric, far, query);
	}
	free(search.ports);
	map_free(&search.seen);
	return !arrives;
}

const struct port *fabric_next_hop(struct fabric *fabric, const struct route_query *query,
				   const struct port *port)
{
	const struct node *far = port->far->node;

	return far->is_nic ? NULL : route_to(fabric, far, query->destination, query->route_hash);
}

static uint64_t crossing_ps(const struct port *port, uint32_t frame_bytes)
{
	const struct impairments *link = &port->impairments;

	return link->delay_ps + link->jitter_ps +
	       time_for_bytes(frame_bytes + LINE_OVERHEAD_BYTES, link->rate_bps);
}

struct path_measure fabric_path(struct fabric *fabric, uint32_t source, uint32_t destination,
				uint32_t route_hash, uint32_t frame_bytes)
{
	const struct port *port = fabric->nodes[source].ports[0];
	struct path_measure path = { 0 };
	double parallel = 1; /* how many routes like this one the switches so far can choose */

	for (uint32_t hops = 0; port && hops <= MAX_HOPS; hops++) {
		const struct node *far = port->far->node;
		double rate_bps = (double)port->impairments.rate_bps * (far->is_nic ? 1 : parallel);

		path.round_trip_ps +=
			crossing_ps(port, frame_bytes) + crossing_ps(port->far, frame_bytes);
		if (rate_bps > 0 && (path.slowest_bps == 0 || rate_bps < path.slowest_bps))
			path.slowest_bps = rate_bps;
		if (far->is_nic || source == destination)
			break;
		parallel *= MAX(balanced_ways(fabric, far, destination).count, 1);
		port = route_to(fabric, far, destination, route_hash);
	}
	path.reorders = parallel > 1;
	return path;
}

void fabric_count_direct(struct fabric *fabric, uint32_t source, uint32_t destination,
			 uint64_t frames, uint64_t bytes)
{
	struct port *port = fabric->nodes[source].ports[0];

	if (stays_in_nic(fabric, source, destination))
		return;
	for (uint32_t hops = 0; port && hops <= MAX_HOPS; hops++) {
		port->counters.frames += frames;
		port->counters.bytes += bytes;
		if (port->far->node->is_nic || source == destination)
			return;
		port = route_to(fabric, port->far->node, destination, 0);
	}
}
