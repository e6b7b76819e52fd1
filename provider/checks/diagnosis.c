#include "provider/checks/diagnosis.h"

#include <inttypes.h>
#include <unistd.h>

/*
 * An RNR wait is reported after this long. One RNR NAK can ask for 0.66 s, as rdma_cm's do, so a
 * few of them in a row are normal.
 */
#define NOTABLE_RNR_WAIT_PS (2 * PS_PER_S)

/* A failure that is being put into words. */
struct diagnosis {
	struct qp *qp;
	struct device *device;
	struct failure failure;
	struct text text;
	bool hidden_on_hardware; /* on hardware the mistake could go unnoticed */
};

static const struct {
	const char *name;
	unsigned int access;
} operations[] = {
	[OPERATION_RESERVED] = { "a request", 0 },
	[OPERATION_SEND] = { "a send", 0 },
	[OPERATION_WRITE] = { "a write", IBV_ACCESS_REMOTE_WRITE },
	[OPERATION_READ] = { "a read", IBV_ACCESS_REMOTE_READ },
	[OPERATION_COMPARE_SWAP] = { "a compare-and-swap", IBV_ACCESS_REMOTE_ATOMIC },
	[OPERATION_FETCH_ADD] = { "a fetch-and-add", IBV_ACCESS_REMOTE_ATOMIC },
	[OPERATION_FLUSH] = { "a flush", ACCESS_FLUSH_GLOBAL },
	[OPERATION_ATOMIC_WRITE] = { "an atomic write", IBV_ACCESS_REMOTE_WRITE },
};

static const char *access_name(unsigned int access)
{
	switch (access) {
	case IBV_ACCESS_LOCAL_WRITE:
		return "IBV_ACCESS_LOCAL_WRITE";
	case IBV_ACCESS_REMOTE_WRITE:
		return "IBV_ACCESS_REMOTE_WRITE";
	case IBV_ACCESS_REMOTE_READ:
		return "IBV_ACCESS_REMOTE_READ";
	case IBV_ACCESS_REMOTE_ATOMIC:
		return "IBV_ACCESS_REMOTE_ATOMIC";
	default:
		return "IBV_ACCESS_FLUSH_GLOBAL";
	}
}

void describe_request(struct text *text, const struct send_request *request)
{
	static const char *const names[] = {
		[IBV_WR_RDMA_WRITE] = "a write",
		[IBV_WR_RDMA_WRITE_WITH_IMM] = "a write with immediate",
		[IBV_WR_SEND] = "a send",
		[IBV_WR_SEND_WITH_IMM] = "a send",
		[IBV_WR_SEND_WITH_INV] = "a send with invalidate",
		[IBV_WR_RDMA_READ] = "a read",
		[IBV_WR_ATOMIC_CMP_AND_SWP] = "a compare-and-swap",
		[IBV_WR_ATOMIC_FETCH_AND_ADD] = "a fetch-and-add",
		[IBV_WR_LOCAL_INV] = "an invalidation",
		[IBV_WR_BIND_MW] = "a bind",
		[WR_FLUSH] = "a flush",
		[WR_ATOMIC_WRITE] = "an atomic write",
	};

	text_add(text, "%s", names[request->opcode]);
	if (request->length)
		text_add(text, " of %" PRIu64 " byte%s", request->length, plural(request->length));
	text_add(text, " (wr_id %" PRIu64 ")", request->wr_id);
}

void diagnosis_retire_key(struct device *device, uint32_t key)
{
	device->retired_keys[device->retired_count++ % ARRAY_SIZE(device->retired_keys)] = key;
}

static bool was_retired(const struct device *device, uint32_t key)
{
	for (size_t i = 0; key && i < ARRAY_SIZE(device->retired_keys); i++)
		if (device->retired_keys[i] == key)
			return true;
	return false;
}

static void describe_overrun(struct text *text, const struct ibv_sge *range,
			     const struct region *region)
{
	bool before = range->addr < region->iova;
	uint64_t by = before ? region->iova - range->addr
			     : range->addr - region->iova - region->length + range->length;

	text_add(text,
		 "%#" PRIx64 " %s %" PRIu64 " byte%s %s its region of %" PRIu64
		 " bytes at %#" PRIx64,
		 range->addr, before ? "is" : "runs", by, plural(by),
		 before ? "before" : "past the end of", region->length, region->iova);
}

