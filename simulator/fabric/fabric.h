/*
 * The simulated network: a discrete-event engine in picoseconds, with no I/O and no clock of its
 * own. Frames enter through a host's NIC (nic.h), cross ports (port.c) and switches (switch.c), and
 * end either in `ops->arrived` or as a drop with a counted reason.
 */
#pragma once

#include "simulator/fabric/frame.h"
#include "simulator/topology/topology.h"
#include "wire/base/timers.h"

enum drop_reason {
	DROP_LOSS,
	DROP_BUFFER,
	DROP_FAULT,
	DROP_LINK_DOWN,
	DROP_NO_ROUTE,
	DROP_REASON_COUNT,
};

extern const char *const drop_reason_names[DROP_REASON_COUNT];

struct port_counters {
	uint64_t frames;
	uint64_t bytes;
	uint64_t drops; /* on the way into this port, or on its cable */
	uint64_t max_queue_bytes;
};

/* One end of a link: a transmitter, and the direction of the cable that it drives. */
struct port {
	struct fabric *fabric;
	struct node *node;
	struct node *far_node;
	struct impairments impairments;
	uint64_t salt; /* the seed, the link and the direction */

	struct list queue; /* a switch's; a host's frames wait in its NIC */
	uint64_t queue_bytes;
	uint64_t busy_until_ps;
	struct timer idle;

	struct list cable; /* frames in flight, in order of arrival */
	struct timer arrival;

	struct port_counters counters;
};

struct node {
	bool is_host;
	struct port **ports;
	uint32_t port_count;

	/* A host. */
	struct list express;	 /* ACKs and NAKs, which go before all else */
	struct list busy_queues; /* in the order of their turns */
	struct port **routes;	 /* to this host, from each node; made on first use */

	/* A switch. */
	uint64_t buffered_bytes;
};

/* Neither may keep the frame. */
struct fabric_ops {
	void (*sent)(struct fabric *fabric, const struct frame *frame);
	void (*arrived)(struct fabric *fabric, uint32_t host, const struct frame *frame);
};

struct fabric {
	const struct fabric_ops *ops;
	const struct topology *topology;
	uint64_t now_ps;
	struct timers timers; /* others may keep theirs here too, to run in simulated time */
	struct frame_pool frames;

	struct node *nodes;
	struct port *ports; /* link i has ports 2i and 2i + 1, one for each of its ends */
	uint64_t drops[DROP_REASON_COUNT];
};

void fabric_init(struct fabric *fabric, const struct topology *topology,
		 const struct fabric_ops *ops);

/* Every NIC queue must be empty, as it is after fabric_settle. */
void fabric_free(struct fabric *fabric);

/* Runs the events up to that time, and moves the clock there. */
void fabric_advance(struct fabric *fabric, uint64_t until_ps);

/* Runs events until there are none. */
void fabric_settle(struct fabric *fabric);

/* Whether two NICs have a path between them. */
bool fabric_connects(struct fabric *fabric, uint32_t source, uint32_t destination);

/* Adds frames that bypassed the fabric to the counters of the links that they would have used. */
void fabric_count_direct(struct fabric *fabric, uint32_t source, uint32_t destination,
			 const struct counters *sent);
