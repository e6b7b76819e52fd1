/*
 * Read-only views of a queue pair's progress, for code that reports on it or checks how it is used.
 * Such code calls these functions, and does not read struct requester or struct responder.
 */
#pragma once

#include "wire/transport/qp.h"

/* Returns the queue pair's number. */
static inline uint32_t qp_number(const struct qp *qp)
{
	return qp->memory.qpn;
}

/* Returns the sequence number of the oldest request packet that has not been acknowledged. */
static inline uint64_t qp_unacked_sequence(const struct qp *qp)
{
	return qp->requester.unacked_sequence;
}

/* Returns the sequence number that follows the highest one sent so far. */
static inline uint64_t qp_sent_sequence(const struct qp *qp)
{
	return qp->requester.sent_sequence;
}

/* Returns the sequence number of the request that the responder expects next. */
static inline uint64_t qp_expected_sequence(const struct qp *qp)
{
	return qp->responder.expected_sequence;
}

/* Returns whether the queue pair is in SQD, and a request that it has begun is not complete. */
static inline bool qp_is_draining(const struct qp *qp)
{
	return qp->requester.draining;
}

/* Returns the oldest send request that has not completed. There must be one. */
static inline const struct send_request *qp_oldest_request(const struct qp *qp)
{
	return send_queue_at(&qp->sq, qp->sq.head);
}

/* During ops->failed, after a failure of the requester: returns the request that failed. */
static inline const struct send_request *qp_failed_request(const struct qp *qp)
{
	return send_queue_at(&qp->sq, qp->sq.head - 1);
}

/* During ops->failed, after a failure of the responder: returns the packet that was refused. */
static inline const struct refusal *qp_refusal(const struct qp *qp)
{
	return &qp->responder.refused;
}

/* Returns the receive that the responder took last. */
static inline const struct receive *qp_current_receive(const struct qp *qp)
{
	return &qp->responder.receive;
}

/* Returns how many bytes of its current message the responder has placed in memory. */
static inline uint32_t qp_received_bytes(const struct qp *qp)
{
	return qp->responder.received_bytes;
}

/* During ops->sending: returns the index in the send queue of the request that is being sent. */
static inline uint64_t qp_sending_index(const struct qp *qp)
{
	return qp->requester.next;
}

/* During ops->sending: returns how many reads and atomics will be outstanding after this packet. */
static inline uint8_t qp_sending_reads(const struct qp *qp)
{
	const struct requester *requester = &qp->requester;
	const struct send_request *request = send_queue_at(&qp->sq, requester->next);

	return (uint8_t)(requester->outstanding_reads +
			 (request_kind(qp->service, request->opcode)->needs_response &&
			  requester->next_sequence >= requester->sent_sequence));
}

/* During ops->sending: returns whether the packet about to be built has its request's last PSN. */
static inline bool qp_is_sending_last_packet(const struct qp *qp)
{
	const struct send_request *request = send_queue_at(&qp->sq, qp->requester.next);

	return qp->requester.next_sequence + 1 == request->sequence + request->psn_count;
}

/* Returns whether the peer is in the middle of a reliable write or a read that uses `rkey`. */
static inline bool qp_peer_is_using_key(const struct qp *qp, uint32_t rkey)
{
	const struct responder *responder = &qp->responder;
	bool used = qp_is_reliable(qp) && responder->in_message &&
		    responder->operation == OPERATION_WRITE && responder->target.lkey == rkey;

	for (uint64_t i = responder->answering; i < responder->resource_count; i++) {
		const struct resource *resource = &responder->resources[i % MAX_RD_ATOMIC];

		used |= resource->operation == OPERATION_READ && !resource->answered &&
			resource->unsent.lkey == rkey;
	}
	return used;
}
