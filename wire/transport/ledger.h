/*
 * What has left a host's port for one queue pair. Whoever plays the port keeps the ledger: the
 * simulated NIC, which may withdraw frames that the transport believes sent, or on the direct path
 * the provider.
 */
#pragma once

#include "wire/base/base.h"
#include "wire/transport/counters.h"

enum frame_kind {
	FRAME_REQUEST,
	FRAME_READ_RESPONSE,
	FRAME_ACK, /* a NAK or an atomic's ACK too */
	FRAME_KIND_COUNT,
};

/* A frame's place in its connection, whatever first PSN the application drew. */
struct frame_stamp {
	uint64_t sequence;
	uint32_t psn_count; /* a read request stands for all its responses */
	enum frame_kind kind;
};

struct ledger {
	uint64_t end[FRAME_KIND_COUNT]; /* past the highest sequence number so far */
	uint64_t repeats;
};

/* Counts a departure. Returns 0 for a PSN's first time, and else a number never given before. */
static inline uint64_t ledger_record(struct ledger *ledger, const struct frame_stamp *stamp,
				     size_t frame_bytes, struct counters *counters)
{
	counters->tx_packets++;
	counters->tx_bytes += frame_bytes;
	if (stamp->sequence >= ledger->end[stamp->kind]) {
		ledger->end[stamp->kind] = stamp->sequence + stamp->psn_count;
		return 0;
	}
	counters->retransmitted_packets += stamp->kind != FRAME_ACK;
	return ++ledger->repeats;
}