static void describe_range(struct diagnosis *diagnosis, const struct ibv_sge *range,
			   unsigned int access)
{
	const struct region *region = keys_find(diagnosis->qp->memory.keys, range->lkey);
	bool remote = access & ~(unsigned int)IBV_ACCESS_LOCAL_WRITE;
	struct text *text = &diagnosis->text;

	text_add(text, ": %s %#x", remote ? "rkey" : "lkey", range->lkey);
	if (!region && was_retired(diagnosis->device, range->lkey)) {
		text_add(text, " is stale: its region was deregistered");
		diagnosis->hidden_on_hardware = diagnosis->failure.cause == FAILURE_RECEIVE_MEMORY;
	} else if (!region) {
		text_add(text, " is no key of this process");
	} else if (diagnosis->failure.fault == MEMORY_BAD_KEY) {
		text_add(text, remote ? " is of a window that is not bound" : " is of a window");
	} else if (diagnosis->failure.fault == MEMORY_OTHER_DOMAIN) {
		text_add(text, " belongs to another protection domain or queue pair");
	} else if (diagnosis->failure.fault == MEMORY_NOT_PERMITTED) {
		text_add(text, " lacks %s", access_name(access));
	} else if (diagnosis->failure.fault == MEMORY_OUT_OF_RANGE) {
		text_add(text, ": the range at ");
		describe_overrun(text, range, region);
	} else {
		diagnosis->hidden_on_hardware = !region_is_on_demand(region);
		text_add(text, ": memory in the range at %#" PRIx64 " was unmapped %s", range->addr,
			 diagnosis->hidden_on_hardware
				 ? "or truncated while registered, in a way that rocefab could not "
				   "follow; a NIC would have used the old pages"
				 : "or protected");
	}
}

static bool has_hole(const struct span *span, uint32_t length)
{
	uintptr_t page = (uintptr_t)getpagesize();
	uint8_t byte;

	for (size_t at = 0; at < length; at += page - (uintptr_t)(span->bytes + at) % page)
		if (dma_read(&(struct span){ span->bytes + at, span->pages, span->qpn }, &byte, 1))
			return true;
	return false;
}

/* Finds the SGE that caused the fault, and describes it. */
static void describe_list(struct diagnosis *diagnosis, const struct accessor *memory,
			  const struct ibv_sge *sge, uint64_t length, unsigned int access)
{
	for (; length; length -= MIN(length, sge->length), sge++) {
		struct span span;

		if (!sge->length)
			continue;

		enum memory_fault fault = keys_resolve(memory, sge, access, &span);

		if (!fault && (sge->length >= length || has_hole(&span, sge->length)))
			fault = MEMORY_UNMAPPED;
		if (fault == diagnosis->failure.fault) {
			describe_range(diagnosis, sge, access);
			return;
		}
	}
}

/* Describes a failure that the requester found. */
static void diagnose_request(struct diagnosis *diagnosis)
{
	const struct qp *qp = diagnosis->qp;
	const struct send_request *request = qp_failed_request(qp);
	bool writes = request_kind(qp->service, request->opcode)->needs_response;

	describe_request(&diagnosis->text, request);
	if (diagnosis->failure.cause == FAILURE_LOCAL_MEMORY)
		describe_list(diagnosis, &qp->memory, request->sges, request->length,
			      writes ? IBV_ACCESS_LOCAL_WRITE : 0);
	else if (diagnosis->failure.fault)
		text_add(&diagnosis->text, ": %s", memory_fault_text[diagnosis->failure.fault]);
	else if (diagnosis->failure.cause == FAILURE_LOCAL_LENGTH && qp->service == SERVICE_UD)
		text_add(&diagnosis->text, ": a datagram holds at most %u", qp->attributes.mtu);
}

static void diagnose_receive(struct diagnosis *diagnosis)
{
	const struct qp *qp = diagnosis->qp;
	const struct refusal *refused = qp_refusal(qp);
	const struct receive *receive = qp_current_receive(qp);
	struct text *text = &diagnosis->text;

	text_add(text, "a receive of %" PRIu64 " byte%s (wr_id %" PRIu64 ")", receive->length,
		 plural(receive->length), receive->wr_id);
	if (diagnosis->failure.cause == FAILURE_RECEIVE_TOO_SMALL) {
		text_add(text, " met a message of %s%u", refused->last ? "" : "more than ",
			 qp_received_bytes(qp) + refused->payload_bytes);
		if (qp->service == SERVICE_UD)
			text_add(text, ", and needs %d more for the network header", GRH_BYTES);
	} else if (qp->rq) {
		struct accessor memory = { qp->memory.keys, qp->rq->domain, qp_number(qp) };

		describe_list(diagnosis, &memory, receive->sges, receive->length,
			      IBV_ACCESS_LOCAL_WRITE);
	}
}

