/* What each request does to memory, once the responder has accepted it. */
#include <string.h>

#include "wire/transport/internal.h"

/* An empty range touches nothing, so its key is not looked at. */
static bool resolve(struct arrival *arrival, const struct ibv_sge *range, unsigned int access,
		    struct span *span)
{
	if (range->length)
		arrival->fault = keys_resolve(&arrival->memory, range, access, span);
	return !arrival->fault;
}

static struct ibv_sge reth_range(const struct packet *packet)
{
	return (struct ibv_sge){ packet->address, packet->dma_length, packet->rkey };
}

static enum failure_cause append_to_receive(struct qp *qp, struct arrival *arrival,
					    const uint8_t *bytes, uint32_t size)
{
	struct responder *responder = &qp->responder;
	struct accessor memory = arrival->memory;
	struct sge_cursor cursor = { &memory, responder->receive.sges, responder->received_bytes };

	memory.domain = arrival->rq->domain;
	arrival->fault = dma_scatter(cursor, bytes, size);
	responder->received_bytes += size;
	return arrival->fault ? FAILURE_RECEIVE_MEMORY : FAILURE_NONE;
}

static enum failure_cause execute_send(struct qp *qp, struct arrival *arrival)
{
	const struct packet *packet = arrival->packet;
	uint32_t grh_bytes = packet_has(packet, HAS_DETH) ? GRH_BYTES : 0;
	enum failure_cause cause = FAILURE_NONE;

	if ((uint64_t)qp->responder.received_bytes + grh_bytes + packet->payload_bytes >
	    qp->responder.receive.length)
		return FAILURE_RECEIVE_TOO_SMALL;
	if (grh_bytes) {
		uint8_t grh[GRH_BYTES];

		packet_encode_grh(packet, grh);
		cause = append_to_receive(qp, arrival, grh, grh_bytes);
	}
	if (!cause)
		cause = append_to_receive(qp, arrival, packet->payload, packet->payload_bytes);
	if (!cause && packet_has(packet, HAS_IETH)) {
		arrival->fault = keys_invalidate(&arrival->memory, packet->immediate);
		cause = arrival->fault ? FAILURE_REMOTE_INVALIDATE : FAILURE_NONE;
	}
	return cause;
}

/* All that is left is checked for each packet, since its region may have gone meanwhile. */
static enum failure_cause execute_write(struct qp *qp, struct arrival *arrival)
{
	const struct packet *packet = arrival->packet;
	struct ibv_sge *target = &qp->responder.target;
	struct span span = { 0 };

	if (packet_has(packet, IS_FIRST)) {
		qp->counters->rx_write_requests++;
		*target = reth_range(packet);
	}
	if (resolve(arrival, target, IBV_ACCESS_REMOTE_WRITE, &span))
		arrival->fault = dma_write(&span, packet->payload, packet->payload_bytes);
	target->addr += packet->payload_bytes;
	target->length -= packet->payload_bytes;
	qp->responder.received_bytes += packet->payload_bytes;
	return arrival->fault ? FAILURE_REMOTE_MEMORY : FAILURE_NONE;
}

/* The bytes are read later, as each response is sent. */
static enum failure_cause execute_read(struct qp *qp, struct arrival *arrival)
{
	struct ibv_sge range = reth_range(arrival->packet);
	struct span span;

	qp->counters->rx_read_requests++;
	if (!resolve(arrival, &range, IBV_ACCESS_REMOTE_READ, &span))
		return FAILURE_REMOTE_MEMORY;
	replies_add(qp, arrival->packet, 0);
	return FAILURE_NONE;
}

/* With the processor's own atomics, since processes of one host may share the memory. */
static enum failure_cause execute_atomic(struct qp *qp, struct arrival *arrival)
{
	const struct packet *packet = arrival->packet;
	bool is_write = arrival->operation == OPERATION_ATOMIC_WRITE;
	struct ibv_sge range = { packet->address, ATOMIC_BYTES, packet->rkey };
	uint64_t value = packet->compare;
	struct span span = { 0 };

	qp->counters->rx_atomic_requests++;
	if (packet->address % ATOMIC_BYTES != 0)
		return FAILURE_MISALIGNED;
	if (!resolve(arrival, &range, is_write ? IBV_ACCESS_REMOTE_WRITE : IBV_ACCESS_REMOTE_ATOMIC,
		     &span))
		return FAILURE_REMOTE_MEMORY;
	if ((uintptr_t)span.bytes % ATOMIC_BYTES != 0)
		return FAILURE_MISALIGNED;

	uint64_t *word = dma_word(&span);

	if (!word) {
		arrival->fault = MEMORY_UNMAPPED;
		return FAILURE_REMOTE_MEMORY;
	}
	if (arrival->operation == OPERATION_FETCH_ADD) {
		value = __atomic_fetch_add(word, packet->swap_or_add, __ATOMIC_SEQ_CST);
	} else if (arrival->operation == OPERATION_COMPARE_SWAP) {
		__atomic_compare_exchange_n(word, &value, packet->swap_or_add, false,
					    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
	} else if (packet->payload) {
		memcpy(&value, packet->payload, ATOMIC_BYTES);
		__atomic_store_n(word, value, __ATOMIC_SEQ_CST);
	}
	replies_add(qp, packet, value);
	return FAILURE_NONE;
}

/* Earlier writes were released to every processor as they were made, so only checks remain. */
static enum failure_cause execute_flush(struct qp *qp, struct arrival *arrival)
{
	const struct packet *packet = arrival->packet;
	struct ibv_sge range = reth_range(packet);
	unsigned int access = ACCESS_FLUSH_GLOBAL;
	struct span span;

	if (packet->placement & PLACEMENT_PERSISTENT)
		access |= ACCESS_FLUSH_PERSISTENT;
	if (packet->selectivity == SELECTIVITY_REGION)
		arrival->fault = keys_check(&arrival->memory, packet->rkey, access);
	else
		resolve(arrival, &range, access, &span);
	if (arrival->fault)
		return FAILURE_REMOTE_MEMORY;
	replies_add(qp, packet, 0);
	return FAILURE_NONE;
}

enum failure_cause execute_request(struct qp *qp, struct arrival *arrival)
{
	static enum failure_cause (*const execute[])(struct qp *, struct arrival *) = {
		[OPERATION_SEND] = execute_send,
		[OPERATION_WRITE] = execute_write,
		[OPERATION_READ] = execute_read,
		[OPERATION_COMPARE_SWAP] = execute_atomic,
		[OPERATION_FETCH_ADD] = execute_atomic,
		[OPERATION_FLUSH] = execute_flush,
		[OPERATION_ATOMIC_WRITE] = execute_atomic,
	};

	if (packet_has(arrival->packet, IS_FIRST))
		qp->responder.received_bytes = 0;
	return execute[arrival->operation](qp, arrival);
}
