/*
 * The responder decides what becomes of an arriving request packet. By its PSN, the packet is a
 * duplicate, is out of sequence, or is the expected one. The expected packet goes through a chain
 * of checks, takes a receive if it needs one, and is executed.
 *
 * A reliable responder answers a failed check with a NAK, and moves to ERR. An unreliable one drops
 * the message and goes on, unless its own receive was at fault.
 */
#include <endian.h>

#include "wire/packet/lid.h"
#include "wire/transport/internal.h"

/* wc.sl of a RoCE datagram holds the kind of its network header, as mlx5 and rxe report it. */
enum {
	NETWORK_IPV4 = 2,
	NETWORK_IPV6 = 3,
};

bool responder_find_queue(struct qp *qp, uint32_t srqn, struct arrival *arrival)
{
	arrival->memory = qp->memory;
	arrival->rq = qp->rq;
	if (qp->service != SERVICE_XRC)
		return true;
	arrival->rq = qp->ops->find_srq(qp, srqn);
	if (arrival->rq)
		arrival->memory.domain = arrival->rq->domain;
	return arrival->rq != NULL;
}

static enum failure_cause check_opcode(const struct arrival *arrival)
{
	return arrival->operation == OPERATION_RESERVED ? FAILURE_RESERVED_OPCODE : FAILURE_NONE;
}

static enum failure_cause check_opcode_order(struct qp *qp, struct arrival *arrival)
{
	const struct responder *responder = &qp->responder;
	bool fits = packet_has(arrival->packet, IS_FIRST)
			    ? !responder->in_message
			    : responder->in_message && responder->operation == arrival->operation;

	return fits ? FAILURE_NONE : FAILURE_OPCODE_SEQUENCE;
}

static enum failure_cause check_enabled(struct qp *qp, struct arrival *arrival)
{
	static const unsigned int needed[] = {
		[OPERATION_WRITE] = IBV_ACCESS_REMOTE_WRITE,
		[OPERATION_READ] = IBV_ACCESS_REMOTE_READ,
		[OPERATION_COMPARE_SWAP] = IBV_ACCESS_REMOTE_ATOMIC,
		[OPERATION_FETCH_ADD] = IBV_ACCESS_REMOTE_ATOMIC,
		[OPERATION_FLUSH] = ACCESS_FLUSH_GLOBAL,
		[OPERATION_ATOMIC_WRITE] = IBV_ACCESS_REMOTE_WRITE,
	};

	return needed[arrival->operation] & ~qp->attributes.access ? FAILURE_OPERATION_DISABLED
								   : FAILURE_NONE;
}

static enum failure_cause check_srq(struct qp *qp, struct arrival *arrival)
{
	const struct packet *packet = arrival->packet;
	bool changed = qp->service == SERVICE_XRC && qp->responder.in_message &&
		       packet->srqn != qp->responder.srqn;

	return !changed && responder_find_queue(qp, packet->srqn, arrival) ? FAILURE_NONE
									   : FAILURE_UNKNOWN_SRQ;
}

static bool needs_response(enum operation operation)
{
	return operation != OPERATION_SEND && operation != OPERATION_WRITE;
}

static enum failure_cause check_resources(struct qp *qp, struct arrival *arrival)
{
	return needs_response(arrival->operation) && !replies_have_room(qp) ? FAILURE_TOO_MANY_READS
									    : FAILURE_NONE;
}

static bool length_fits(const struct qp *qp, const struct arrival *arrival)
{
	const struct packet *packet = arrival->packet;
	bool first = packet_has(packet, IS_FIRST);
	bool last = packet_has(packet, IS_LAST);
	uint32_t bytes = packet->payload_bytes;

	if (last ? bytes > qp->attributes.mtu || (!first && !bytes) : bytes != qp->attributes.mtu)
		return false;
	if (packet_has(packet, HAS_RETH) && packet->dma_length > MAX_MESSAGE_BYTES)
		return false;
	switch (arrival->operation) {
	case OPERATION_SEND:
		return first || qp->responder.received_bytes + bytes <= MAX_MESSAGE_BYTES;
	case OPERATION_WRITE: {
		uint32_t left = first ? packet->dma_length : qp->responder.target.length;

		return last ? bytes == left : bytes < left;
	}
	case OPERATION_ATOMIC_WRITE:
		return bytes == ATOMIC_BYTES && packet->dma_length == ATOMIC_BYTES;
	default:
		return bytes == 0;
	}
}

static enum failure_cause check_length(struct qp *qp, struct arrival *arrival)
{
	return length_fits(qp, arrival) ? FAILURE_NONE : FAILURE_REQUEST_LENGTH;
}

