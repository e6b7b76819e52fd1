/*
 * The checks of --strict. Most of this file finds send buffers that are changed too early.
 *
 * A send buffer belongs to the device until its completion. But a program may learn in other ways
 * that its message has arrived, from a reply or over TCP. rping and UCX then reuse the buffer,
 * which is harmless, because the peer discards a retransmission of what it already has. So a change
 * is an error only if the peer cannot have had the message yet. There are two such cases:
 *
 *  - The buffer changes before the last packet is first sent. A post would normally send at once,
 *    and so hide this mistake. Strict mode withholds each request briefly, as a busy NIC might.
 *  - The buffer changes before a retransmission that a NAK caused. The NAK shows that the peer
 *    lacks the message.
 *
 * Even then, a plain write is harmless if the program writes to the same place again. That is how a
 * counter or a flag is published, and the peer only sees the newer value early. Such a write
 * becomes a "suspect". The finding is a warning if a later write replaces the suspect's bytes, and
 * an error if none has by the time that the queue pair is destroyed or another write becomes a
 * suspect.
 *
 * Any other change before the completion is a warning, unless a message has come from the peer
 * since the request was sent.
 */
#include "provider/checks/strict.h"

#include <inttypes.h>
#include <isa-l/crc.h>
#include <stdlib.h>

#include "provider/checks/diagnosis.h"
#include "provider/checks/leniency.h"
#include "wire/os/clock.h"
#include "wire/transport/dma.h"

#define WITHHOLD_PS (200 * PS_PER_US)

/*
 * A remote address below this is taken to be an offset in a zero-based region, and not a pointer.
 */
#define LOWEST_POINTER (UINT64_C(4) << 20)

struct watched_request {
	bool has_checksum;
	bool sent;
	uint32_t checksum;
	uint64_t due_ps;

	/*
	 * The queue pair's counts of NAKs and timeouts when the request was last sent, and its
	 * expected sequence number when the request was first sent.
	 */
	uint64_t naks;
	uint64_t timeouts;
	uint64_t received;
};

/* A write whose buffer changed too early, which is harmless if a later write replaces its bytes. */
struct suspect {
	uint64_t address;
	uint64_t length; /* 0 if there is no suspect */
	uint32_t rkey;
	struct text finding;
};

struct watch {
	struct queue_pair *qp;
	struct timer timer;
	uint64_t withheld_from;
	struct suspect suspect;
	bool reported_late_receive;
	bool reported[DIAGNOSTIC_KIND_COUNT]; /* each kind is reported only once */
	struct watched_request requests[];    /* one for each slot of the send queue */
};

static struct watched_request *watched_at(const struct queue_pair *qp, uint64_t index)
{
	return &qp->watch->requests[index & qp->endpoint.qp.sq.slot_mask];
}

static void report(struct queue_pair *qp, enum diagnostic_kind kind, const struct text *text)
{
	if (!qp->watch->reported[kind])
		send_diagnostic(qp->endpoint.engine, kind, qp_number(&qp->endpoint.qp), text);
	qp->watch->reported[kind] = true;
}

/* Send buffers. */

static bool has_buffer(const struct qp *qp, const struct send_request *request)
{
	return request->length && !(request->flags & IBV_SEND_INLINE) &&
	       !request_kind(qp->service, request->opcode)->local && request->opcode != WR_FLUSH &&
	       request->opcode != WR_ATOMIC_WRITE;
}

/*
 * Computes the buffer's checksum. Returns false if it is unreadable, which the transport will
 * report.
 */
static bool take_checksum(const struct qp *qp, const struct send_request *request, uint32_t *sum)
{
	uint8_t bytes[MAX_MTU];

	*sum = 0;
	for (uint32_t at = 0; at < request->length; at += sizeof(bytes)) {
		uint32_t size = (uint32_t)MIN(sizeof(bytes), request->length - at);

		if (dma_gather((struct sge_cursor){ &qp->memory, request->sges, at }, bytes, size))
			return false;
		*sum = crc32_gzip_refl(*sum, bytes, size);
	}
	return true;
}

/*
 * Returns whether `request` writes over all of the suspect's range. The keys may differ, since a
 * program may register the same memory twice. But a low address is an offset into a zero-based
 * region or window, so for such an address the keys must match.
 */