static void diagnose_refusal(struct diagnosis *diagnosis)
{
	const struct qp *qp = diagnosis->qp;
	const struct refusal *refused = qp_refusal(qp);
	unsigned int access = operations[refused->operation].access;
	struct text *text = &diagnosis->text;

	text_add(text, "%s", operations[refused->operation].name);
	if (access)
		text_add(text, " of %u byte%s", refused->range.length,
			 plural(refused->range.length));
	switch (diagnosis->failure.cause) {
	case FAILURE_REMOTE_MEMORY:
		describe_range(diagnosis, &refused->range, access);
		break;
	case FAILURE_REMOTE_INVALIDATE:
		text_add(text, ": %s", memory_fault_text[diagnosis->failure.fault]);
		break;
	case FAILURE_OPERATION_DISABLED:
		if (access == IBV_ACCESS_REMOTE_ATOMIC && !diagnosis->device->profile.atomics)
			text_add(text, ": this device has no atomics");
		else
			text_add(text, ": qp_access_flags lacks %s", access_name(access));
		break;
	case FAILURE_REQUEST_LENGTH:
		text_add(text, ", in a packet of %u", refused->payload_bytes);
		break;
	case FAILURE_TOO_MANY_READS:
		text_add(text, ": the limit is %u", qp->attributes.max_dest_rd_atomic);
		break;
	case FAILURE_MISALIGNED:
		text_add(text, " at %#" PRIx64, refused->range.addr);
		break;
	default:
		break;
	}
}

static void diagnose(struct diagnosis *diagnosis, const struct queue_pair *qp)
{
	enum failure_cause cause = diagnosis->failure.cause;

	if (cause == FAILURE_RECEIVE_TOO_SMALL || cause == FAILURE_RECEIVE_MEMORY) {
		diagnose_receive(diagnosis);
	} else if (cause == FAILURE_CQ_OVERRUN) {
		const struct cq *cq =
			qp->send_cq && qp->send_cq->overrun ? qp->send_cq : qp->recv_cq;

		if (cq)
			text_add(&diagnosis->text, "it holds %d, and was not polled in time",
				 cq->ibv.cqe);
	} else if (failure_table[cause].nak) {
		diagnose_refusal(diagnosis);
	} else if (cause != FAILURE_INJECTED_FATAL) {
		diagnose_request(diagnosis);
	}
}

void diagnosis_publish(struct queue_pair *qp)
{
	const struct qp *transport = &qp->endpoint.qp;
	const struct qp_attributes *attributes = &transport->attributes;
	struct qp_view *view = qp->endpoint.view;

	if (transport->state == IBV_QPS_RESET)
		qp->rnr_wait = (struct rnr_wait){ .naks = qp->rnr_wait.naks };
	if (qp->endpoint.engine->failed)
		return;
	*view = (struct qp_view){
		.state = transport->state,
		.failure = transport->state == IBV_QPS_ERR ? view->failure : (struct failure){ 0 },
		.source = attributes->path.source,
		.destination = attributes->path.destination,
		.mtu = attributes->mtu,
		.sq_psn = attributes->sq_psn,
		.rq_psn = attributes->rq_psn,
		.timeout = attributes->timeout,
		.retry_count = attributes->retry_count,
		.rnr_retry = attributes->rnr_retry,
		.roce_version = path_is_roce_v1(&attributes->path) ? 1 : 2,
		.max_dest_rd_atomic = attributes->max_dest_rd_atomic,
		.most_reads = transport->state == IBV_QPS_RESET ? 0 : view->most_reads,
	};
}

/* Returns whether the request that failed was an empty write, with no other behind it. */
static bool carried_nothing(const struct qp *qp)
{
	const struct send_request *request = qp_failed_request(qp);

	return request->opcode == IBV_WR_RDMA_WRITE && !request->length &&
	       qp->sq.head == qp->sq.tail;
}

