/*
 * A port serialises one frame at a time at its link's rate, and its cable delays or loses them.
 *
 * A frame's luck is a hash of the seed, the link, the direction and the frame's identity. No
 * generator is shared, so what other traffic does, and when, changes nothing.
 */
#include "simulator/fabric/internal.h"
#include "wire/base/map.h"

/* The preamble, the FCS and the gap between frames. */
enum {
	LINE_OVERHEAD_BYTES = 24
};

enum draw {
	DRAW_LOSS,
	DRAW_JITTER,
};

/* Uniform in [0, 1). */
static double draw(const struct port *port, const struct frame *frame, enum draw purpose)
{
	return (double)(hash_mix(port->salt + purpose, frame->identity) >> 11) * 0x1p-53;
}

static bool is_lost(const struct port *port, const struct frame *frame)
{
	const struct impairments *link = &port->impairments;

	if (link->loss <= 0 || (link->spare_acks && frame->stamp.kind == FRAME_ACK))
		return false;
	return draw(port, frame, DRAW_LOSS) < link->loss;
}

static uint64_t serialisation_ps(const struct port *port, const struct frame *frame)
{
	uint64_t bits = 8 * ((uint64_t)frame->size + LINE_OVERHEAD_BYTES);

	return port->impairments.rate_bps ? bits * PS_PER_S / port->impairments.rate_bps : 0;
}

static uint64_t propagation_ps(const struct port *port, const struct frame *frame)
{
	const struct impairments *link = &port->impairments;

	if (!link->jitter_ps)
		return link->delay_ps;

	uint64_t late_ps = link->delay_ps +
			   (uint64_t)(2 * (double)link->jitter_ps * draw(port, frame, DRAW_JITTER));

	return late_ps - MIN(late_ps, link->jitter_ps);
}

static void transmit(struct port *port, struct frame *frame)
{
	struct fabric *fabric = port->fabric;
	const struct frame *ahead = list_last(&port->cable, struct frame, node);

	port->busy_until_ps = fabric->now_ps + serialisation_ps(port, frame);
	port->counters.frames++;
	port->counters.bytes += frame->size;
	if (is_lost(port, frame)) {
		port->counters.drops++;
		fabric_drop(fabric, frame, DROP_LOSS);
		return;
	}
	/* Jitter never reorders, since go-back-N would take that for loss. */
	frame->arrival_ps = MAX(port->busy_until_ps + propagation_ps(port, frame),
				ahead ? ahead->arrival_ps : 0);
	list_append(&port->cable, &frame->node);
	if (!ahead)
		timers_set(&fabric->timers, &port->arrival, frame->arrival_ps);
}

static bool has_frames(const struct port *port)
{
	return port->node->is_host ? nic_has_frames(port->node) : !list_empty(&port->queue);
}

void port_wake(struct port *port)
{
	struct fabric *fabric = port->fabric;

	while (has_frames(port)) {
		if (port->busy_until_ps > fabric->now_ps) {
			if (timer_deadline(&port->idle) == NEVER)
				timers_set(&fabric->timers, &port->idle, port->busy_until_ps);
			return;
		}
		transmit(port,
			 port->node->is_host ? nic_take(fabric, port->node) : switch_take(port));
	}
}

static void on_idle(struct timer *timer)
{
	port_wake(container_of(timer, struct port, idle));
}

static void on_arrival(struct timer *timer)
{
	struct port *port = container_of(timer, struct port, arrival);
	struct frame *frame = list_pop(&port->cable, struct frame, node);
	const struct frame *next = list_first(&port->cable, struct frame, node);

	if (next)
		timers_set(&port->fabric->timers, timer, next->arrival_ps);
	fabric_receive(port, frame);
}

void port_init(struct port *port)
{
	list_init(&port->queue);
	list_init(&port->cable);
	port->idle.fire = on_idle;
	port->arrival.fire = on_arrival;
}
