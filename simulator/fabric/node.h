/* The state of the fabric's nodes, which are NICs and switches, and of their ports. */
#pragma once

#include "simulator/base/must.h"
#include "simulator/fabric/frame.h"
#include "simulator/topology/topology.h"
#include "wire/base/map.h"
#include "wire/base/timers.h"

/* The rate that a link with no limit is taken to have, wherever a rate is needed. */
#define NOMINAL_RATE_BPS UINT64_C(100000000000)

struct port_counters {
	uint64_t drops; /* on the way into this port's queue, or on its cable */
	uint64_t ecn_marks;
	uint64_t pause_frames; /* that the port sent, including those that resume */
	uint64_t paused_ps;    /* for which any priority was paused; read it with port_paused_ps */
	uint64_t watchdog_trips;
	uint64_t duplicated;
	uint64_t corrupted;
	uint64_t reordered;
	uint64_t max_queue_bytes;
	uint64_t frames; /* that the port sent, pause frames apart */
	uint64_t bytes;
};

/* One priority of a port. */
struct priority_queue {
	/* The frames that wait to leave by the port. A NIC keeps only ACKs, NAKs and CNPs here. */
	_Alignas(CACHE_LINE_BYTES) struct list frames;
	uint64_t queued_bytes;

	/* The bytes that came in by the port, and that are still in the node's buffer. */
	uint64_t shared_bytes;
	uint64_t headroom_bytes;

	uint64_t finish_tag; /* for the port's start-time fair queueing */
};

/*
 * One end of a link: a transmitter, and the direction of the cable that the transmitter drives. The
 * fields are ordered so that a hop reads three cache lines: the state, one queue, and the line
 * where the counters meet the impairments.
 */
struct port {
	struct fabric *fabric;
	struct node *node;
	struct port *far; /* the other end of the link */

	/* Each of these has a bit for each priority. */
	uint8_t waiting;   /* has frames to send */
	uint8_t paused;	   /* has been paused by the far end */
	uint8_t congested; /* has filled its share of the buffer, so the far end must pause */
	uint8_t pause_due; /* must be announced in a pause frame */
	uint8_t flushing;  /* is being emptied by the watchdog */

	bool down;
	bool impaired; /* the cable does more than limit the rate and add a delay */
	bool in_burst; /* of losses */
	bool of_nic;
	bool awaits_free;   /* has more to send, and so an event at `free_ps` */
	uint32_t link_life; /* changes whenever the link goes down or comes up */

	uint64_t queued_bytes;
	uint64_t free_ps; /* when the last frame will have left the transmitter */
	uint64_t last_arrival_ps;
	struct priority_queue queues[PRIORITIES];
	struct port_counters counters;
	struct impairments impairments;
	uint64_t fair_queueing_time;
	uint64_t salt;		 /* for draws: a hash of the seed, the link and the direction */
	struct pausing *pausing; /* allocated on first use */
};

/* The fields are ordered so that a hop through a switch reads one cache line. */
struct node {
	_Alignas(CACHE_LINE_BYTES) bool is_nic;
	bool down;	 /* the node is a NIC whose host is powered off */
	uint8_t express; /* the priorities in which a NIC has an ACK, NAK or CNP to send */

	/* Only a switch uses these. */
	bool only_hashes; /* the switch balances by ECMP, and has no static route */
	uint32_t number;  /* among the switches */
	uint64_t salt;
	struct port **choices; /* each set of ports that some route uses, one after another */

	uint64_t buffer_bytes;
	uint64_t buffered_bytes; /* in use, headroom apart */
	struct pfc_settings pfc;
	const struct topology_node *model;
	struct port **ports;

	/* Only a NIC uses these. */
	struct counters *counters; /* of its host */
	uint64_t drain_bps;
	struct list turns[PRIORITIES]; /* the NIC queues that have frames to send, in turn */
	struct list undrained;	       /* frames that a slow host has yet to take */
	struct timer drain;

	uint32_t port_count;

	/* Only a switch uses these. */
	uint32_t choice_count;
	uint32_t *neighbours;	  /* the switch that each port leads to; see switch/routes.c */
	struct map static_routes; /* from a host's index to a port */
	struct map flowlets;	  /* from a route hash and a destination; see switch/balance.c */
	size_t flowlet_limit;	  /* the count at which ended flowlets are next forgotten */
};

/* Returns the total time for which any of the port's priorities has been paused. */
uint64_t port_paused_ps(const struct port *port);

/* Returns for how long the priority has now been paused without a break, or 0. */
uint64_t port_stopped_ps(const struct port *port, uint8_t priority);

struct ecn_thresholds {
	double min_bytes;
	double max_bytes;
};

/* Returns the depths of queue between which a switch's port marks some frames, at its rate now. */
struct ecn_thresholds port_ecn_thresholds(const struct port *port);

/* Returns whether the NIC's host is powered and its link is up. */
static inline bool nic_is_up(const struct node *nic)
{
	return !nic->down && !nic->ports[0]->down;
}
