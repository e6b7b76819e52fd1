/* Shortest paths by hop count. Among equal ones, the links that the file lists first win. */
#include "simulator/fabric/internal.h"
#include "simulator/must.h"

static struct port *far_port(const struct fabric *fabric, const struct port *port)
{
	return &fabric->ports[(port - fabric->ports) ^ 1];
}

/* A breadth-first search outwards from the destination. */
static void find_routes(struct fabric *fabric, struct node *host)
{
	uint32_t node_count = fabric->topology->node_count;
	struct node **frontier = must_calloc(node_count, sizeof(struct node *));
	size_t reached = 0;

	host->routes = must_calloc(node_count, sizeof(struct port *));
	frontier[reached++] = host;
	for (size_t i = 0; i < reached; i++) {
		for (uint32_t p = 0; p < frontier[i]->port_count; p++) {
			const struct port *port = frontier[i]->ports[p];
			struct port **route = &host->routes[node_index(fabric, port->far_node)];

			if (!port->far_node->is_host && !*route) {
				*route = far_port(fabric, port);
				frontier[reached++] = port->far_node;
			}
		}
	}
	free(frontier);
}

struct port *route_to(struct fabric *fabric, const struct node *from, uint32_t host)
{
	if (!fabric->nodes[host].routes)
		find_routes(fabric, &fabric->nodes[host]);
	return fabric->nodes[host].routes[node_index(fabric, from)];
}

bool fabric_connects(struct fabric *fabric, uint32_t source, uint32_t destination)
{
	const struct node *far = fabric->nodes[source].ports[0]->far_node;

	return far->is_host ? node_index(fabric, far) == destination
			    : route_to(fabric, far, destination) != NULL;
}
