/*
 * Why a queue pair failed. Its process says what it was doing, and what it found in its own memory.
 * The rest is known only here: which frames were lost, and how the peer was set up. A peer's
 * attributes are read from its shared page, so an explanation needs no help from the peer's
 * process.
 */
#include <arpa/inet.h>

#include "simulator/base/units.h"
#include "simulator/host/accounts.h"
#include "simulator/host/queue_pair.h"
#include "simulator/observe/explain/explain.h"
#include "wire/transport/qp.h"

/* A failure that is being explained. */
struct inquiry {
	const struct host_qp *qp;
	const struct qp_view *view;
	uint64_t sequence; /* the oldest that was not acknowledged */
	struct text *text;

	struct text peer_name;
	const struct host_qp *peer;	 /* NULL unless it is alive */
	const struct qp_view *peer_view; /* as it is, or as it was at its end; or NULL */
};

void explain_loss(struct text *text, const struct loss *loss)
{
	text_add(text, " %s dropped", loss->count == 1 ? "was" : "were");
	if (loss->port)
		text_add(text, " on %s-%s", loss->port->node->model->name,
			 loss->port->far->node->model->name);
	text_add(text, " (%s)", loss->reason);
}

struct text explain_gid(const struct in6_addr *gid)
{
	struct text text = { 0 };

	if (ip_is_ipv4(gid))
		inet_ntop(AF_INET, &gid->s6_addr32[3], text.bytes, sizeof(text.bytes));
	else if (is_lid_address(gid))
		text_add(&text, "LID %u", lid_of_source(gid));
	else
		inet_ntop(AF_INET6, gid, text.bytes, sizeof(text.bytes));
	return text;
}

static uint32_t psn_at(const struct inquiry *inquiry, uint64_t sequence)
{
	return (inquiry->view->sq_psn + (uint32_t)sequence) & PSN_MASK;
}

static uint32_t requests_lost(const struct inquiry *inquiry)
{
	const struct evidence *evidence = &inquiry->qp->evidence;

	return evidence->sequence >= inquiry->sequence ? evidence->requests.count : 0;
}

/* If another queue pair is connected to the failed one, it is probably the peer that was meant. */
static void add_hint(const struct inquiry *inquiry)
{
	const struct host_qp *qp = inquiry->qp;

	list_for_each(struct process, process, &qp->nic->cluster->processes, node) {
		list_for_each(struct host_qp, other, &process->qps, node) {
			if (other == inquiry->peer || other == qp ||
			    !host_qp_is_aimed_at(other, qp))
				continue;
			text_add(inquiry->text, "; %s qp %u is connected to this one, so check %s",
				 other->nic->host->name, other->qpn,
				 other->nic == qp->peer_nic ? "dest_qp_num" : "the GID");
			return;
		}
	}
}

static void add_peer_failure(const struct inquiry *inquiry)
{
	struct failure failure = inquiry->peer_view->failure;

	if (failure.cause >= FAILURE_CAUSE_COUNT || failure.fault >= MEMORY_FAULT_COUNT)
		return;
	text_add(inquiry->text, "%s failed: %s", inquiry->peer_name.bytes,
		 failure.fault ? memory_fault_text[failure.fault]
			       : failure_table[failure.cause].text);
}

/* Each blame_ function tests one cause of a silent peer. If that is the cause, it returns true. */

/* rocefab knows nothing of a queue pair on another machine or in a guest. */
static bool blame_external(const struct inquiry *inquiry)
{
	if (!inquiry->qp->peer_is_external)
		return false;
	text_add(inquiry->text, "%s, which rocefab cannot see into, did not acknowledge PSN %u",
		 inquiry->peer_name.bytes, psn_at(inquiry, inquiry->sequence));
	return true;
}

static bool blame_address(const struct inquiry *inquiry)
{
	if (inquiry->qp->peer_nic || inquiry->qp->peer_is_external)
		return false;
	text_add(inquiry->text, "no host has the GID %s",
		 explain_gid(&inquiry->view->destination).bytes);
	add_hint(inquiry);
	return true;
}

static bool blame_losses(const struct inquiry *inquiry)
{
	const struct evidence *evidence = &inquiry->qp->evidence;
	uint32_t requests = requests_lost(inquiry);
	uint32_t replies = evidence->replies.count;

	if (requests) {
		text_add(inquiry->text, "%u %s of PSN %u", requests,
			 requests == 1 ? "try" : "tries", psn_at(inquiry, evidence->sequence));
		explain_loss(inquiry->text, &evidence->requests);
	}
	if (replies) {
		text_add(inquiry->text, "%s%u %s from %s", requests ? ", and " : "", replies,
			 replies == 1 ? "reply" : "replies", inquiry->peer_name.bytes);
		explain_loss(inquiry->text, &evidence->replies);
	}
	return requests || replies;
}

