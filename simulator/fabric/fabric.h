/*
 * The simulated network: a discrete-event engine that counts picoseconds. It does no I/O and reads
 * no clock, but runs up to whatever time it is handed. A client hands a frame to a NIC, and the
 * frame ends either at a client behind another NIC, or as a drop with a counted reason.
 *
 *     fabric.c      builds the network, runs its events, and knows when it is stuck
 *     hop_events.c  the queue of frames' arrivals, and of ports that become free
 *     inlining.h    how the code of a hop is compiled
 *     node.h        the state of NICs, switches and ports
 *     observer.h    the events that others may watch
 *     frame.c       frames and their pool
 *     frame_name.c  names for frames that are the same on every run
 *     port.c        which priority sends next, and for how long
 *     fate.c        decides what a cable does to a frame: loss, delay and the other impairments
 *     rules.c       the fault rules, their windows of time and their commands
 *     faults.c      shows each frame to those rules
 *     cable.c       carries out that fate, and hands the frame to the far end
 *     buffer.c      what a node may hold, and when the node must pause a sender
 *     pause.c       pause frames in both directions, and the watchdog
 *     change.c      links and hosts that go down, come up or change, and partitions
 *     audit.c       checks that the accounts of frames and buffers balance
 *     switch/       forwarding, routes and deadlocks
 *     nic/          a NIC's sending and receiving
 *     congestion/   the algorithms with which a NIC slows a sender
 *     prefetch/     fetches the state of coming events into the cache
 */
#pragma once

#include "simulator/fabric/hop_events.h"
#include "simulator/fabric/observer.h"

/* A sender and receiver of frames; see enum client_id. All but `arrived` may be NULL. */
struct fabric_client {
	/* A frame for this client has reached the NIC. The client may not keep the frame. */
	void (*arrived)(struct fabric_client *client, uint32_t nic, const struct frame *frame);

	/*
	 * Returns the NIC queue of one of the client's queue pairs, or NULL. The NIC sends and acts
	 * on CNPs for a client that has this function. Any other client gets its CNPs as frames.
	 */
	struct nic_queue *(*find_queue)(struct fabric_client *client, uint32_t nic, uint32_t qpn);

	/* These are called by fabric_start and fabric_settle. */
	void (*start)(struct fabric_client *client);
	void (*stop)(struct fabric_client *client);

	/*
	 * The frame will soon arrive, so the client may fetch what it needs into the cache. This is
	 * called twice, so that the second call can follow pointers that the first has fetched.
	 */
	void (*prefetch)(struct fabric_client *client, const struct frame *frame, bool is_second);
};

enum {
	MAX_DEADLOCK_REPORTS = 100
};

/*
 * A cycle of ports. Each is paused because of frames that wait for the next port, and the last for
 * the first.
 */
struct deadlock {
	uint64_t time_ps;
	uint8_t priority;
	uint32_t length;
	const struct port **ports;
};

struct fabric {
	const struct topology *topology;
	struct observer *observers;
	unsigned int observed; /* the kinds of event that any observer wants */
	uint64_t now_ps;
	struct frame_pool frames;
	struct node *nodes;
	struct port *ports;	 /* link i has ports 2i and 2i + 1, one for each of its ends */
	uint16_t *edges;	 /* for each NIC, the number of the switch at the end of its link */
	struct port **last_hops; /* for each NIC, the port that sends to it */
	struct next_hops **routes; /* [to][from], by switch; each row is made on first use */
	bool marks; /* frames may get marks or telemetry, so NICs send them as ECN-capable */
	struct fabric_client *clients[CLIENT_COUNT];

	/* The fabric is stuck if both counts are 0, and no frame has moved for `patience_ps`. */
	uint64_t frames_on_cables; /* pause frames apart */
	uint64_t pending_events;   /* timers that may make a frame move; clients may add theirs */
	uint64_t moved_ps;
	uint64_t patience_ps;

	/* The times of flows and scripted events count from the first RoCE frame. */
	bool started;
	uint64_t start_ps;
	struct script *script;
	uint32_t events_done;
	struct rules rules;
	struct partition *partitions;
	uint32_t partition_count;

	struct counters *hosts; /* what flows and NICs have counted for each host */
	uint64_t last_serial;	/* which is also the number of frames that have left NICs */
	uint64_t copies;	/* made by duplication and multicast */
	uint64_t delivered;
	uint64_t digest; /* a hash of the time, name, size and fate of every frame that has ended */
	uint64_t drops[DROP_REASON_COUNT];
	uint64_t deadlock_count;
	uint64_t deadlock_search_ps;
	struct deadlock deadlocks[MAX_DEADLOCK_REPORTS];

	/* Events run from both of these, in one order. */
	struct timers timers; /* others may keep timers here too, to run in simulated time */
	struct hop_events hop_events;
};

/* The topology must outlive the fabric. Each client then enters itself in fabric->clients. */
void fabric_init(struct fabric *fabric, const struct topology *topology);
void fabric_free(struct fabric *fabric);
void fabric_observe(struct fabric *fabric, struct observer *observer);

