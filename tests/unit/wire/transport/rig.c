#include "tests/unit/wire/transport/rig.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

#include "wire/packet/icrc.h"

enum {
	MAX_MEMORY_BYTES = 1 << 20,
	MAX_FRAMES = 1000000, /* beyond which the two ends are taken to be in a loop */
};

struct flight {
	struct timer arrival;
	struct end *to;
	struct packet packet; /* if there are no bytes */
	size_t size;
	uint8_t bytes[];
};

/* Journals. */

__attribute__((format(printf, 3, 4))) static void
note(const struct rig *rig, struct journal *journal, const char *format, ...)
{
	va_list arguments;

	if (rig->options.quiet || journal->length + 100 > sizeof(journal->text))
		return;

	char *at = stpcpy(journal->text + journal->length, journal->length ? ", " : "");

	va_start(arguments, format);
	at += vsnprintf(at, 90, format, arguments);
	va_end(arguments);
	journal->length = (size_t)(at - journal->text);
}

static const char *packet_name(const struct packet *packet)
{
	static const char *const naks[] = { "nak_sequence", "nak_invalid", "nak_access",
					    "nak_operation" };
	const char *name = packet_info(packet)->name;

	if (packet_info(packet)->operation != OPERATION_ACK)
		return strncmp(name, "rdma_", 5) == 0 ? name + 5 : name;
	if (packet_has(packet, HAS_SACKETH))
		return "sack";
	if (packet->syndrome >= NAK_SEQUENCE_ERROR)
		return naks[packet->syndrome - NAK_SEQUENCE_ERROR];
	return packet->syndrome == SYNDROME_ACK ? "ack" : "nak_rnr";
}

#define NAME(prefix, name) [prefix##name] = #name

static const char *const status_names[] = {
	[IBV_WC_SUCCESS] = "ok",       NAME(IBV_WC_, LOC_LEN_ERR),
	NAME(IBV_WC_, LOC_PROT_ERR),   NAME(IBV_WC_, WR_FLUSH_ERR),
	NAME(IBV_WC_, MW_BIND_ERR),    NAME(IBV_WC_, BAD_RESP_ERR),
	NAME(IBV_WC_, LOC_ACCESS_ERR), NAME(IBV_WC_, REM_INV_REQ_ERR),
	NAME(IBV_WC_, REM_ACCESS_ERR), NAME(IBV_WC_, REM_OP_ERR),
	NAME(IBV_WC_, RETRY_EXC_ERR),  NAME(IBV_WC_, RNR_RETRY_EXC_ERR),
	NAME(IBV_WC_, GENERAL_ERR),
};

static const char *const event_names[] = {
	NAME(IBV_EVENT_, QP_FATAL),	 NAME(IBV_EVENT_, QP_REQ_ERR),
	NAME(IBV_EVENT_, QP_ACCESS_ERR), NAME(IBV_EVENT_, COMM_EST),
	NAME(IBV_EVENT_, SQ_DRAINED),	 NAME(IBV_EVENT_, QP_LAST_WQE_REACHED),
};

/* The queue pairs' owner. */

static void on_complete(struct qp *qp, const struct completion *completion)
{
	struct end *end = container_of(qp, struct end, qp);

	if (completion->recv_queue) {
		end->last_receive = *completion;
	} else {
		end->last_request = *completion;
		atomic_store(&qp->sq.released, completion->release);
	}
	note(end->rig, &end->journal, "%s %u %s", completion->recv_queue ? "receive" : "request",
	     (unsigned int)completion->wc.wr_id, status_names[completion->wc.status]);
	if (end->rig->completed)
		end->rig->completed(end, completion);
}

static void on_event(struct qp *qp, enum ibv_event_type event)
{
	struct end *end = container_of(qp, struct end, qp);

	note(end->rig, &end->journal, "%s", event_names[event]);
}

static void on_failed(struct qp *qp, struct failure failure)
{
	container_of(qp, struct end, qp)->failure = failure;
}

static struct recv_queue *find_srq(struct qp *qp, uint32_t srqn)
{
	return srqn == RIG_SRQN ? &container_of(qp, struct end, qp)->rq : NULL;
}

static uint32_t side(const struct end *end)
{
	return end == &end->rig->b;
}

