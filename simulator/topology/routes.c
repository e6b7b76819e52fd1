/*
 * The `routes` of a file. A switch with no route for a host takes the shortest paths, which may
 * lead straight back to one that has; so each route is followed to see that it can arrive.
 */
#include <string.h>

#include "simulator/must.h"
#include "simulator/topology/format.h"
#include "simulator/topology/host_list.h"
#include "simulator/topology/references.h"

#define MAX_ROUTES 100000u
#define NONE	   UINT32_MAX

struct stated_route {
	struct static_route route;
	uint32_t line;
};

struct neighbour {
	uint32_t node;
	uint32_t link;
};

struct router {
	struct loader *loader;
	struct topology *topology;
	struct stated_route *stated;
	uint32_t stated_count;

	/* The switches next to each node, packed close because they are searched for each host. */
	struct neighbour *neighbours;
	uint32_t *starts; /* of each node's among them, and then their count */

	/* For each node. */
	uint32_t *route; /* its link to the host in hand, or NONE */
	uint32_t *hops;	 /* to the NIC in hand, by the shortest path */
	uint32_t *routed_hops;
	uint32_t *queue;
};

static uint32_t *fill_with_none(uint32_t *array, size_t count)
{
	return memset(array, 0xff, count * sizeof(*array));
}

static void list_neighbours(struct router *router)
{
	const struct topology *topology = router->topology;
	uint32_t count = 0;

	router->neighbours = must_calloc(topology->link_count, 2 * sizeof(struct neighbour));
	router->starts = must_calloc(topology->node_count + 1, sizeof(uint32_t));
	for (uint32_t node = 0; node < topology->node_count; node++) {
		for_each_port(port, topology, node)
			if (topology_peer(topology, port) >= topology->nic_count)
				router->neighbours[count++] =
					(struct neighbour){ topology_peer(topology, port),
							    port / 2 };
		router->starts[node + 1] = count;
	}
}

/* Searches back from `nic`. With `shortest`, only along the links that each switch would take. */
static void count_hops(const struct router *router, uint32_t nic, const uint32_t *shortest,
		       uint32_t *hops)
{
	uint32_t queued = 0;

	fill_with_none(hops, router->topology->node_count)[nic] = 0;
	router->queue[queued++] = nic;
	for (uint32_t i = 0; i < queued; i++) {
		uint32_t node = router->queue[i];

		for (uint32_t j = router->starts[node]; j < router->starts[node + 1]; j++) {
			uint32_t peer = router->neighbours[j].node, route = router->route[peer];

			if (hops[peer] != NONE)
				continue;
			if (!shortest || route == router->neighbours[j].link ||
			    (route == NONE && shortest[peer] > shortest[node])) {
				hops[peer] = hops[node] + 1;
				router->queue[queued++] = peer;
			}
		}
	}
}

static bool refuse_route(const struct router *router, const struct stated_route *stated,
			 const char *cause)
{
	const struct topology_node *nodes = router->topology->nodes;

	return builder_fail(router->loader->builder, stated->line, "the route at '%s' to '%s' %s",
			    nodes[stated->route.at].name, nodes[stated->route.to].name, cause);
}

/* The routes from `first` up to `end` are all those to one host. */
static bool check_routes_to_host(const struct router *router, const struct stated_route *first,
				 const struct stated_route *end)
{
	const struct topology *topology = router->topology;

	fill_with_none(router->route, topology->node_count);
	for (const struct stated_route *stated = first; stated < end; stated++) {
		bool joined = false;

		for_each_nic(nic, topology, first->route.to)
			joined |= nic->island == topology->nodes[stated->route.at].island;
		if (!joined)
			return refuse_route(router, stated, "cannot work: no path joins them");
		if (router->route[stated->route.at] != NONE)
			return refuse_route(router, stated, "is given twice");
		router->route[stated->route.at] = stated->route.link;
	}
	for_each_nic(nic, topology, first->route.to) {
		uint32_t index = (uint32_t)(nic - topology->nodes);

		count_hops(router, index, NULL, router->hops);
		count_hops(router, index, router->hops, router->routed_hops);
		for (const struct stated_route *stated = first; stated < end; stated++)
			if (router->hops[stated->route.at] != NONE &&
			    router->routed_hops[stated->route.at] == NONE)
				return refuse_route(
					router, stated,
					"never arrives: it leads round a loop, or to another NIC");
	}
	return true;
}

