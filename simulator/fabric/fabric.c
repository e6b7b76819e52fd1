#include "simulator/fabric/internal.h"
#include "simulator/must.h"
#include "wire/base/map.h"

const char *const drop_reason_names[DROP_REASON_COUNT] = {
	[DROP_LOSS] = "loss",		[DROP_BUFFER] = "buffer",     [DROP_FAULT] = "fault",
	[DROP_LINK_DOWN] = "link_down", [DROP_NO_ROUTE] = "no_route",
};

static void connect_ports(struct fabric *fabric)
{
	const struct topology *topology = fabric->topology;

	for (size_t i = 0; i < 2 * (size_t)topology->link_count; i++) {
		const struct topology_link *link = &topology->links[i / 2];
		struct port *port = &fabric->ports[i];

		port->fabric = fabric;
		port->node = &fabric->nodes[link->ends[i % 2]];
		port->far_node = &fabric->nodes[link->ends[1 - i % 2]];
		port->impairments = link->from[i % 2];
		port->salt = hash_mix(hash_mix(0, topology->seed), i);
		port_init(port);
		port->node->ports[port->node->port_count++] = port;
	}
}

void fabric_init(struct fabric *fabric, const struct topology *topology,
		 const struct fabric_ops *ops)
{
	*fabric = (struct fabric){
		.ops = ops,
		.topology = topology,
		.nodes = must_calloc(topology->node_count, sizeof(struct node)),
		.ports = must_calloc(2 * (size_t)topology->link_count, sizeof(struct port)),
	};
	frame_pool_init(&fabric->frames);
	for (size_t i = 0; i < 2 * (size_t)topology->link_count; i++)
		fabric->nodes[topology->links[i / 2].ends[i % 2]].port_count++;
	for (uint32_t i = 0; i < topology->node_count; i++) {
		struct node *node = &fabric->nodes[i];

		node->is_host = i < topology->host_count;
		node->ports = must_calloc(node->port_count, sizeof(struct port *));
		node->port_count = 0;
		list_init(&node->express);
		list_init(&node->busy_queues);
	}
	connect_ports(fabric);
}

void fabric_free(struct fabric *fabric)
{
	for (uint32_t i = 0; i < fabric->topology->node_count; i++) {
		free(fabric->nodes[i].ports);
		free(fabric->nodes[i].routes);
	}
	frame_pool_free(&fabric->frames);
	free(fabric->nodes);
	free(fabric->ports);
}

static void run_events(struct fabric *fabric, uint64_t until_ps)
{
	for (struct timer *timer; (timer = timers_take_due(&fabric->timers, until_ps));) {
		fabric->now_ps = MAX(fabric->now_ps, timer->deadline_ps);
		timer->fire(timer);
	}
}

void fabric_advance(struct fabric *fabric, uint64_t until_ps)
{
	run_events(fabric, until_ps);
	fabric->now_ps = MAX(fabric->now_ps, until_ps);
}

void fabric_settle(struct fabric *fabric)
{
	run_events(fabric, NEVER);
}

void fabric_drop(struct fabric *fabric, struct frame *frame, enum drop_reason reason)
{
	fabric->drops[reason]++;
	frame_free(&fabric->frames, frame);
}

/* Whether the frame is for `host`, which then no longer counts among its members. */
static bool claim(struct frame *frame, uint32_t host)
{
	for (uint32_t i = 0; i < frame->member_count; i++) {
		if (frame->members[i] == host) {
			frame->members[i] = frame->members[--frame->member_count];
			return true;
		}
	}
	return frame->destination == host;
}

void fabric_receive(struct port *through, struct frame *frame)
{
	struct fabric *fabric = through->fabric;
	uint32_t far = node_index(fabric, through->far_node);
	bool delivered = false;

	/* A frame for its own host turns round at the end of that host's cable. */
	if (through->node->is_host && claim(frame, frame->source)) {
		fabric->ops->arrived(fabric, frame->source, frame);
		delivered = true;
	}
	if (through->far_node->is_host && claim(frame, far)) {
		fabric->ops->arrived(fabric, far, frame);
		delivered = true;
	}
	if (delivered && !frame->member_count)
		frame_free(&fabric->frames, frame);
	else if (through->far_node->is_host)
		fabric_drop(fabric, frame, DROP_NO_ROUTE);
	else
		switch_forward(fabric, through->far_node, frame);
}

void fabric_count_direct(struct fabric *fabric, uint32_t source, uint32_t destination,
			 const struct counters *sent)
{
	struct port *port = fabric->nodes[source].ports[0];

	for (;;) {
		port->counters.frames += sent->tx_packets;
		port->counters.bytes += sent->tx_bytes;
		if (port->far_node->is_host || source == destination)
			return;
		port = route_to(fabric, port->far_node, destination);
	}
}