const uint8_t *rig_pattern(const struct end *end)
{
	static uint64_t words[2][MAX_MEMORY_BYTES / sizeof(uint64_t)];

	if (!words[0][0]) {
		for (size_t i = 0; i < ARRAY_SIZE(words[0]); i++) {
			words[0][i] = hash_mix(0, i);
			words[1][i] = ~words[0][i];
		}
	}
	return (const uint8_t *)words[side(end)];
}

static struct in6_addr gid_of(const struct end *end)
{
	uint8_t host = (uint8_t)(side(end) + 1);

	if (end->rig->options.ipv6)
		return (struct in6_addr){ .s6_addr = { 0x20, 0x01, 0x0d, 0xb8, [15] = host } };
	return ip_from_ipv4((struct in_addr){ htonl(0xc0000200 + host) });
}

static uint32_t qpn_of(const struct end *end)
{
	return 0xa + side(end);
}

void rig_connect(struct end *end)
{
	const struct rig_options *options = &end->rig->options;

	end->qp.attributes = (struct qp_attributes){
		.path = { .source = gid_of(end),
			  .destination = gid_of(end->peer),
			  .hop_limit = 64 },
		.dest_qpn = qpn_of(end->peer),
		.qkey = RIG_QKEY,
		.mtu = options->mtu,
		.sq_psn = options->first_psns[side(end)],
		.rq_psn = options->first_psns[side(end->peer)],
		.access = RIG_ALL_ACCESS,
		.timeout = RIG_TIMEOUT,
		.retry_count = 7,
		.rnr_retry = 7,
		.min_rnr_timer = 1,
		.max_rd_atomic = MAX_RD_ATOMIC,
		.max_dest_rd_atomic = MAX_RD_ATOMIC,
	};
	cr_assert(qp_set_recovery(&end->qp, options->recovery));
	qp_set_state(&end->qp, IBV_QPS_INIT);
	qp_set_state(&end->qp, IBV_QPS_RTR);
	qp_set_state(&end->qp, IBV_QPS_RTS);
}

static void end_init(struct rig *rig, struct end *end, struct end *peer)
{
	static const struct qp_ops ops = { .complete = on_complete,
					   .event = on_event,
					   .failed = on_failed,
					   .find_srq = find_srq };
	static const struct ibv_qp_cap cap = { .max_send_wr = RIG_QUEUE_DEPTH,
					       .max_send_sge = MAX_SGE,
					       .max_inline_data = RIG_MAX_INLINE };
	uint32_t bytes = rig->options.memory_bytes;
	bool xrc = rig->options.service == SERVICE_XRC;

	end->rig = rig;
	end->peer = peer;
	end->memory = malloc(bytes);
	cr_assert(end->memory && keys_init(&end->keys, 16, 5 * side(end)) &&
		  send_queue_init(&end->qp.sq, &cap) &&
		  recv_queue_init(&end->rq, RIG_QUEUE_DEPTH, MAX_SGE));
	memcpy(end->memory, rig_pattern(end), bytes);
	end->mr = (struct region){ .domain = end,
				   .access = RIG_ALL_ACCESS,
				   .iova = RIG_IOVA,
				   .length = bytes,
				   .base = (uintptr_t)end->memory };
	keys_add(&end->keys, &end->mr);
	end->rq.domain = end;
	end->rq.shared = xrc;
	end->qp.ops = &ops;
	end->qp.service = rig->options.service;
	end->qp.memory = (struct accessor){ &end->keys, end, qpn_of(end) };
	end->qp.counters = &end->counters;
	end->qp.rq = xrc ? NULL : &end->rq;
}

void rig_init(struct rig *rig, struct rig_options options)
{
	options.mtu = options.mtu ? options.mtu : RIG_MTU;
	options.memory_bytes = options.memory_bytes ? options.memory_bytes : RIG_MEMORY_BYTES;
	cr_assert_leq(options.memory_bytes, MAX_MEMORY_BYTES);
	memset(rig, 0, sizeof(*rig));
	rig->options = options;
	rig->cable.delay_ps = RIG_DELAY_PS;
	end_init(rig, &rig->a, &rig->b);
	end_init(rig, &rig->b, &rig->a);
	rig_connect(&rig->a);
	rig_connect(&rig->b);
}

static void end_free(struct end *end)
{
	qp_free(&end->qp);
	recv_queue_free(&end->rq);
	keys_free(&end->keys);
	free(end->memory);
}