/* If every try was lost, the peer's state cannot have mattered. */
static bool blame_total_loss(const struct inquiry *inquiry)
{
	uint32_t requests = requests_lost(inquiry);

	return requests &&
	       requests + inquiry->qp->evidence.replies.count > inquiry->view->retry_count &&
	       blame_losses(inquiry);
}

static bool blame_absence(const struct inquiry *inquiry)
{
	const struct evidence *evidence = &inquiry->qp->evidence;
	const char *name = inquiry->peer_name.bytes;
	const char *departure = evidence->departure == PEER_DESTROYED
					? "was destroyed"
					: "went with its process or device";

	if (inquiry->peer)
		return false;
	if (!evidence->departure) {
		text_add(inquiry->text, "%s does not exist", name);
		add_hint(inquiry);
	} else if (evidence->replies.count) {
		text_add(inquiry->text, "%s %s before its last ACK arrived: %u", name, departure,
			 evidence->replies.count);
		explain_loss(inquiry->text, &evidence->replies);
	} else {
		text_add(inquiry->text, "%s %s before it acknowledged PSN %u", name, departure,
			 psn_at(inquiry, inquiry->sequence));
	}
	return true;
}

static bool blame_state(const struct inquiry *inquiry)
{
	const struct qp_view *peer = inquiry->peer_view;
	const char *name = inquiry->peer_name.bytes;

	if (peer->state < IBV_QPS_RTR) {
		text_add(inquiry->text, "%s is in %s, and receives nothing before RTR", name,
			 qp_state_name(peer->state));
		add_hint(inquiry);
	} else if (peer->failure.cause) {
		add_peer_failure(inquiry);
	} else if (peer->state == IBV_QPS_ERR) {
		text_add(inquiry->text,
			 "%s was disconnected or moved to ERR before it acknowledged PSN %u", name,
			 psn_at(inquiry, inquiry->sequence));
	} else {
		return false;
	}
	return true;
}

static bool blame_setup(const struct inquiry *inquiry)
{
	const struct qp_view *view = inquiry->view;
	const struct qp_view *peer = inquiry->peer_view;
	const char *name = inquiry->peer_name.bytes;
	struct text *text = inquiry->text;

	if (inquiry->peer->service != inquiry->qp->service) {
		text_add(text, "%s is of another type", name);
		add_hint(inquiry);
	} else if (!IN6_ARE_ADDR_EQUAL(&peer->destination, &view->source)) {
		text_add(text, "%s is connected to the GID %s, but this one sends from %s", name,
			 explain_gid(&peer->destination).bytes, explain_gid(&view->source).bytes);
		add_hint(inquiry);
	} else if (peer->roce_version != view->roce_version) {
		text_add(text, "the GID at sgid_index is RoCE v%u here, but RoCE v%u at %s",
			 view->roce_version, peer->roce_version, name);
	} else if (!host_qp_is_aimed_at(inquiry->peer, inquiry->qp)) {
		text_add(text, "%s has dest_qp_num %u, and sends its ACKs there", name,
			 inquiry->peer->peer_qpn);
		add_hint(inquiry);
	} else if (peer->rq_psn != view->sq_psn) {
		text_add(text, "the first PSN differs: sq_psn is %u here, but rq_psn is %u at %s",
			 view->sq_psn, peer->rq_psn, name);
	} else {
		return false;
	}
	return true;
}

/* A NAK for a gap spends a retry too, so the retries can end with no timeout at all. */
static bool blame_disorder(const struct inquiry *inquiry)
{
	struct counters counters = accounts_of_qp(inquiry->qp);

	if (counters.local_ack_timeout_err || !counters.packet_seq_err)
		return false;
	text_add(inquiry->text,
		 "no frame was lost, but frames reached %s out of order, and retry_cnt is %u",
		 inquiry->peer_name.bytes, inquiry->view->retry_count);
	return true;
}

static void explain_silence(const struct inquiry *inquiry)
{
	const struct host_qp *qp = inquiry->qp;

	if (blame_address(inquiry) || blame_total_loss(inquiry) || blame_external(inquiry) ||
	    blame_absence(inquiry) || blame_state(inquiry) || blame_setup(inquiry) ||
	    blame_losses(inquiry) || blame_disorder(inquiry))
		return;
	text_add(inquiry->text, "no frame was lost, but %s the ACK timeout of %s",
		 port_stopped_ps(qp->queue.port, qp->queue.priority)
			 ? "pause frames have stopped this NIC for longer than"
			 : "delays, queues or pauses outlasted",
		 format_time(ack_timeout_ps(inquiry->view->timeout)).text);
}

