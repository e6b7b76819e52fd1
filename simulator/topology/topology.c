/*
 * Queries on a finished topology, and the overrides that can be applied without breaking its rules.
 */
#include "simulator/topology/topology.h"

#include "simulator/topology/builder.h"
#include "simulator/topology/device.h"
#include "simulator/topology/impairments.h"

#define MAX_SLOWED_PS (ONE_HOUR_PS * 24 * 30)

void topology_override(struct topology *topology, const struct overrides *overrides)
{
	if (overrides->has_seed)
		topology->seed = overrides->seed;
	if (overrides->slowdown)
		topology->slowdown = overrides->slowdown;
	for (uint32_t i = 0; i < topology->link_count; i++)
		for (size_t side = 0; side < 2; side++)
			impairments_copy(&topology->links[i].from[side], &overrides->link,
					 overrides->link_keys);
	for (uint32_t i = 0; overrides->has_model && i < topology->nic_count; i++)
		device_choose_model(&topology->nodes[i].settings, overrides->model);
	topology_imply_flow_control(topology);
}

const struct topology_node *topology_find_host(const struct topology *topology, const char *name)
{
	const struct topology_node *node = topology_find_node(topology, name);

	return node && !node->is_switch ? node : NULL;
}

int topology_side_of(const struct topology *topology, const struct topology_link *link,
		     uint32_t node)
{
	for (int side = 0; side < 2; side++)
		if (topology_owner(topology, link->ends[side]) == node)
			return side;
	return -1;
}

uint64_t topology_nic_rate(const struct topology *topology, const struct topology_node *nic)
{
	const struct topology_link *link = &topology->links[nic->link];

	return link->from[topology_side_of(topology, link, nic->host) == 1].rate_bps;
}

uint64_t topology_first_flow_ps(const struct topology *topology)
{
	uint64_t first_ps = NEVER;

	for (uint32_t i = 0; i < topology->flow_count; i++)
		first_ps = MIN(first_ps, topology->flows[i].start_ps);
	return first_ps;
}

struct extremes {
	uint64_t slowest_bps;
	uint64_t longest_ps;
};

static void note(struct extremes *extremes, uint64_t rate_bps, uint64_t time_ps)
{
	if (rate_bps)
		extremes->slowest_bps = MIN(extremes->slowest_bps, rate_bps);
	extremes->longest_ps = MAX(extremes->longest_ps, time_ps);
}

static void note_link(struct extremes *extremes, const struct impairments from[2])
{
	for (size_t side = 0; side < 2; side++)
		note(extremes, from[side].rate_bps,
		     from[side].delay_ps + from[side].jitter_ps + from[side].reorder_delay_ps);
}

const char *topology_slowdown_problem(const struct topology *topology)
{
	struct extremes extremes = { .slowest_bps = UINT64_MAX };

	for (uint32_t i = 0; i < topology->nic_count; i++)
		note(&extremes, topology->nodes[i].settings.drain_bps, 0);
	for (uint32_t i = 0; i < topology->link_count; i++)
		note_link(&extremes, topology->links[i].from);
	for (uint32_t i = 0; i < topology->flow_count; i++)
		note(&extremes, 0, topology->flows[i].start_ps);
	for (uint32_t i = 0; i < topology->fault_count; i++)
		note(&extremes, 0, topology->faults[i].frame.delay_ps);
	for (uint32_t i = 0; i < topology->event_count; i++) {
		note(&extremes, 0,
		     topology->events[i].at_ps + topology->events[i].change.duration_ps);
		note_link(&extremes, topology->events[i].change.values);
	}
	if (extremes.slowest_bps < topology->slowdown)
		return "it takes a rate below a bit a second";
	if (extremes.longest_ps > MAX_SLOWED_PS / topology->slowdown)
		return "it takes a time past the limit of 30 days";
	return NULL;
}

static bool direction_is_perfect(const struct impairments *from)
{
	/* These two fields only modify other impairments, and have no effect by themselves. */
	return impairments_equal(
		from, &(struct impairments){ .spare_acks = from->spare_acks,
					     .reorder_delay_ps = from->reorder_delay_ps });
}

static bool switch_is_perfect(const struct switch_settings *settings)
{
	return settings->buffer_bytes >= default_switch_settings().buffer_bytes &&
	       !settings->queue_limit_bytes && settings->queue_alpha == 0 &&
	       (!settings->pfc.priorities || settings->pfc_is_implied) && !settings->ecn.on;
}

bool topology_is_perfect(const struct topology *topology)
{
	const struct topology_node *nodes = topology->nodes;

	if (topology->flow_count || topology->event_count || topology->route_count)
		return false;
	for (uint32_t i = 0; i < topology->fault_count; i++)
		if (!topology->faults[i].on_verb || topology->faults[i].command)
			return false;
	for (uint32_t i = 0; i < topology->link_count; i++)
		if (!direction_is_perfect(&topology->links[i].from[0]) ||
		    !direction_is_perfect(&topology->links[i].from[1]))
			return false;
	/*
	 * NICs on different islands must not reach each other, and only the simulated fabric
	 * enforces that.
	 */
	for (uint32_t i = 0; i < topology->nic_count; i++)
		if (nodes[i].settings.drain_bps || nodes[i].island != nodes[0].island)
			return false;
	for (uint32_t i = topology->nic_count; i < topology->node_count; i++)
		if (!switch_is_perfect(&nodes[i].switching))
			return false;
	return true;
}

bool topology_has_congestion_control(const struct topology *topology,
				     enum congestion_control algorithm)
{
	for (uint32_t i = 0; i < topology->host_count; i++)
		if (topology->nodes[i].settings.congestion_control == algorithm)
			return true;
	return false;
}