/* Keys and bounds come last, in execute.c, where the memory is touched. */
static enum failure_cause run_checks(struct qp *qp, struct arrival *arrival)
{
	enum failure_cause cause;

	if ((cause = check_opcode(arrival)) || (cause = check_opcode_order(qp, arrival)) ||
	    (cause = check_enabled(qp, arrival)) || (cause = check_srq(qp, arrival)) ||
	    (cause = check_resources(qp, arrival)))
		return cause;
	return check_length(qp, arrival);
}

/*
 * Completes the current receive. The caller has set the fields of `completion` that depend on the
 * outcome. Returns false if the receive's queue no longer exists.
 */
static bool complete_receive(struct qp *qp, struct completion *completion)
{
	struct arrival source;

	qp->responder.has_receive = false;
	if (!responder_find_queue(qp, qp->responder.srqn, &source))
		return false; /* an XRC SRQ that was destroyed in the middle of the message */
	qp->counters->resp_cqe_error += completion->wc.status != IBV_WC_SUCCESS;
	completion->wc.wr_id = qp->responder.receive.wr_id;
	completion->wc.qp_num = qp->memory.qpn;
	completion->recv_queue = source.rq;
	qp->ops->complete(qp, completion);
	return true;
}

static void describe_infiniband(const struct path *path, struct ibv_wc *wc)
{
	wc->slid = lid_of_source(&path->source);
	if (!wc->slid)
		return;
	wc->sl = level_of_traffic_class(path->traffic_class);
	if (is_lid_address(&path->source))
		wc->wc_flags &= ~(unsigned int)IBV_WC_GRH;
}

static void complete_message(struct qp *qp, const struct arrival *arrival)
{
	const struct packet *packet = arrival->packet;
	struct completion completion = {
		.wc.opcode = arrival->operation == OPERATION_SEND ? IBV_WC_RECV
								  : IBV_WC_RECV_RDMA_WITH_IMM,
		.wc.byte_len = qp->responder.received_bytes,
		.wc.src_qp = qp->attributes.dest_qpn,
		.solicited = packet->solicited,
	};
	struct ibv_wc *wc = &completion.wc;

	if (packet_has(packet, HAS_IMMDT)) {
		wc->wc_flags |= IBV_WC_WITH_IMM;
		wc->imm_data = htobe32(packet->immediate);
	}
	if (packet_has(packet, HAS_IETH)) {
		wc->wc_flags |= IBV_WC_WITH_INV;
		wc->invalidated_rkey = packet->immediate;
	}
	if (packet_has(packet, HAS_DETH)) {
		wc->wc_flags |= IBV_WC_GRH;
		wc->src_qp = packet->source_qpn;
		wc->sl = ip_is_ipv4(&packet->path.source) ? NETWORK_IPV4 : NETWORK_IPV6;
	}
	describe_infiniband(&packet->path, wc);
	complete_receive(qp, &completion);
}

static bool abort_receive(struct qp *qp, enum ibv_wc_status status)
{
	struct completion completion = { .wc.status = status };

	return complete_receive(qp, &completion);
}

void responder_flush(struct qp *qp)
{
	struct responder *responder = &qp->responder;

	replies_abandon(qp);
	if (responder->has_receive)
		abort_receive(qp, IBV_WC_WR_FLUSH_ERR);
	while (qp->rq && !qp->rq->shared && recv_queue_take(qp->rq, &responder->receive))
		abort_receive(qp, IBV_WC_WR_FLUSH_ERR);
}

/*
 * Drops a datagram that does not fit its receive, as Linux's rxe_resp.c does. The queue pair's own
 * receive serves the next datagram (class D), and an SRQ's completes with an error (class E).
 */
static void drop_long_datagram(struct qp *qp)
{
	if (qp->ops->dropped_long_datagram)
		qp->ops->dropped_long_datagram(qp);
	if (qp->rq->shared)
		abort_receive(qp, IBV_WC_REM_INV_REQ_ERR);
}

void responder_fail(struct qp *qp, struct failure failure, uint64_t sequence)
{
	const struct failure_info *info = &failure_table[failure.cause];
	bool own_fault = failure.cause == FAILURE_RECEIVE_TOO_SMALL ||
			 failure.cause == FAILURE_RECEIVE_MEMORY;

	qp->counters->refused_request++;
	qp->responder.in_message = false;
	if (qp->service == SERVICE_UD && failure.cause == FAILURE_RECEIVE_TOO_SMALL) {
		drop_long_datagram(qp);
		return;
	}
	if (qp_is_reliable(qp))
		replies_acknowledge(qp, info->nak, sequence);
	else if (!own_fault)
		return; /* any receive that this message took is kept for the next message */

	/*
	 * The error completes the current receive only if the receive is the failed message's. A
	 * read can fail while its response is being sent, when a later message holds the receive.
	 */
	bool reported = qp->responder.has_receive && sequence == qp->responder.expected_sequence &&
			abort_receive(qp, info->status);

	if (!reported && qp->state != IBV_QPS_ERR)
		qp->ops->event(qp, info->event);
	qp_fail(qp, failure);
}