static bool overwrites(const struct send_request *request, const struct suspect *suspect)
{
	return (request->opcode == IBV_WR_RDMA_WRITE ||
		request->opcode == IBV_WR_RDMA_WRITE_WITH_IMM) &&
	       (suspect->address >= LOWEST_POINTER || request->remote.rkey == suspect->rkey) &&
	       request->remote.address <= suspect->address &&
	       request->remote.address + request->length >= suspect->address + suspect->length;
}

static void report_suspect(struct queue_pair *qp, enum diagnostic_kind verdict)
{
	struct suspect *suspect = &qp->watch->suspect;

	if (!suspect->length)
		return;
	if (verdict == DIAGNOSTIC_WARNING)
		text_add(&suspect->finding, "; a later write replaced it");
	report(qp, verdict, &suspect->finding);
	suspect->length = 0;
}

static void suspect_write(struct queue_pair *qp, uint64_t index, const struct text *finding)
{
	const struct send_queue *sq = &qp->endpoint.qp.sq;
	const struct send_request *request = send_queue_at(sq, index);
	struct suspect *suspect = &qp->watch->suspect;

	report_suspect(qp, DIAGNOSTIC_ERROR);
	*suspect = (struct suspect){ request->remote.address, request->length, request->remote.rkey,
				     *finding };
	while (suspect->length && ++index < sq->tail)
		if (overwrites(send_queue_at(sq, index), suspect))
			report_suspect(qp, DIAGNOSTIC_WARNING);
}

static void check_buffer(struct queue_pair *qp, uint64_t index, enum diagnostic_kind kind,
			 const char *when)
{
	const struct send_request *request = send_queue_at(&qp->endpoint.qp.sq, index);
	struct watched_request *watched = watched_at(qp, index);
	struct text text = { "the buffer of " };
	uint32_t checksum;

	if (!take_checksum(&qp->endpoint.qp, request, &checksum) || checksum == watched->checksum)
		return;
	watched->has_checksum = false;
	describe_request(&text, request);
	text_add(&text, " at %#" PRIx64 " was changed before its completion, %s",
		 (uint64_t)request->sges[0].addr, when);
	if (kind == DIAGNOSTIC_ERROR && request->opcode == IBV_WR_RDMA_WRITE)
		suspect_write(qp, index, &text);
	else
		report(qp, kind, &text);
}

static void release_due(struct timer *timer)
{
	struct watch *watch = container_of(timer, struct watch, timer);
	struct endpoint *endpoint = &watch->qp->endpoint;
	struct send_queue *sq = &endpoint->qp.sq;
	uint64_t index = MAX(watch->withheld_from, sq->head);

	for (; index < sq->tail && watched_at(watch->qp, index)->due_ps <= endpoint->engine->now_ps;
	     index++)
		send_queue_at(sq, index)->withheld = false;
	watch->withheld_from = index;
	if (index < sq->tail)
		timers_set(&endpoint->engine->timers, timer, watched_at(watch->qp, index)->due_ps);
	endpoint_schedule(endpoint);
}

void strict_posting(struct queue_pair *qp, uint64_t index)
{
	struct engine *engine = qp->endpoint.engine;
	const struct qp *transport = &qp->endpoint.qp;
	struct send_request *request = send_queue_at(&transport->sq, index);
	struct watched_request *watched = watched_at(qp, index);

	*watched = (struct watched_request){ 0 };
	if (overwrites(request, &qp->watch->suspect))
		report_suspect(qp, DIAGNOSTIC_WARNING);
	if (!has_buffer(transport, request) || request->length > MAX_MESSAGE_BYTES)
		return;
	/* No checksum is taken of a fenced request, whose buffer an earlier read may still fill. */
	if (!request_kind(transport->service, request->opcode)->needs_response &&
	    !(request->flags & IBV_SEND_FENCE))
		watched->has_checksum = take_checksum(transport, request, &watched->checksum);
	request->withheld = true;
	watched->due_ps = engine_time_ps(engine) + WITHHOLD_PS;
	if (!timer_is_set(&qp->watch->timer))
		timers_set(&engine->timers, &qp->watch->timer, watched->due_ps);
}