void rig_free(struct rig *rig)
{
	for (struct timer *timer; (timer = timers_take_due(&rig->flights, NEVER));)
		free(container_of(timer, struct flight, arrival));
	end_free(&rig->a);
	end_free(&rig->b);
}

/* Posting. */

struct ibv_sge rig_sge(const struct end *end, uint32_t offset, uint32_t length)
{
	return (struct ibv_sge){ RIG_IOVA + (uint64_t)offset, length, end->mr.key };
}

static void set_data(struct end *end, struct send_request *request, const struct work *work)
{
	struct ibv_sge only = rig_sge(end, work->offset, work->length);
	const struct ibv_sge *sges = work->sges ? work->sges : &only;
	uint32_t count = work->sges ? work->sge_count : 1;

	only.lkey = work->lkey ? work->lkey : only.lkey;
	if (work->opcode == WR_FLUSH || work->opcode == WR_ATOMIC_WRITE) {
		request->length = work->length;
	} else if (work->flags & IBV_SEND_INLINE) {
		for (uint32_t i = 0; i < count; i++)
			cr_assert(send_request_add_inline(&end->qp.sq, request,
							  end->memory + (sges[i].addr - RIG_IOVA),
							  sges[i].length));
	} else {
		cr_assert(send_request_set_sges(&end->qp.sq, request, sges, count));
	}
}

static void set_target(const struct end *end, struct send_request *request, const struct work *work)
{
	if (work->opcode == IBV_WR_BIND_MW) {
		request->binding = work->binding;
	} else if (end->qp.service == SERVICE_UD) {
		request->datagram.path = end->qp.attributes.path;
		request->datagram.qpn = qpn_of(end->peer);
		request->datagram.qkey = work->qkey ? work->qkey : RIG_QKEY;
	} else {
		request->remote.address = RIG_IOVA + work->remote_offset;
		request->remote.rkey = work->rkey ? work->rkey : end->peer->mr.key;
		request->remote.swap_or_add = work->swap_or_add;
		request->remote.compare = work->compare;
		request->remote.placement = work->placement;
		request->remote.selectivity = work->selectivity;
	}
}

void rig_post(struct end *end, struct work work)
{
	struct send_request *request = send_queue_stage(&end->qp.sq, 0);

	cr_assert_not_null(request);
	request->wr_id = end->requests_posted++;
	request->opcode = work.opcode;
	request->flags = work.flags | (work.unsignalled ? 0 : IBV_SEND_SIGNALED);
	request->immediate = work.immediate;
	request->srqn = work.srqn ? work.srqn : RIG_SRQN;
	set_data(end, request, &work);
	set_target(end, request, &work);
	qp_post(&end->qp, 1);
}

void rig_post_scattered(struct end *end, struct ibv_sge *sges, uint32_t count)
{
	struct ibv_recv_wr wr = { .wr_id = end->receives_posted++,
				  .sg_list = sges,
				  .num_sge = (int)count };

	cr_assert_eq(recv_queue_post(&end->rq, &wr), 0);
	if (!end->rq.shared)
		qp_posted_receives(&end->qp);
}

void rig_post_receive(struct end *end, uint32_t offset, uint32_t length)
{
	struct ibv_sge sge = rig_sge(end, offset, length);

	rig_post_scattered(end, &sge, 1);
}

/* The cable. */

static uint32_t first_psn(const struct end *sender, const struct packet *packet)
{
	return sender->rig->options
		.first_psns[side(packet_has(packet, IS_RESPONSE) ? sender->peer : sender)];
}

void rig_inject(struct end *end, struct packet packet)
{
	packet.opcode |= (uint8_t)end->qp.service;
	packet.psn = (packet.psn + first_psn(end->peer, &packet)) & PSN_MASK;
	if (IN6_IS_ADDR_UNSPECIFIED(&packet.path.source))
		packet.path = end->peer->qp.attributes.path;
	packet.pkey = packet.pkey ? packet.pkey : DEFAULT_PKEY;
	packet.payload = rig_pattern(end->peer);
	qp_receive(&end->qp, &packet, end->rig->now_ps);
}

