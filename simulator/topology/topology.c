/* Questions about a finished topology, and the changes that cannot break its rules. */
#include "simulator/topology/topology.h"

#include <search.h>
#include <stdlib.h>

#include "simulator/topology/builder.h"
#include "simulator/topology/impairments.h"
#include "simulator/topology/suggest.h"

static void keep(void *node)
{
	(void)node; /* the array owns it */
}

void topology_free(struct topology *topology)
{
	if (!topology)
		return;
	tdestroy(topology->nodes_by_name, keep);
	for (uint32_t i = 0; i < topology->node_count; i++)
		free(topology->nodes[i].name);
	free(topology->nodes);
	free(topology->links);
	free(topology);
}

static bool fail_unknown_key(const char *name, struct topology_error *error)
{
	struct suggestion suggestion = { .typed = name };

	for (const struct impairment_key *key = impairment_keys; key->name; key++)
		suggest(&suggestion, key->name);
	error_at(error, NOWHERE, "unknown link key '%.64s'", name);
	if (suggestion.nearest)
		error_append(error, "; did you mean '%s'?", suggestion.nearest);
	return false;
}

bool topology_set_all_links(struct topology *topology, const char *key, const char *value,
			    struct topology_error *error)
{
	const struct impairment_key *row = impairment_find(key);

	if (!row)
		return fail_unknown_key(key, error);
	for (uint32_t i = 0; i < topology->link_count; i++)
		for (size_t side = 0; side < 2; side++)
			if (!impairment_set(row, &topology->links[i].from[side], value, NOWHERE,
					    error))
				return false;
	return true;
}

const struct topology_node *topology_find_host(const struct topology *topology, const char *name)
{
	const struct topology_node *node = topology_find_node(topology, name);

	return node && node < topology->nodes + topology->host_count ? node : NULL;
}

bool topology_is_perfect(const struct topology *topology)
{
	for (uint32_t i = 0; i < topology->link_count; i++) {
		for (size_t side = 0; side < 2; side++) {
			const struct impairments *from = &topology->links[i].from[side];

			/* Sparing ACKs only tempers other impairments. */
			if (!impairments_equal(
				    from, &(struct impairments){ .spare_acks = from->spare_acks }))
				return false;
		}
	}
	return true;
}