static void explain_with_peer(const struct inquiry *inquiry, enum failure_cause cause)
{
	const struct qp_view *view = inquiry->view;
	const struct qp_view *peer = inquiry->peer_view;
	bool refused = cause == FAILURE_NAK_INVALID_REQUEST || cause == FAILURE_NAK_REMOTE_ACCESS ||
		       cause == FAILURE_NAK_REMOTE_OPERATION;
	bool by_length = cause == FAILURE_REQUEST_LENGTH || cause == FAILURE_BAD_RESPONSE ||
			 (refused && peer->failure.cause == FAILURE_REQUEST_LENGTH);

	if (by_length && peer->mtu != view->mtu) {
		text_add(inquiry->text, "; path_mtu is %u here, but %u at %s", view->mtu, peer->mtu,
			 inquiry->peer_name.bytes);
	} else if (refused && peer->failure.cause) {
		text_add(inquiry->text, "; ");
		add_peer_failure(inquiry);
	}
}

static void explain(const struct inquiry *inquiry, const struct text *detail)
{
	enum failure_cause cause = inquiry->view->failure.cause;
	struct text *text = inquiry->text;

	text_add(text, "%s", failure_table[cause].text);
	if (cause == FAILURE_RETRY_EXCEEDED) {
		text_add(text, ": ");
		explain_silence(inquiry);
	} else if (cause == FAILURE_RNR_RETRY_EXCEEDED) {
		text_add(text, ": %s had no receive posted for %s, and rnr_retry is %u",
			 inquiry->peer_name.bytes, detail->bytes, inquiry->view->rnr_retry);
	} else if (*detail->bytes) {
		text_add(text, ": %s", detail->bytes);
		if (inquiry->peer_view)
			explain_with_peer(inquiry, cause);
	}
}

void explain_failure(struct diagnostics *diagnostics, const struct process *process,
		     const struct control_message *notice)
{
	struct host_qp *qp = process->nic ? host_qp_used_by(process, notice->failure.qpn) : NULL;
	struct failure failure = notice->failure.view.failure;

	if (!qp || failure.cause >= FAILURE_CAUSE_COUNT || failure.fault >= MEMORY_FAULT_COUNT)
		return;

	struct text detail = diagnostics_clean(notice->failure.detail);
	struct inquiry inquiry = {
		.qp = qp,
		.view = &notice->failure.view,
		.sequence = notice->failure.sequence,
		.text = &qp->verdict.explanation,
		.peer = host_qp_peer(qp),
	};

	if (!qp->peer_nic || qp->peer_is_external)
		inquiry.peer_name = explain_gid(&inquiry.view->destination);
	else
		text_add(&inquiry.peer_name, "%s", qp->peer_nic->host->name);
	text_add(&inquiry.peer_name, " qp %u", qp->peer_qpn);
	if (inquiry.peer)
		inquiry.peer_view = host_qp_view(inquiry.peer);
	else if (qp->evidence.departure)
		inquiry.peer_view = &qp->evidence.departed;
	qp->verdict = (struct qp_verdict){ failure, process->cluster->fabric->now_ps, { { 0 } } };
	explain(&inquiry, &detail);
	/* An empty write asks whether the peer is still there, as when both ends are closing. */
	if (notice->failure.carried_nothing && qp->evidence.departure == PEER_DESTROYED &&
	    !requests_lost(&inquiry) && !qp->evidence.replies.count)
		TRACE_QP(qp, "%s", inquiry.text->bytes);
	else
		diagnostics_print(diagnostics, DIAGNOSTIC_EXPLANATION, qp->nic, qp->qpn,
				  inquiry.text);
}

void explain_excess_reads(struct diagnostics *diagnostics, const struct host_qp *qp)
{
	if (!qp->evidence.most_reads)
		return;

	struct text text = { 0 };

	text_add(&text,
		 "%u reads and atomics were outstanding at once, but its peer's max_dest_rd_atomic "
		 "is %u. A NIC may end the connection for that; lower max_rd_atomic",
		 qp->evidence.most_reads, qp->evidence.allowed_reads);
	diagnostics_print(diagnostics, DIAGNOSTIC_WARNING, qp->nic, qp->qpn, &text);
}