/* Starts the flows and the scripted events, as the first RoCE frame would. */
void fabric_start(struct fabric *fabric);

/* Returns when the next event is due, or NEVER. */
static inline uint64_t fabric_next_event_ps(const struct fabric *fabric)
{
	return MIN(timers_next(&fabric->timers),
		   hop_events_first(&fabric->hop_events)->deadline_ps);
}

/* Runs the events that are due by that time, and moves the fabric's clock there. */
void fabric_advance(struct fabric *fabric, uint64_t until_ps);

/* Runs the next event and returns true; or returns false if no frame can ever move again. */
bool fabric_step(struct fabric *fabric);

/* The same, but also returns false if the next event is due after that time. */
bool fabric_step_until(struct fabric *fabric, uint64_t until_ps);

/* A simulation stops here, well before sums of picoseconds wrap at 213 days. */
#define MAX_SIMULATED_DAYS 200

/* Returns whether there is more to happen, but only after that limit. */
bool fabric_is_out_of_time(const struct fabric *fabric);

/* Stops clients, scripted events and forced pauses, and lets frames in flight land if they can. */
void fabric_settle(struct fabric *fabric);

/* Aborts unless every frame and every byte of buffer is accounted for. Call between events. */
void fabric_audit(const struct fabric *fabric);

/* Makes the change, now. */
void fabric_change(struct fabric *fabric, const struct change *change);

/* Tells the observers of a process's call. `rule` has acted on it, or is NULL. */
void fabric_publish_call(const struct fabric *fabric, const struct verb_call *call,
			 const struct rule *rule);

/*
 * Shows a UDP socket's datagram to the fault rules, and returns whether it is lost. `is_unlucky`
 * says that the links' chance would lose it.
 */
bool fabric_drops_datagram(struct fabric *fabric, uint32_t source, uint32_t destination,
			   uint64_t identity, bool is_unlucky);

/* Returns whether two NICs have a path between them now. */
bool fabric_connects(struct fabric *fabric, uint32_t source, uint32_t destination);

/* What decides the route of one queue pair's frames, and their treatment on that route. */
struct route_query {
	uint32_t source;
	uint32_t destination;
	uint32_t route_hash;
	uint8_t priority;
	bool acks;   /* the frames are ACKs, which a link may spare */
	bool stream; /* they are TCP's, which only a change can cut off by losing everything */
};

/*
 * Returns whether no frame can get through now. That is so if there is no route, or if something on
 * the route is down, loses every frame, or has been paused for `paused_ps` without a break.
 * Where a switch balances otherwise than by ECMP, every route that it may choose must be so.
 */
bool fabric_blocks(struct fabric *fabric, const struct route_query *query, uint64_t paused_ps);

/* Returns the port after `port` on the query's route, or NULL if the route goes no further. */
const struct port *fabric_next_hop(struct fabric *fabric, const struct route_query *query,
				   const struct port *port);

/* A route as it is now, with no queues on it. */
struct path_measure {
	uint64_t round_trip_ps; /* of one frame there, and another of the same size back */
	/*
	 * The rate of the slowest hop, or 0 if every link is unlimited. Where switches balance, a
	 * hop has the rate of all its parallel links together.
	 */
	double slowest_bps;
	bool reorders; /* some switch may send the frames of one connection by several ways */
};

/* Returns the path's bandwidth-delay product, or 0 if it has no rate. */
static inline uint64_t path_bytes(struct path_measure path)
{
	return (uint64_t)(path.slowest_bps / 8 * (double)path.round_trip_ps / PS_PER_S);
}

/* Measures the route of frames with that hash and size, as far as the route leads. */
struct path_measure fabric_path(struct fabric *fabric, uint32_t source, uint32_t destination,
				uint32_t route_hash, uint32_t frame_bytes);

/* Adds frames that bypassed the fabric to the counters of the links that they would have used. */
void fabric_count_direct(struct fabric *fabric, uint32_t source, uint32_t destination,
			 uint64_t frames, uint64_t bytes);

static inline bool fabric_is_traced(const struct fabric *fabric)
{
	return __builtin_expect(fabric->observed & EVENT_BIT(EVENT_TRACE), 0);
}

/*
 * Adds a line to the trace. `nic` is NO_NIC and `qpn` is 0 if the line is about none. The
 * other arguments are printf's. With no trace they are not even evaluated.
 */
#define TRACE(fabric, nic, qpn, ...)                                                               \
	(fabric_is_traced(fabric) ? fabric_trace(fabric, nic, qpn, __VA_ARGS__) : (void)0)

__attribute__((cold, format(printf, 4, 5))) void
fabric_trace(const struct fabric *fabric, uint32_t nic, uint32_t qpn, const char *format, ...);

static inline uint32_t node_index(const struct fabric *fabric, const struct node *node)
{
	return (uint32_t)(node - fabric->nodes);
}

static inline uint32_t port_link(const struct port *port)
{
	return (uint32_t)(port - port->fabric->ports) / 2;
}
