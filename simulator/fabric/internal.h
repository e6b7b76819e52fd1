/*
 * What the fabric's files ask of each other. The last sections are what ports and cables ask of the
 * nodes at their ends, and the subfolders switch/ and nic/ provide them.
 */
#pragma once

#include "simulator/base/invariant.h"
#include "simulator/fabric/fabric.h"

enum {
	/* The preamble, the FCS and the gap between frames. */
	LINE_OVERHEAD_BYTES = 24,
};

#define PRIORITY_BIT(priority) ((uint8_t)(1 << (priority)))

/* Declares `priority`, and steps it through the bits of a mask, from the lowest. */
#define for_each_priority(priority, mask)                                                          \
	for (unsigned int priority##_left = (mask), (priority);                                    \
	     priority##_left && ((priority) = (unsigned int)__builtin_ctz(priority##_left), 1);    \
	     priority##_left &= priority##_left - 1)

enum draw {
	DRAW_LOSS,
	DRAW_JITTER,
	DRAW_BURST_STATE,
	DRAW_BURST_LOSS,
	DRAW_BIT_ERROR,
	DRAW_CORRUPT,
	DRAW_DUPLICATE,
	DRAW_REORDER,
	DRAW_MARK,
};

/*
 * Returns a number that is uniform in [0, 1): a hash of the seed, the link, the direction and the
 * frame's identity. No generator is shared, so other traffic cannot change a frame's draws.
 * `purpose` is an enum draw, or the identity of a fault rule.
 */
static inline double draw(const struct port *port, const struct frame *frame, uint64_t purpose)
{
	return hash_to_unit(hash_mix(port->salt + purpose, frame->identity));
}

/* Returns how long the bytes take at that rate. A rate of 0 is unlimited. */
static inline uint64_t time_for_bytes(uint64_t bytes, uint64_t rate_bps)
{
	return rate_bps ? 8 * bytes * PS_PER_S / rate_bps : 0;
}

static inline uint64_t port_rate_bps(const struct port *port)
{
	return port->impairments.rate_bps ? port->impairments.rate_bps : NOMINAL_RATE_BPS;
}

/* Returns the impairments that the topology gave the port, before any change. */
static inline const struct impairments *port_as_declared(const struct port *port)
{
	size_t index = (size_t)(port - port->fabric->ports);

	return &port->fabric->topology->links[index / 2].from[index % 2];
}

/* Returns whether frames between the two NICs use no link, because of `loopback: nic`. */
static inline bool stays_in_nic(const struct fabric *fabric, uint32_t source, uint32_t destination)
{
	return source == destination && fabric->nodes[source].model->settings.loops_in_nic;
}

static inline void publish_event(const struct fabric *fabric, struct fabric_event event)
{
	for (struct observer *observer = fabric->observers; observer; observer = observer->next)
		if (observer->kinds & EVENT_BIT(event.kind))
			observer->on_event(observer, &event);
}

/* Publishes an event that has only a port and perhaps a frame. It is quick if nobody observes. */
static inline void publish(enum fabric_event_kind kind, const struct port *port,
			   const struct frame *frame)
{
	if (port->fabric->observed & EVENT_BIT(kind))
		publish_event(port->fabric,
			      (struct fabric_event){ .kind = kind, .port = port, .frame = frame });
}

/* Adds an event of a hop, which shares its order with the fabric's timers. */
ALWAYS_INLINE void schedule(struct fabric *fabric, enum hop_event_kind kind, void *subject,
			    uint64_t delay_ps)
{
	hop_events_add(&fabric->hop_events,
		       (struct hop_event){ .deadline_ps = fabric->now_ps + delay_ps,
					   .order = ++fabric->timers.last_order,
					   .subject = subject,
					   .kind = kind },
		       delay_ps);
}

/* fabric.c */

/* Counts the drop at that port, publishes it, and frees the frame. */
void fabric_drop(struct port *port, struct frame *frame, enum drop_reason reason);

/* prefetch/ */

/* Call this once the event has left the queue. */
void prefetch_after(struct fabric *fabric, const struct hop_event *event);

/* port.c */
void port_init(struct port *port);

/* Sends the port's next frame; or, if the port is still busy, waits until it is free. */
void port_send(struct port *port);
void port_become_free(struct port *port);

/* Returns which of the eligible priorities sends next. */
unsigned int port_choose(struct port *port, uint8_t eligible);

/* Puts the frame on the port's cable. The port must be idle. */
void port_transmit(struct port *port, struct frame *frame);

static inline bool port_has_work(const struct port *port)
{
	return port->pause_due || port->waiting & ~port->paused;
}

/* Call this after anything that may have given the port something to send. */
ALWAYS_INLINE void port_wake(struct port *port)
{
	while (!port->awaits_free && port_has_work(port))
		port_send(port);
}

/* fate.c */

/* What one cable does to one frame. A zeroed fate only carries it, with no delay. */
struct fate {
	bool drop;
	enum drop_reason reason;
	bool mark;
	bool duplicate;
	bool corrupt;
	uint64_t delay_ps;   /* which also holds up the frames behind this one */
	uint64_t reorder_ps; /* a further delay, during which later frames overtake this one */
};

/* Sets port->impaired. Call this whenever the port's impairments or its state have changed. */
void fate_configure(struct port *port);
void fate_configure_all(struct fabric *fabric);

/*
 * Returns the frame's fate on the port's cable, and leaves the frame as it is. Every draw for a
 * link's impairments and every fault rule for frames takes effect through this one function.
 */
struct fate fate_decide(struct port *port, const struct frame *frame);

/* faults.c */

/* Counts the rules that match the frame, and adds the actions of those that act to `fate`. */
void faults_apply(const struct port *port, const struct frame *frame, struct fate *fate);

/* Adds a rule's action to `fate`, and publishes that. */
void fault_act(const struct port *port, const struct frame *frame, const struct rule *rule,
	       struct fate *fate);

/* rules.c */
void rules_init(struct fabric *fabric);

/* Starts the windows of the topology's rules, at the first RoCE frame. */
void rules_start(struct fabric *fabric);
void rules_add(struct fabric *fabric, const struct change *change);
void rules_clear(struct fabric *fabric);

/* Leaves every window as it is, and gives none of the commands that are still to come. */
void rules_stop(struct fabric *fabric);
void rules_free(struct fabric *fabric);

static inline uint64_t exact_rule_key(uint32_t sender, uint64_t psn)
{
	return hash_mix(sender, psn);
}

/* cable.c */
void cable_carry(struct port *port, struct frame *frame, uint64_t serialisation_ps);
void cable_arrive(struct frame *frame);

/* Marks the frame as having met congestion at that port. */
void cable_mark(struct port *port, struct frame *frame);

/* buffer.c. In each function, `in` is the port by which the frames came into the node. */

/* Takes buffer for the frame. Returns false if there is no room. */
bool buffer_admit(struct port *in, struct frame *frame);
void buffer_release(struct port *in, uint8_t priority, uint32_t size);

/* Resumes the priorities that are no longer congested. */
void buffer_review(struct port *in);

/* Returns the priorities that buffer_review would leave congested. */
uint8_t buffer_still_congested(const struct port *in);

/*
 * Returns whether the priority would stay congested if only `held_bytes` of the port's frames were
 * left, in a buffer that held `buffered_bytes` in all.
 */
bool buffer_would_stay_congested(const struct port *in, unsigned int priority, uint64_t held_bytes,
				 uint64_t buffered_bytes);

/* Returns the queue whose account a priority uses. Under 802.3x, all priorities use the first. */
static inline unsigned int buffer_class(const struct node *node, unsigned int priority)
{
	return node->pfc.global ? 0 : priority;
}

/* pause.c */

/* Tells the far end whether these priorities are paused, as soon as the port is free. */
void pause_announce(struct port *port, uint8_t priorities);

/* Pauses all of the far end's priorities for that long, in place of any earlier forced pause. */
void pause_force(struct port *port, uint64_t duration_ps);
void pause_send(struct port *port);
void pause_receive(struct port *port, const struct frame *frame);

/* Forgets all pauses, as a port does when its link or its host goes down or comes up. */
void pause_reset(struct port *port);

/* Returns whether the port has frames that the far end does not pause, or will soon resume. */
bool pause_will_send(const struct port *port);

/* Returns a pointer to the mask of the port's priorities that are in a reported deadlock. */
uint8_t *pause_deadlock_marks(struct port *port);

/* change.c */
void script_start(struct fabric *fabric);
void script_stop(struct fabric *fabric);

/* Returns whether a partition keeps the frames of one NIC from the other. */
bool is_partitioned(const struct fabric *fabric, uint32_t source, uint32_t destination);

/* switch/ */
void switch_forward(struct port *in, struct frame *frame);
void switch_send_next(struct port *port);

/* Drops all the frames that wait at the port in those priorities. */
void switch_flush(struct port *port, uint8_t priorities, enum drop_reason reason);

/* Returns the port by which a switch sends a frame with that route hash to the NIC, or NULL. */
struct port *route_to(struct fabric *fabric, const struct node *from, uint32_t nic, uint32_t hash);
void routes_init(struct fabric *fabric);
void routes_forget(struct fabric *fabric);
void routes_free(struct fabric *fabric);
void deadlock_search(struct fabric *fabric);

/* nic/ */
void nic_send_next(struct port *port);
void nic_loop_back(struct frame *frame);

/* Returns whether the host's frames may carry telemetry. */
bool limiter_sends_telemetry(const struct host_settings *settings);

/* Takes a frame that has come over the NIC's cable. */
void delivery_receive(struct port *in, struct frame *frame);

/* Hands a frame to its client at once, without using the NIC's buffer. */
void delivery_to_host(struct port *port, struct frame *frame);

/* Adds a frame that has ended to the digest. `fate` is its drop_reason, or DROP_REASON_COUNT. */
static inline void digest_add(struct fabric *fabric, const struct frame *frame, unsigned int fate)
{
	uint64_t rest = (uint64_t)frame->size << 32 | fate << 16 | (unsigned int)frame->ecn << 8 |
			frame->corrupted;

	fabric->digest =
		hash_mix(hash_mix(fabric->digest + (fabric->now_ps - fabric->start_ps), rest),
			 frame->identity);
}
