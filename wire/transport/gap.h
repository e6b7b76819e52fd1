/*
 * When to complain of a missing PSN. The responder uses this for requests, and the completer for
 * read responses.
 *
 * Every packet behind a lost one is out of sequence, and only the first deserves a complaint. But
 * the complaint or the retransmission can be lost too, and waiting out the ACK timer each time
 * would halve the goodput of a fast, lossy link. So the complaint is repeated on evidence that it
 * failed: the PSNs start over and the gap is still there, or twice as many packets go by as recent
 * repairs took. A single loss always draws exactly one complaint.
 */
#pragma once

#include "wire/base/base.h"

struct gap {
	bool open;
	bool repeated;	  /* in this pass, for taking too long */
	uint64_t lowest;  /* of the sequence numbers seen beyond the gap */
	uint32_t packets; /* seen since this pass began */
	uint32_t usual;	  /* packets that a repair takes; 0 until one has been seen */
};

/* A packet arrived beyond the gap. Returns whether to complain. */
bool gap_observe(struct gap *gap, uint64_t sequence);

/* The expected packet arrived. */
void gap_close(struct gap *gap);