void strict_sending(struct qp *transport)
{
	struct queue_pair *qp = owner_of(transport);
	uint64_t index = qp_sending_index(transport);
	struct watched_request *watched = watched_at(qp, index);
	uint64_t naks =
		transport->counters->rnr_nak_retry_err + transport->counters->packet_seq_err;
	uint64_t timeouts = transport->counters->local_ack_timeout_err;
	struct qp_view *view = qp->endpoint.view;

	/* rocefab compares this with the peer's limit. */
	view->most_reads = MAX(view->most_reads, qp_sending_reads(transport));
	if (!watched->has_checksum || !qp_is_sending_last_packet(transport))
		return;
	if (!watched->sent)
		check_buffer(qp, index, DIAGNOSTIC_ERROR, "and before the device had read it");
	else if (naks != watched->naks && timeouts == watched->timeouts)
		check_buffer(qp, index, DIAGNOSTIC_ERROR, "and then had to be sent again");
	if (!watched->sent)
		watched->received = qp_expected_sequence(transport);
	watched->sent = true;
	watched->naks = naks;
	watched->timeouts = timeouts;
}

void strict_completed(struct queue_pair *qp, uint64_t index)
{
	const struct qp *transport = &qp->endpoint.qp;
	const struct watched_request *watched = watched_at(qp, index);

	if (watched->has_checksum && qp_is_reliable(transport) &&
	    watched->received == qp_expected_sequence(transport))
		check_buffer(qp, index, DIAGNOSTIC_WARNING, "which a lost frame would have shown");
}

/* Receives. */

void strict_check_receives(struct queue_pair *qp)
{
	struct endpoint *endpoint = &qp->endpoint;

	if (endpoint->engine->failed)
		return;
	if (endpoint->longest_hold_ps > EXCUSED_WAIT_PS)
		leniency_report(device_of(endpoint->engine), LENIENCY_LATE_RECEIVE);
	if (!endpoint->qp.counters->out_of_buffer || qp->watch->reported_late_receive)
		return;
	qp->watch->reported_late_receive = true;

	struct text text = { "a receive came too late: a message had found none, and " };

	text_add(&text, "%s",
		 qp_is_reliable(&endpoint->qp) ? "drew an RNR NAK. With an rnr_retry of 0, or on "
						 "iWARP, that ends the connection"
					       : "was dropped");
	send_diagnostic(endpoint->engine, DIAGNOSTIC_WARNING, qp_number(&endpoint->qp), &text);
}

/* Regions. */

static bool names_key(const struct ibv_sge *sge, uint64_t length, uint32_t key)
{
	for (; length; length -= MIN(length, sge->length), sge++)
		if (sge->length && sge->lkey == key)
			return true;
	return false;
}

static bool is_used_by_request(const struct qp *qp, uint32_t key, struct text *text)
{
	for (uint64_t index = qp->sq.head; index < qp->sq.tail; index++) {
		const struct send_request *request = send_queue_at(&qp->sq, index);

		if (has_buffer(qp, request) && names_key(request->sges, request->length, key)) {
			text_add(text, "before the completion of ");
			describe_request(text, request);
			return true;
		}
	}
	return false;
}

static bool is_used_by_peer(const struct qp *qp, uint32_t key, struct text *text)
{
	bool used = qp_peer_is_using_key(qp, key);

	if (used)
		text_add(text, "in the middle of the peer's write or read");
	return used;
}

static bool is_used_by_receive(const struct qp *qp, uint32_t key, struct text *text)
{
	for (uint32_t i = 0; qp->rq && i < qp->rq->count; i++) {
		struct receive receive;

		recv_queue_peek(qp->rq, i, &receive);
		if (names_key(receive.sges, receive.length, key)) {
			text_add(text,
				 "under a posted receive (wr_id %" PRIu64
				 "), which a message would now fail",
				 receive.wr_id);
			return true;
		}
	}
	return false;
}

/*
 * A posted receive is only a warning, since many programs leave unused receives posted at the end.
 */
void strict_deregistering(struct device *device, const struct region *region)
{
	struct text opening = { 0 };

	text_add(&opening, "the region of %" PRIu64 " bytes at %#" PRIxPTR " was deregistered ",
		 region->length, region->base);
	list_for_each(struct endpoint, endpoint, &device->engine.endpoints, node) {
		struct queue_pair *qp = owner_of(&endpoint->qp);
		struct text text = opening;

		if (endpoint->qp.state < IBV_QPS_RTR || endpoint->qp.state == IBV_QPS_ERR)
			continue;
		if (is_used_by_request(&endpoint->qp, region->key, &text) ||
		    is_used_by_peer(&endpoint->qp, region->key, &text))
			report(qp, DIAGNOSTIC_ERROR, &text);
		else if (is_used_by_receive(&endpoint->qp, region->key, &text))
			report(qp, DIAGNOSTIC_WARNING, &text);
	}
}

