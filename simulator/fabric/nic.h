/*
 * The transmit side of a host's NIC. It lives in the simulator, so what leaves the port, and when,
 * does not depend on how the machine schedules the sender.
 *
 * Each queue pair has a queue here, and they take turns a frame at a time. ACKs and NAKs go first,
 * except that none overtakes its own queue pair's read responses.
 *
 * A queue pair hands over only about a millisecond of frames ahead of the wire. Even those would
 * be wasted after a loss, so a sequence or RNR NAK withdraws its unsent requests, and any more that
 * it hands over before it has heard. Withdrawn frames were never sent: they are not counted,
 * captured or lost.
 */
#pragma once

#include "simulator/fabric/fabric.h"

struct nic_queue {
	/* Called as each frame leaves or is withdrawn. Must not submit, nor free the queue. */
	void (*released)(struct nic_queue *queue, const struct frame *frame);
	struct counters *counters;

	struct list turn;
	struct list requests;
	struct list responses;
	bool requests_turn;
	uint32_t frames; /* that the NIC holds for it, ACKs included */
	uint8_t withdrawals;

	/* A frame of a new flow starts its kind's count afresh. */
	struct ledger ledger;
	uint64_t ledger_flows[FRAME_KIND_COUNT];
};

void nic_queue_init(struct nic_queue *queue, struct counters *counters,
		    void (*released)(struct nic_queue *queue, const struct frame *frame));

/* Takes the frame. `withdrawals` is the number of them that the sender had heard of. */
void nic_submit(struct fabric *fabric, struct nic_queue *queue, struct frame *frame,
		uint8_t withdrawals);

/* The sender must then be told the new `withdrawals`, and go back. */
void nic_withdraw(struct fabric *fabric, struct nic_queue *queue);

/* How much a queue pair of this host may hand over at once. */
uint32_t nic_window_bytes(const struct fabric *fabric, uint32_t host);