static void launch(struct end *from, const struct transmission *sent, const uint8_t *frame,
		   bool late)
{
	struct rig *rig = from->rig;
	size_t size = frame ? sent->frame_bytes : 0;
	struct flight *flight = malloc(sizeof(*flight) + size);
	uint64_t extra_ps = late ? rig->cable.delay_ps * random_below(&rig->random, 400) / 100 : 0;

	cr_assert_not_null(flight);
	*flight = (struct flight){ .to = from->peer, .packet = sent->packet, .size = size };
	if (frame)
		memcpy(flight->bytes, frame, size);
	timers_set(&rig->flights, &flight->arrival, rig->now_ps + rig->cable.delay_ps + extra_ps);
}

static void land(struct rig *rig, struct flight *flight)
{
	struct packet packet = flight->packet;

	if (flight->size) {
		memset(&packet, 0xee, sizeof(packet)); /* only what is on the wire may matter */
		cr_assert(packet_decode(&packet, flight->bytes, flight->size));
		cr_assert(icrc_check(flight->bytes, flight->size));
	}
	cr_assert_eq(packet.dest_qpn, qpn_of(flight->to));
	qp_receive(&flight->to->qp, &packet, rig->now_ps);
	free(flight);
}

static bool transmit(struct end *end)
{
	struct rig *rig = end->rig;
	const struct cable *cable = &rig->cable;
	uint8_t buffer[MAX_FRAME_BYTES];
	uint8_t *frame = rig->options.absent_payloads ? NULL : buffer;
	bool had_work = qp_has_work(&end->qp);
	struct transmission sent;

	if (end->busy_until_ps > rig->now_ps || !qp_transmit(&end->qp, rig->now_ps, frame, &sent))
		return false;
	cr_assert(had_work && rig->frames < MAX_FRAMES, "seed %lu", rig->random.seed);

	uint64_t bit = rig->frames < 64 ? FRAME(rig->frames) : 0;
	bool lost = cable->lose & bit || random_chance(&rig->random, cable->loss_percent);
	bool twice =
		cable->duplicate & bit || random_chance(&rig->random, cable->duplicate_percent);
	bool late = random_chance(&rig->random, cable->reorder_percent);

	rig->frames++;
	rig->faults += lost || twice || late;
	rig->last_packet = sent.packet;
	rig->last_packet.payload = NULL;
	end->busy_until_ps = rig->now_ps + cable->frame_ps;
	note(rig, &rig->journal, "%s %d%s", packet_name(&sent.packet),
	     psn_distance(sent.packet.psn, first_psn(end, &sent.packet)), lost ? " lost" : "");
	if (rig->sent)
		rig->sent(end, &sent);
	if (!lost)
		launch(end, &sent, frame, late);
	if (!lost && twice)
		launch(end, &sent, frame, !(cable->duplicate & bit));
	return true;
}

/* Returns when the end next has work. No process is slow here, so every expiry is a timeout. */
static uint64_t serve(struct end *end)
{
	struct rig *rig = end->rig;

	if (qp_tick(&end->qp, rig->now_ps)) {
		note(rig, &rig->journal, "timeout");
		qp_confirm_timeout(&end->qp, end->qp.requester.timer_serial);
	}
	while (transmit(end))
		continue;
	cr_assert(!qp_has_work(&end->qp) || end->busy_until_ps > rig->now_ps,
		  "seed %lu: work, but nothing to send", rig->random.seed);
	return MIN(qp_deadline(&end->qp), qp_has_work(&end->qp) ? end->busy_until_ps : NEVER);
}

static void run_until(struct rig *rig, uint64_t limit_ps)
{
	for (;;) {
		for (struct timer *timer; (timer = timers_take_due(&rig->flights, rig->now_ps));)
			land(rig, container_of(timer, struct flight, arrival));

		uint64_t a_ps = serve(&rig->a);
		uint64_t b_ps = serve(&rig->b);
		uint64_t next_ps = MIN(MIN(a_ps, b_ps), timers_next(&rig->flights));

		if (next_ps == NEVER || next_ps > limit_ps)
			return;
		rig->now_ps = next_ps;
	}
}

void rig_run_for(struct rig *rig, uint64_t duration_ps)
{
	uint64_t limit_ps = rig->now_ps + duration_ps;

	run_until(rig, limit_ps);
	rig->now_ps = limit_ps;
}

void rig_run(struct rig *rig)
{
	run_until(rig, NEVER);
}
