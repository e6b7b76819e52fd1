#include "simulator/host/internal.h"

static void note(struct loss *loss, const struct port *port, const char *reason)
{
	loss->count++;
	loss->port = port;
	loss->reason = reason;
}

/* Only the oldest unanswered request matters, since go-back-N sends all later ones in vain. */
static void note_lost_request(struct evidence *evidence, uint64_t sequence, const struct port *port,
			      const char *reason)
{
	if (sequence < evidence->answered)
		return;
	if (!evidence->requests.count || evidence->sequence < evidence->answered ||
	    sequence < evidence->sequence) {
		evidence->sequence = sequence;
		evidence->requests.count = 0;
	}
	if (sequence == evidence->sequence)
		note(&evidence->requests, port, reason);
}

void evidence_note_loss(struct cluster *cluster, const struct frame *frame, const struct port *port,
			const char *reason)
{
	struct host_qp *qp;

	if (frame->kind == FRAME_CM && frame->destination != NO_NIC) {
		note(&cluster->nics[frame->source].lost_cm, port, reason);
		note(&cluster->nics[frame->destination].lost_cm, port, reason);
	} else if (frame->kind == FRAME_REQUEST && frame->sender == CLIENT_PROGRAMS) {
		qp = host_qp_find(cluster, frame->source, frame->source_qpn);
		if (qp)
			note_lost_request(&qp->evidence, frame->sequence, port, reason);
	} else if (frame_is_response(frame) && frame->receiver == CLIENT_PROGRAMS) {
		qp = host_qp_find(cluster, frame->destination, frame->dest_qpn);
		if (qp)
			note(&qp->evidence.replies, port, reason);
	}
}

void evidence_note_arrival(struct cluster *cluster, struct host_qp *qp, const struct frame *frame)
{
	if (frame->corrupted) {
		evidence_note_loss(cluster, frame, NULL, "corrupted on the way");
	} else if (qp && frame_is_response(frame)) {
		bool is_nak = frame->rewinds || opcode_table[frame->opcode].flags & HAS_SACKETH;

		qp->evidence.answered = MAX(qp->evidence.answered, frame->sequence + !is_nak);
		qp->evidence.replies.count = 0;
	}
}

static void note_reads(struct host_qp *qp, const struct qp_view *peer_view)
{
	const struct qp_view *view = host_qp_view(qp);

	/* A limit of 0 refuses every read, so that needs no warning. */
	if (view->failure.cause || !peer_view->max_dest_rd_atomic ||
	    peer_view->state == IBV_QPS_RESET || view->most_reads <= peer_view->max_dest_rd_atomic)
		return;
	qp->evidence.most_reads = view->most_reads;
	qp->evidence.allowed_reads = peer_view->max_dest_rd_atomic;
}

void evidence_note_departure(struct host_qp *qp, enum peer_departure departure)
{
	struct host_qp *peer = host_qp_peer(qp);

	if (!peer || !host_qp_is_aimed_at(peer, qp))
		return;
	note_reads(qp, host_qp_view(peer));
	note_reads(peer, host_qp_view(qp));
	peer->evidence.departure = departure;
	peer->evidence.departed = *host_qp_view(qp);
}
