/* Decides what a cable does to a frame. Pause frames meet only the cable's rate and delay. */
#include <math.h>

#include "simulator/fabric/internal.h"

enum {
	FCS_BYTES = 4
};

void fate_configure(struct port *port)
{
	const struct impairments *link = &port->impairments;

	port->impaired = port->down || port->fabric->rules.frame_rule_count ||
			 port->fabric->observed & EVENT_BIT(EVENT_CROSSING) || link->jitter_ps ||
			 link->loss > 0 || link->burst.start > 0 || link->bit_error_rate > 0 ||
			 link->corrupt > 0 || link->duplicate > 0 || link->reorder > 0 || link->mtu;
}

void fate_configure_all(struct fabric *fabric)
{
	for (size_t i = 0; i < 2 * (size_t)fabric->topology->link_count; i++)
		fate_configure(&fabric->ports[i]);
}

static bool happens(const struct port *port, const struct frame *frame, enum draw purpose,
		    double chance)
{
	return chance > 0 && draw(port, frame, purpose) < chance;
}

/* The burst's state moves on with every frame, so bursts depend on what else crosses the link. */
static bool is_lost_in_burst(struct port *port, const struct frame *frame)
{
	const struct burst *burst = &port->impairments.burst;

	if (burst->start <= 0)
		return false;
	if (hash_to_unit(hash_mix(port->salt + DRAW_BURST_STATE, port->counters.frames)) <
	    (port->in_burst ? burst->end : burst->start))
		port->in_burst = !port->in_burst;
	return port->in_burst && happens(port, frame, DRAW_BURST_LOSS, burst->loss);
}

static double chance_of_bad_bit(double bit_error_rate, uint32_t size)
{
	return bit_error_rate > 0 ? -expm1(8.0 * (size + FCS_BYTES) * log1p(-bit_error_rate)) : 0;
}

static uint64_t propagation_ps(const struct port *port, const struct frame *frame)
{
	const struct impairments *link = &port->impairments;
	uint64_t late_ps = link->delay_ps;

	if (link->jitter_ps)
		late_ps += (uint64_t)(2 * (double)link->jitter_ps * draw(port, frame, DRAW_JITTER));
	return late_ps - MIN(late_ps, link->jitter_ps);
}

static struct fate dropped(struct fate fate, enum drop_reason reason)
{
	fate.drop = true;
	fate.reason = reason;
	return fate;
}

/* Chance acts as a rule would, so that a record can put a rule in its place. */
OUT_OF_LINE static void befall(const struct port *port, const struct frame *frame,
			       enum frame_action action, struct fate *fate)
{
	uint64_t delay_ps = port->impairments.reorder_delay_ps;
	struct fault fault = { .frame = { .action = action,
					  .delay_ps = delay_ps ? delay_ps : REORDER_DELAY_PS } };

	fault_act(port, frame, &(struct rule){ .fault = &fault }, fate);
}

static struct fate lost(const struct port *port, const struct frame *frame, struct fate fate,
			enum drop_reason reason)
{
	befall(port, frame, FRAME_DROP, &fate);
	return dropped(fate, reason);
}

/*
 * A change that makes a link lose everything leaves nothing to chance, and holds in a replay too.
 */
static bool has_been_cut(const struct port *port)
{
	return port->impairments.loss >= 1 && port_as_declared(port)->loss < 1;
}

struct fate fate_decide(struct port *port, const struct frame *frame)
{
	const struct impairments *link = &port->impairments;
	struct fate fate = { .delay_ps = propagation_ps(port, frame) };

	if (port->down)
		return dropped(fate, DROP_LINK_DOWN);
	faults_apply(port, frame, &fate);
	if (fate.drop)
		return fate;
	if (link->mtu && frame->size - ETHERNET_BYTES > link->mtu)
		return dropped(fate, DROP_MTU);
	if (link->spare_acks && frame->kind == FRAME_ACK)
		return fate;
	if (has_been_cut(port))
		return dropped(fate, DROP_LOSS);
	if (port->fabric->topology->is_replay)
		return fate;
	if (is_lost_in_burst(port, frame) || happens(port, frame, DRAW_LOSS, link->loss))
		return lost(port, frame, fate, DROP_LOSS);
	if (happens(port, frame, DRAW_BIT_ERROR,
		    chance_of_bad_bit(link->bit_error_rate, frame->size)))
		return lost(port, frame, fate, DROP_BIT_ERROR);
	if (happens(port, frame, DRAW_CORRUPT, link->corrupt))
		befall(port, frame, FRAME_CORRUPT, &fate);
	if (happens(port, frame, DRAW_DUPLICATE, link->duplicate))
		befall(port, frame, FRAME_DUPLICATE, &fate);
	if (happens(port, frame, DRAW_REORDER, link->reorder))
		befall(port, frame, FRAME_REORDER, &fate);
	return fate;
}

bool fabric_drops_datagram(struct fabric *fabric, uint32_t source, uint32_t destination,
			   uint64_t identity, bool is_unlucky)
{
	const struct port *port = fabric->nodes[source].ports[0];
	struct frame frame = { .kind = FRAME_UDP,
			       .source = source,
			       .destination = destination,
			       .identity = identity,
			       .attempt = 1 };
	struct fate fate = { 0 };

	faults_apply(port, &frame, &fate);
	if (is_unlucky && !fate.drop && !fabric->topology->is_replay)
		befall(port, &frame, FRAME_DROP, &fate);
	return fate.drop;
}