void diagnosis_report(struct queue_pair *qp, struct failure failure)
{
	struct endpoint *endpoint = &qp->endpoint;
	struct diagnosis diagnosis = { .qp = &endpoint->qp,
				       .device = device_of(endpoint->engine),
				       .failure = failure };
	struct control_packet notice = control_packet(CONTROL_QP_FAILED);

	if (endpoint->engine->failed)
		return;
	endpoint->view->failure = failure;
	diagnose(&diagnosis, qp);
	notice.message.failure.qpn = qp_number(&endpoint->qp);
	notice.message.failure.carried_nothing =
		failure.cause == FAILURE_RETRY_EXCEEDED && carried_nothing(&endpoint->qp);
	notice.message.failure.sequence = qp_unacked_sequence(&endpoint->qp);
	notice.message.failure.view = *endpoint->view;
	notice.message.failure.detail = diagnosis.text;
	engine_notify(endpoint->engine, &notice);
	if (diagnosis.hidden_on_hardware && diagnosis.device->strict)
		send_diagnostic(endpoint->engine, DIAGNOSTIC_ERROR, qp_number(&endpoint->qp),
				&diagnosis.text);
}

void diagnosis_note_long_datagram(struct queue_pair *qp)
{
	struct diagnosis diagnosis = { .qp = &qp->endpoint.qp,
				       .failure.cause = FAILURE_RECEIVE_TOO_SMALL,
				       .text = { "a datagram was dropped: " } };

	if (qp->explained_long_datagram)
		return;
	qp->explained_long_datagram = true;
	diagnose_receive(&diagnosis);
	send_diagnostic(qp->endpoint.engine, DIAGNOSTIC_EXPLANATION, qp_number(diagnosis.qp),
			&diagnosis.text);
}

void diagnosis_report_stale(struct device *device, const struct region *region,
			    const struct stale_access *access)
{
	static const char *const actions[] = {
		[DMA_READ] = "read",
		[DMA_WRITE] = "wrote to",
		[DMA_ATOMIC] = "ran an atomic operation on",
	};
	enum diagnostic_kind kind = access->given_up ? DIAGNOSTIC_ERROR : DIAGNOSTIC_WARNING;
	struct text text = { 0 };

	text_add(&text,
		 "the device %s %#" PRIxPTR
		 ", in memory that was %s while still registered (key %#x"
		 ", %" PRIu64 " bytes at %#" PRIxPTR
		 "). As on a NIC, the region keeps its old pages, "
		 "not those now at that address; look for a stale registration",
		 actions[access->kind], access->address, access->change, region->key,
		 region->length, region->base);
	send_diagnostic(&device->engine, device->strict ? kind : DIAGNOSTIC_EXPLANATION,
			access->qpn, &text);
}

/*
 * With an rnr_retry of 7 the request never fails, so without this report the program would just
 * hang.
 */
void diagnosis_note_rnr(struct queue_pair *qp)
{
	struct engine *engine = qp->endpoint.engine;
	const struct qp *transport = &qp->endpoint.qp;
	struct rnr_wait *wait = &qp->rnr_wait;
	struct text text = { 0 };

	wait->naks = transport->counters->rnr_nak_retry_err;
	if (!wait->since_ps || wait->sequence != qp_unacked_sequence(transport)) {
		wait->sequence = qp_unacked_sequence(transport);
		wait->since_ps = engine->now_ps;
	}
	if (wait->explained || engine->now_ps - wait->since_ps < NOTABLE_RNR_WAIT_PS)
		return;
	wait->explained = true;
	describe_request(&text, qp_oldest_request(transport));
	text_add(&text,
		 " has waited %" PRIu64
		 " s for its peer, qp %u, to post a receive; rnr_retry is %u",
		 (engine->now_ps - wait->since_ps) / PS_PER_S, transport->attributes.dest_qpn,
		 transport->attributes.rnr_retry);
	send_diagnostic(engine, DIAGNOSTIC_EXPLANATION, qp_number(transport), &text);
}

void send_diagnostic(struct engine *engine, enum diagnostic_kind kind, uint32_t qpn,
		     const struct text *text)
{
	struct control_packet notice = control_packet(CONTROL_DIAGNOSTIC);

	notice.message.diagnostic.kind = kind;
	notice.message.diagnostic.qpn = qpn;
	notice.message.diagnostic.text = *text;
	engine_notify(engine, &notice);
}
