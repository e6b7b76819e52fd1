/*
 * The two ends of a channel under test. Each numbers its records, and expects the other's in order.
 */
#pragma once

#include "wire/channel/channel.h"
#include "wire/packet/packet.h"

#define SECRET UINT64_C(0x5ec2e7)

struct station {
	struct channel *channel;
	uint32_t sent;
	uint32_t received;
};

extern struct station near;
extern struct station far;

void open_both(struct channel_options options);
void close_both(void);

/* Commits a record with a frame of that size. */
void put(struct station *station, uint32_t size);

/* Reads and checks up to that many batches, and then flushes. */
void take(struct station *station, uint32_t batches);

/* Sleeps, as a process would, until the channel is ready. */
void await(const struct station *station);

/* Runs both ends until each has all that the other sent. */
void drain(void);
