/* A queue pair's states, and the dispatch of packets to its requester, completer and responder. */
#include <stdatomic.h>
#include <string.h>

#include "wire/transport/internal.h"

enum {
	PKEY_BASE_MASK = 0x7fff
};

const char *qp_state_name(enum ibv_qp_state state)
{
	static const char *const names[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };

	return (size_t)state < ARRAY_SIZE(names) ? names[state] : "an unknown state";
}

void qp_free(struct qp *qp)
{
	qp_set_recovery(qp, (struct recovery_settings){ 0 });
	send_queue_free(&qp->sq);
}

static void reset(struct qp *qp)
{
	qp_set_recovery(qp, (struct recovery_settings){ 0 });
	/* The timer's serial is kept, so that a probe of the old connection is seen as stale. */
	qp->requester = (struct requester){ .timer_serial = qp->requester.timer_serial + 1 };
	qp->responder = (struct responder){ 0 };
	qp->attributes = (struct qp_attributes){ 0 };
	if (qp->receipts)
		memset(qp->receipts, 0, sizeof(*qp->receipts));
	qp->requester.next = qp->requester.started = qp->sq.head = qp->sq.tail;
	atomic_store(&qp->sq.released, qp->sq.tail);
	if (qp->rq && !qp->rq->shared)
		qp->rq->count = 0;
}

void qp_set_state(struct qp *qp, enum ibv_qp_state state)
{
	enum ibv_qp_state before = qp->state;

	qp->state = state;
	replies_address_receipts(qp);
	if (state == before)
		return;
	qp->requester.draining = state == IBV_QPS_SQD;
	switch (state) {
	case IBV_QPS_RESET:
		reset(qp);
		break;
	case IBV_QPS_SQD:
		completer_retire(qp);
		break;
	case IBV_QPS_SQE:
		completer_flush(qp);
		break;
	case IBV_QPS_ERR:
		completer_flush(qp);
		responder_flush(qp);
		if (qp->rq && qp->rq->shared)
			qp->ops->event(qp, IBV_EVENT_QP_LAST_WQE_REACHED);
		break;
	default:
		break;
	}
}

void qp_fail(struct qp *qp, struct failure failure)
{
	if (qp->state == IBV_QPS_ERR)
		return;
	qp->ops->failed(qp, failure);
	qp_set_state(qp, IBV_QPS_ERR);
}

void qp_post(struct qp *qp, uint32_t count)
{
	if (qp->state == IBV_QPS_ERR || qp->state == IBV_QPS_SQE) {
		qp->sq.tail += count;
		completer_flush(qp);
		return;
	}
	while (count--)
		requester_post(qp, send_queue_at(&qp->sq, qp->sq.tail++));
}

void qp_posted_receives(struct qp *qp)
{
	if (qp->state == IBV_QPS_ERR)
		responder_flush(qp);
}

/* Returns NULL if the packet is acceptable, or else the counter of the reason to discard it. */
static uint64_t *screen(const struct qp *qp, const struct packet *packet)
{
	if (qp->state == IBV_QPS_RESET || qp->state == IBV_QPS_INIT || qp->state == IBV_QPS_ERR)
		return &qp->counters->qp_not_ready;
	if (opcode_service(packet->opcode) != qp->service ||
	    (packet->pkey & PKEY_BASE_MASK) != (DEFAULT_PKEY & PKEY_BASE_MASK))
		return &qp->counters->wrong_peer;
	if (qp->service == SERVICE_UD)
		return packet->qkey != qp->attributes.qkey ? &qp->counters->qkey_violation : NULL;
	if (!IN6_ARE_ADDR_EQUAL(&packet->path.source, &qp->attributes.path.destination) ||
	    path_is_roce_v1(&packet->path) != path_is_roce_v1(&qp->attributes.path))
		return &qp->counters->wrong_peer;
	return NULL;
}

void qp_receive(struct qp *qp, const struct packet *packet, uint64_t now_ps)
{
	uint64_t *discarded = screen(qp, packet);

	if (discarded)
		++*discarded;
	else if (packet_has(packet, IS_RESPONSE))
		completer_receive(qp, packet, now_ps);
	else
		responder_receive(qp, packet);
}

/*
 * A receive that is partly filled stays here, since only this process can go on with its message.
 */
void qp_resume_responder(struct qp *qp, const struct responder *responder)
{
	struct responder resumed = *responder;

	resumed.has_receive = qp->responder.has_receive;
	resumed.receive = qp->responder.receive;
	qp->responder = resumed;
}

bool qp_lacks_receive(struct qp *qp, const struct packet *packet)
{
	bool needs_one =
		packet_info(packet)->operation == OPERATION_SEND || packet_has(packet, HAS_IMMDT);

	return needs_one && !qp->responder.has_receive && qp->rq && !qp->rq->count &&
	       !screen(qp, packet);
}

bool qp_has_ack(const struct qp *qp)
{
	return qp->responder.ack.due && (!qp_has_responses(qp) || qp->responder.ack.is_selective);
}

bool qp_has_work(const struct qp *qp)
{
	return qp->responder.ack.due || qp_has_responses(qp) || qp->requester.resend_due ||
	       (qp->requester.next != qp->sq.tail && requester_has_work(qp));
}

bool qp_transmit(struct qp *qp, uint64_t now_ps, uint8_t *frame, struct transmission *out)
{
	/* ACKs go first. Requests and responses take turns, so that neither starves the other. */
	bool requests_first = qp->requests_turn && !qp_has_ack(qp);

	if (!(requests_first && requester_transmit(qp, now_ps, frame, out)) &&
	    !replies_transmit(qp, frame, out) && !requester_transmit(qp, now_ps, frame, out))
		return false;
	qp->requests_turn = out->stamp.kind != FRAME_REQUEST;
	out->frame_bytes = packet_frame_bytes(&out->packet);
	return true;
}

/* The extension headers are left for the caller, since clearing them costs as much as the ICRC. */
void qp_begin_packet(const struct qp *qp, uint8_t opcode, uint32_t psn, struct packet *packet)
{
	packet->path = qp->attributes.path;
	packet->opcode = (uint8_t)(qp->service | opcode);
	/* A NIC sets MigReq on a connection that has no alternate path, which is "migrated". */
	packet->migration_request = qp->service != SERVICE_UD;
	packet->solicited = packet->ack_request = false;
	packet->fecn = packet->becn = false;
	packet->pkey = DEFAULT_PKEY;
	packet->dest_qpn = qp->attributes.dest_qpn;
	packet->psn = psn & PSN_MASK;
	packet->payload_bytes = 0;
	packet->payload = NULL;
}
