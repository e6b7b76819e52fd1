/*
 * A store-and-forward switch, with a FIFO for each port and priority in one shared buffer. Ports
 * and cables call these files through the declarations in simulator/fabric/internal.h.
 *
 *     switch.c    forwarding, multicast, queue limits, ECN marks and telemetry
 *     routes.c    shortest paths, ECMP and static routes
 *     paths.c     whether a path is open, and how long and fast that path is
 *     balance.c   flowlets, spraying and adaptive routing
 *     deadlock.c  finds cycles of paused queues
 */
#pragma once

#include "simulator/fabric/internal.h"

enum {
	/* A frame that has crossed this many links is in a routing loop, and is dropped. */
	MAX_HOPS = 64,
};

/* The ports of one switch that are equally near to some destination. */
struct ways {
	struct port *const *ports;
	uint32_t count;
};

/* Returns the index of the way that the hash picks, which differs from switch to switch. */
static inline uint32_t way_by_hash(const struct node *node, struct ways ways, uint32_t hash)
{
	return (uint32_t)((hash * node->salt >> 32) * ways.count >> 32);
}

/* Returns the port by which a switch sends a frame for one NIC, or NULL. */
struct port *route_frame(struct fabric *fabric, struct node *from, const struct frame *frame);

/* Returns the ways among which the switch balances. With ECMP or a static route there are none. */
struct ways balanced_ways(struct fabric *fabric, const struct node *from, uint32_t nic);

/* Fetches the switch's route to the NIC into the cache. */
void route_prefetch(const struct fabric *fabric, const struct node *from, uint32_t nic);

/* Returns where the switch lists the port that ECMP would choose for the frame, or NULL. */
struct port *const *route_guess(struct fabric *fabric, const struct node *from,
				const struct frame *frame);

/* Returns the index of the way by which a switch that does not use ECMP sends the frame. */
uint32_t balance_choose(struct node *node, struct ways ways, const struct frame *frame);

/* Ends all the switch's flowlets, whose ways may no longer exist. */
void balance_forget(struct node *node);