/*
 * Completion queues. A CQ needs room for every request, signalled or not, since all complete in
 * ERR.
 */

static void check_depth(struct queue_pair *qp, struct cq *cq)
{
	const struct recv_queue *rq = qp->endpoint.qp.rq;
	uint64_t depth = (uint32_t)cq->ibv.cqe;
	uint64_t demand = cq->demand + (cq == qp->recv_cq && rq->shared ? rq->max_receives : 0);
	struct text text = { 0 };

	if (demand <= depth || cq->ignores_overrun || cq->found_small)
		return;
	cq->found_small = true;
	text_add(&text,
		 "its CQ holds %d completion%s, but the queues that feed it can make %" PRIu64,
		 cq->ibv.cqe, plural(depth), demand);
	send_diagnostic(qp->endpoint.engine, DIAGNOSTIC_WARNING, qp_number(&qp->endpoint.qp),
			&text);
}

struct watch *strict_new_watch(struct queue_pair *qp)
{
	size_t slots = qp->endpoint.qp.sq.slot_mask + 1;
	struct watch *watch = calloc(1, sizeof(*watch) + slots * sizeof(watch->requests[0]));

	if (watch) {
		watch->qp = qp;
		watch->timer.fire = release_due;
	}
	return watch;
}

void strict_opened(struct queue_pair *qp)
{
	if (qp->send_cq)
		qp->send_cq->demand += qp->cap.max_send_wr;
	if (qp->recv_cq) {
		qp->recv_cq->demand += qp->cap.max_recv_wr;
		check_depth(qp, qp->recv_cq);
	}
	if (qp->send_cq)
		check_depth(qp, qp->send_cq);
}

void strict_closed(struct queue_pair *qp)
{
	report_suspect(qp, DIAGNOSTIC_ERROR);
	timers_cancel(&qp->endpoint.engine->timers, &qp->watch->timer);
	if (qp->send_cq)
		qp->send_cq->demand -= qp->cap.max_send_wr;
	if (qp->recv_cq)
		qp->recv_cq->demand -= qp->cap.max_recv_wr;
}

/* Leaks. */

static const char *const object_names[OBJECT_KIND_COUNT] = {
	[OBJECT_PD] = "protection domain",
	[OBJECT_TD] = "thread domain",
	[OBJECT_MR] = "region",
	[OBJECT_MW] = "window",
	[OBJECT_DM] = "device buffer",
	[OBJECT_AH] = "address handle",
	[OBJECT_CQ] = "CQ",
	[OBJECT_SRQ] = "SRQ",
	[OBJECT_XRCD] = "XRC domain",
	[OBJECT_QP] = "queue pair",
};

/* Programs often ignore what a destroy returns, so this names the first mistake of each kind. */
static void check_refused_destroys(const struct context *context)
{
	bool reported[OBJECT_KIND_COUNT] = { false };

	list_for_each(struct object, object, &context->objects, node) {
		struct text text = { 0 };

		if (!object->destroy_was_refused || reported[object->kind])
			continue;
		reported[object->kind] = true;
		text_add(&text,
			 "a destroy was refused with EBUSY, and its %s has leaked; first destroy "
			 "what uses it",
			 object_names[object->kind]);
		send_diagnostic(context->engine, DIAGNOSTIC_WARNING, 0, &text);
	}
}

void strict_check_leaks(const struct context *context, const char *when)
{
	struct text text = { 0 };
	const char *separator = ":";

	if (list_empty(&context->objects))
		return;
	check_refused_destroys(context);
	text_add(&text, "leaked at %s", when);
	for (size_t kind = 0; kind < OBJECT_KIND_COUNT; kind++) {
		if (!context->counts[kind])
			continue;
		text_add(&text, "%s %u %s%s", separator, context->counts[kind], object_names[kind],
			 plural(context->counts[kind]));
		separator = ",";
	}
	send_diagnostic(context->engine, DIAGNOSTIC_WARNING, 0, &text);
}

void strict_exiting(struct device *device)
{
	list_for_each(struct endpoint, endpoint, &device->engine.endpoints, node)
		report_suspect(owner_of(&endpoint->qp), DIAGNOSTIC_ERROR);
	list_for_each(struct context, context, &device->contexts, node)
		strict_check_leaks(context, "exit");
}
