/*
 * A port serialises one frame at a time. A pause frame goes first. Then come the strict priorities,
 * from the highest, and the others share what is left by start-time fair queueing.
 */
#include "simulator/fabric/internal.h"

enum {
	TAG_SCALE = 1000, /* so that a small frame at a large weight still counts */
};

static void on_idle(struct timer *timer)
{
	struct port *port = container_of(timer, struct port, idle);

	port->busy = false;
	port_wake(port);
}

void port_init(struct port *port)
{
	for (size_t i = 0; i < PRIORITIES; i++)
		list_init(&port->lanes[i].frames);
	port->idle.fire = on_idle;
	cable_configure(port);
}

void port_wake(struct port *port)
{
	while (!port->busy && (port->pause_due || port->waiting & ~port->paused)) {
		if (port->pause_due)
			pause_send(port);
		else if (port->node->is_nic)
			nic_send_next(port);
		else
			switch_send_next(port);
	}
}

static uint64_t start_tag(const struct port *port, unsigned int priority)
{
	return MAX(port->lanes[priority].finish_tag, port->virtual_time);
}

static unsigned int highest(uint8_t priorities)
{
	return 31 - (unsigned int)__builtin_clz(priorities);
}

unsigned int port_choose(struct port *port, uint8_t eligible)
{
	unsigned int chosen = highest(eligible);

	if (eligible == PRIORITY_BIT(chosen))
		return chosen;
	if (!port->node->is_nic && eligible & port->node->model->switching.strict)
		return highest(eligible & port->node->model->switching.strict);
	for_each_priority(priority, eligible) if (start_tag(port, priority) <
						  start_tag(port, chosen)) chosen = priority;
	return chosen;
}

/* A priority that has the port to itself owes the others nothing. */
static void charge(struct port *port, const struct frame *frame)
{
	const struct switch_settings *settings = &port->node->model->switching;
	uint8_t sharing = port->node->is_nic ? ALL_PRIORITIES : (uint8_t)~settings->strict;
	uint64_t weight = port->node->is_nic ? 1 : settings->weights[frame->priority];

	if (!(sharing & PRIORITY_BIT(frame->priority)))
		return;
	port->virtual_time = start_tag(port, frame->priority);
	port->lanes[frame->priority].finish_tag =
		port->virtual_time + (uint64_t)frame->size * TAG_SCALE / weight;
}

void port_transmit(struct port *port, struct frame *frame)
{
	struct fabric *fabric = port->fabric;
	uint64_t serialisation_ps =
		time_for_bytes(frame->size + LINE_OVERHEAD_BYTES, port->impairments.rate_bps);

	if (frame->is_pause) {
		port->counters.pause_frames++;
	} else {
		port->counters.frames++;
		port->counters.bytes += frame->size;
		fabric->moved_ps = fabric->now_ps;
		if (port->waiting & ~port->paused & ~PRIORITY_BIT(frame->priority))
			charge(port, frame);
	}
	if (serialisation_ps) {
		port->busy = true;
		timers_start(&fabric->timers, &port->idle, fabric->now_ps, serialisation_ps);
	}
	sight(SEEN_SENT, port, frame);
	cable_carry(port, frame, serialisation_ps);
}
