/* The `flows` of a file. */
#include "simulator/topology/format.h"

static const struct key flow_keys[] = {
	{ "from", FIELD(flow_spec, from), .required = true, .read = read_host_name },
	{ "to", FIELD(flow_spec, to), .required = true, .read = read_host_name },
	{ "size", KEY_SIZE, FIELD(flow_spec, bytes), .min = 1, .required = true },
	{ "start", KEY_TIME, FIELD(flow_spec, start_ps), .max = 24 * ONE_HOUR_PS },
	{ "mtu", KEY_MTU, FIELD(flow_spec, mtu) },
	{ "traffic_class", KEY_COUNT, FIELD(flow_spec, traffic_class) },
	{ "timeout", KEY_COUNT, FIELD(flow_spec, timeout), .max = 31 },
	{ 0 },
};
const struct section flow_section = { "a flow", "{from: h1, to: h2, size: 1MB}",
				      .keys = flow_keys };

static bool read_flow(struct loader *loader, const struct value *map, void *target)
{
	struct topology *topology = target;
	struct flow_spec flow = default_flow();

	if (!read_section(loader, &flow_section, map, &flow))
		return false;
	if (flow.from == flow.to)
		return refuse(loader, map, "this flow is from '%s' to itself",
			      topology->nodes[flow.from].name);
	flow.traffic_class &= 0xfc;
	APPEND(topology->flows, topology->flow_count, flow);
	return true;
}

bool read_flows(struct loader *loader, const struct value *value, void *target)
{
	return read_each(loader, value, "[{from: h1, to: h2, size: 1MB}]", read_flow, target);
}
