/*
 * When a queue pair or a connection attempt fails, the frames that caused the failure are long
 * gone. So their losses are noted as they happen, for simulator/observe/explain to put into words.
 */
#pragma once

#include "simulator/fabric/node.h"
#include "wire/control/control.h"

/* How many frames were lost, and where and why the last of them was. */
struct loss {
	uint32_t count;
	const struct port *port; /* or NULL */
	const char *reason;
};

enum peer_departure {
	PEER_PRESENT,
	PEER_DESTROYED,
	PEER_GONE_WITH_PROCESS,
};

/* What may explain the failure of one queue pair. */
struct evidence {
	uint64_t answered;    /* every request below this sequence number has had its reply */
	uint64_t sequence;    /* of the oldest unanswered request that was lost */
	struct loss requests; /* the lost attempts of that request */
	struct loss replies;  /* lost since the last reply that arrived */
	enum peer_departure departure;
	struct qp_view departed; /* the peer as it was when it went */

	/* If more reads were outstanding than the peer allowed, these are set when either goes. */
	uint8_t most_reads;
	uint8_t allowed_reads;
};