static void receiver_not_ready(struct qp *qp)
{
	struct responder *responder = &qp->responder;

	qp->counters->out_of_buffer++;
	if (!qp_is_reliable(qp)) {
		responder->in_message = false;
		return;
	}
	replies_acknowledge(qp, SYNDROME_TYPE_RNR | qp->attributes.min_rnr_timer,
			    responder->expected_sequence);
	responder->nak_sent = true;
}

static void note_executed(struct qp *qp, const struct arrival *arrival)
{
	struct responder *responder = &qp->responder;
	const struct packet *packet = arrival->packet;
	uint64_t sequence = responder->expected_sequence;

	responder->operation = arrival->operation;
	responder->in_message = !packet_has(packet, IS_LAST);
	responder->msn += !responder->in_message;
	responder->expected_sequence +=
		arrival->operation == OPERATION_READ ? packets_for(qp, packet->dma_length) : 1;
	/*
	 * A pending NAK is now out of date. It also acknowledged earlier packets, so an ACK
	 * replaces it even if this packet did not ask for one.
	 */
	if (qp_is_reliable(qp) && !needs_response(arrival->operation) &&
	    (packet->ack_request || responder->ack.due))
		replies_acknowledge(qp, SYNDROME_ACK, sequence);
}

static struct refusal refusal_of(const struct arrival *arrival, struct ibv_sge range)
{
	const struct packet *packet = arrival->packet;

	if (packet_has(packet, IS_FIRST))
		range = (struct ibv_sge){ packet->address,
					  packet_has(packet, HAS_RETH) ? packet->dma_length
								       : ATOMIC_BYTES,
					  packet->rkey };
	return (struct refusal){ arrival->operation, range, packet->payload_bytes,
				 packet_has(packet, IS_LAST) };
}

void responder_take_expected(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;
	struct arrival arrival = { .packet = packet, .operation = packet_info(packet)->operation };
	bool uses_receive = arrival.operation == OPERATION_SEND || packet_has(packet, HAS_IMMDT);
	struct ibv_sge target = responder->target;
	enum failure_cause cause = run_checks(qp, &arrival);

	if (!cause) {
		responder->srqn = packet->srqn;
		if (uses_receive && !responder->has_receive) {
			responder->has_receive = recv_queue_take(arrival.rq, &responder->receive);
			if (!responder->has_receive) {
				receiver_not_ready(qp);
				return;
			}
		}
		cause = execute_request(qp, &arrival);
	}
	if (cause) {
		replies_withdraw_receipt(qp);
		responder->refused = refusal_of(&arrival, target);
		responder_fail(qp, (struct failure){ .cause = cause, .fault = arrival.fault },
			       responder->expected_sequence);
		return;
	}
	note_executed(qp, &arrival);
	if (uses_receive && !responder->in_message)
		complete_message(qp, &arrival);
}

/* UC abandons a message that has lost a packet, and starts afresh at any First or Only. */
static void receive_unreliable(struct qp *qp, const struct packet *packet, int32_t ahead)
{
	struct responder *responder = &qp->responder;

	if (ahead != 0 && qp->service == SERVICE_UC) {
		qp->counters->out_of_sequence++;
		responder->in_message = false;
	}
	if (packet_has(packet, IS_FIRST)) {
		responder->expected_sequence += (uint64_t)ahead;
		responder->in_message = false;
	} else if (ahead != 0) {
		return;
	}
	responder_take_expected(qp, packet);
}

void responder_receive(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;
	int32_t ahead = psn_distance(packet->psn, qp->attributes.rq_psn +
							  (uint32_t)responder->expected_sequence);

	if (qp->state == IBV_QPS_RTR && qp->service != SERVICE_UD && !responder->established) {
		responder->established = true;
		qp->ops->event(qp, IBV_EVENT_COMM_EST);
	}
	if (!qp_is_reliable(qp))
		receive_unreliable(qp, packet, ahead);
	else if (ahead || responder->nak_sent)
		recovery_of(qp)->receive_request(qp, packet, ahead);
	else
		responder_take_expected(qp, packet);
}