static int compare_routes(const void *a, const void *b)
{
	const struct stated_route *left = a, *right = b;

	return left->route.to != right->route.to ? (int)left->route.to - (int)right->route.to
						 : (int)left->line - (int)right->line;
}

/* Two hosts on one switch, with the same routes and none over their own links, fare alike. */
static bool fare_alike(const struct topology *topology, const struct stated_route *a,
		       const struct stated_route *b, ptrdiff_t count)
{
	const struct topology_node *one = &topology->nodes[a->route.to],
				   *other = &topology->nodes[b->route.to];

	if (one->next_nic || other->next_nic ||
	    topology_peer(topology, one->first_port) != topology_peer(topology, other->first_port))
		return false;
	for (; count--; a++, b++)
		if (a->route.at != b->route.at || a->route.link != b->route.link ||
		    a->route.link == one->link)
			return false;
	return true;
}

static bool check_routes(struct router *router)
{
	struct stated_route *first = router->stated;

	if (!first)
		return true;
	qsort(first, router->stated_count, sizeof(*first), compare_routes);

	const struct stated_route *last = first + router->stated_count, *previous = first;

	for (struct stated_route *end = first; first < last; previous = first, first = end) {
		while (end < last && end->route.to == first->route.to)
			end++;
		if (end - first == first - previous &&
		    fare_alike(router->topology, previous, first, end - first))
			continue;
		if (!check_routes_to_host(router, first, end))
			return false;
	}
	return true;
}

struct route_draft {
	uint32_t ends[2]; /* at, via */
	struct host_list to;
	uint32_t cable;
};

static const struct key route_keys[] = {
	{ "at", FIELD(route_draft, ends[0]), .required = true, .read = read_switch_name },
	{ "to", FIELD(route_draft, to), .required = true, .read = read_host_list },
	{ "via", FIELD(route_draft, ends[1]), .required = true, .read = read_node_name },
	{ "cable", KEY_COUNT, FIELD(route_draft, cable), .min = 1 },
	{ 0 },
};
const struct section route_section = { "a route", "{at: s1, to: h2, via: s2}", .keys = route_keys };

static bool read_route(struct loader *loader, const struct value *map, void *target)
{
	struct router *router = target;
	struct route_draft draft = { 0 };
	uint32_t link = 0;
	bool ok = read_section(loader, &route_section, map, &draft) &&
		  choose_link(loader, value_member(map, "via"), draft.ends, draft.cable, &link);

	if (ok && draft.to.count > MAX_ROUTES - router->stated_count)
		ok = refuse(loader, map, "past the limit of %u routes", MAX_ROUTES);
	for (uint32_t i = 0; ok && i < draft.to.count; i++) {
		struct stated_route stated = { { draft.ends[0], host_list_at(&draft.to, i), link },
					       map->line };

		APPEND(router->stated, router->stated_count, stated);
		APPEND(router->topology->routes, router->topology->route_count, stated.route);
	}
	free(draft.to.ranges);
	return ok;
}

bool read_routes(struct loader *loader, const struct value *value, void *target)
{
	struct topology *topology = target;
	struct router router = {
		loader,
		topology,
		.route = must_calloc(topology->node_count, sizeof(uint32_t)),
		.hops = must_calloc(topology->node_count, sizeof(uint32_t)),
		.routed_hops = must_calloc(topology->node_count, sizeof(uint32_t)),
		.queue = must_calloc(topology->node_count, sizeof(uint32_t)),
	};

	list_neighbours(&router);

	bool ok = read_each(loader, value, "[{at: s1, to: h2, via: s2}]", read_route, &router) &&
		  check_routes(&router);

	free(router.stated);
	free(router.neighbours);
	free(router.starts);
	free(router.route);
	free(router.hops);
	free(router.routed_hops);
	free(router.queue);
	return ok;
}
