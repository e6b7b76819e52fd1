#include "tests/unit/wire/transport/model.h"

#include <endian.h>
#include <stdio.h>

enum {
	CONTESTED_BYTES = 32
};

#define check(model, condition) cr_assert(condition, "%s: %s", (model)->name, #condition)

static struct model *model_of(const struct end *end)
{
	return container_of(end->rig, struct model, rig);
}

static struct side *side_of(const struct end *end)
{
	return &model_of(end)->sides[end == &end->rig->b];
}

static struct side *peer_of(const struct side *side)
{
	return side_of(side->end->peer);
}

static bool is_send(const struct work *work)
{
	return work->opcode == IBV_WR_SEND || work->opcode == IBV_WR_SEND_WITH_IMM;
}

static bool is_atomic(const struct work *work)
{
	return work->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
	       work->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

static bool has_immediate(const struct work *work)
{
	return work->opcode == IBV_WR_SEND_WITH_IMM || work->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

/* Planning. */

static struct buffers allocate(struct side *side, uint32_t length, uint32_t count)
{
	struct random *random = &side->end->rig->random;
	struct buffers buffers = { .count = count };

	for (uint32_t i = 0; i < count; i++) {
		uint32_t part = i + 1 < count ? random_below(random, length + 1) : length;

		side->allocated += 1 + random_below(random, 8);
		buffers.sges[i] = rig_sge(side->end, side->allocated, part);
		side->allocated += part;
		length -= part;
	}
	cr_assert_leq(side->allocated, side->end->mr.length);
	return buffers;
}

static uint8_t *expected_at(const struct side *side, const struct ibv_sge *sge)
{
	return side->expected + (sge->addr - RIG_IOVA);
}

static void gather(const struct side *side, const struct buffers *buffers, uint8_t *to)
{
	for (uint32_t i = 0; i < buffers->count; i++)
		to = mempcpy(to, expected_at(side, &buffers->sges[i]), buffers->sges[i].length);
}

static void scatter(struct side *side, const struct buffers *buffers, const uint8_t *from,
		    uint32_t length)
{
	for (uint32_t i = 0; i < buffers->count; i++) {
		uint32_t part = MIN(length, buffers->sges[i].length);

		memcpy(expected_at(side, &buffers->sges[i]), from, part);
		from += part;
		length -= part;
	}
}

static void apply(struct side *side, const struct plan *plan)
{
	static uint8_t message[MODEL_MAX_PSNS * MAX_MTU];
	const struct work *work = &plan->work;
	uint8_t *target = peer_of(side)->expected + work->remote_offset;
	uint64_t word;

	if (is_send(work)) {
		gather(side, &plan->local, message);
		scatter(peer_of(side), &plan->remote, message, work->length);
	} else if (work->opcode == IBV_WR_RDMA_READ) {
		scatter(side, &plan->local, target, work->length);
	} else if (is_atomic(work)) {
		scatter(side, &plan->local, target, ATOMIC_BYTES);
		memcpy(&word, target, ATOMIC_BYTES);
		if (work->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
			word += work->swap_or_add;
		else if (word == work->compare)
			word = work->swap_or_add;
		memcpy(target, &word, ATOMIC_BYTES);
	} else {
		gather(side, &plan->local, target);
	}
}

/* Only a fence keeps a later write or atomic from showing in what a read returns. */
static void contest(struct side *side, struct work *work, struct random *random)
{
	if (is_atomic(work)) {
		work->remote_offset = (uint64_t)ATOMIC_BYTES *
				      random_below(random, CONTESTED_BYTES / ATOMIC_BYTES);
		memcpy(&work->compare, peer_of(side)->expected + work->remote_offset, ATOMIC_BYTES);
		work->compare += random_below(random, 2);
	} else {
		work->remote_offset = random_below(random, CONTESTED_BYTES - work->length + 1);
	}
	if (work->opcode != IBV_WR_RDMA_READ && side->contested_read)
		work->flags |= IBV_SEND_FENCE;
	side->contested_read = work->opcode == IBV_WR_RDMA_READ;
}

static void choose_target(struct side *side, struct plan *plan, struct random *random)
{
	struct work *work = &plan->work;

	if (is_send(work)) {
		uint32_t room = plan->flaw == FLAW_SHORT_RECEIVE
					? work->length - 1
					: work->length + random_below(random, 3);

		plan->remote =
			allocate(peer_of(side), room, 1 + random_below(random, MODEL_MAX_SGES));
	} else if (work->length <= CONTESTED_BYTES) {
		contest(side, work, random);
	} else {
		plan->remote = allocate(peer_of(side), work->length, 1);
		work->remote_offset = plan->remote.sges[0].addr - RIG_IOVA;
	}
}

static bool can_have(const struct work *work, enum flaw flaw)
{
	if (flaw == FLAW_LKEY)
		return work->length && !(work->flags & IBV_SEND_INLINE);
	return work->length && is_send(work) == (flaw == FLAW_SHORT_RECEIVE);
}

void model_post(struct model *model, struct side *side, enum ibv_wr_opcode opcode, uint32_t length,
		enum flaw flaw)
{
	struct random *random = &model->rig.random;
	struct plan *plan = &side->plans[side->planned++];
	struct work *work = &plan->work;

	work->opcode = opcode;
	work->length = is_atomic(work) ? ATOMIC_BYTES : length;
	work->unsignalled = random_chance(random, 30);
	work->immediate = (uint32_t)random_bits(random);
	work->swap_or_add = random_bits(random);
	work->flags = random_chance(random, 10) ? IBV_SEND_FENCE : 0;
	work->flags |= random_chance(random, 30) ? IBV_SEND_SOLICITED : 0;
	if (request_kind(SERVICE_RC, opcode)->may_inline && length <= RIG_MAX_INLINE &&
	    random_chance(random, 40))
		work->flags |= IBV_SEND_INLINE;
	plan->flaw = can_have(work, flaw) ? flaw : FLAW_NONE;
	plan->local = allocate(side, work->length, 1 + random_below(random, MODEL_MAX_SGES));
	choose_target(side, plan, random);
	apply(side, plan);

	for (uint32_t i = 0; plan->flaw == FLAW_LKEY && i < plan->local.count; i++)
		plan->local.sges[i].lkey = RIG_BAD_KEY;
	work->rkey = plan->flaw == FLAW_RKEY ? RIG_BAD_KEY : 0;
	work->sges = plan->local.sges;
	work->sge_count = plan->local.count;
	side->flawed |= plan->flaw != FLAW_NONE;
	if (is_send(work) || has_immediate(work))
		peer_of(side)->messages[peer_of(side)->message_count++] = plan;
	rig_post(side->end, *work);
}

void model_post_receives(struct side *side)
{
	while (side->end->receives_posted < side->message_count) {
		const struct plan *plan = side->messages[side->end->receives_posted];
		struct buffers buffers = plan->remote;

		rig_post_scattered(side->end, buffers.sges,
				   is_send(&plan->work) ? buffers.count : 0);
	}
}

/* Judging. */

static bool is_as_expected(const struct side *side, const struct buffers *buffers)
{
	for (uint32_t i = 0; i < buffers->count; i++) {
		const struct ibv_sge *sge = &buffers->sges[i];

		if (memcmp(side->end->memory + (sge->addr - RIG_IOVA), expected_at(side, sge),
			   sge->length) != 0)
			return false;
	}
	return true;
}

static void judge_success(struct model *model, struct side *side)
{
	const struct plan *plan = &side->plans[side->completed];

	check(model, side->succeeded++ == side->completed++);
	check(model, plan->flaw == FLAW_NONE);
	check(model, is_as_expected(side, &plan->local));
	check(model, is_as_expected(peer_of(side), &plan->remote));
}

/* The first request that does not succeed needs a reason. */
static bool is_justified(const struct side *side, enum ibv_wc_status status)
{
	const struct qp *qp = &side->end->qp;
	enum flaw flaw = side->plans[side->completed].flaw;

	switch (status) {
	case IBV_WC_RETRY_EXC_ERR:
		return (side->end->rig->faults || side->end->peer->qp.state == IBV_QPS_ERR) &&
		       side->transmissions[qp->requester.unacked_sequence] >
			       qp->attributes.retry_count;
	case IBV_WC_RNR_RETRY_EXC_ERR:
		/* A duplicated NAK counts twice. */
		return qp->attributes.rnr_retry < 7 &&
		       peer_of(side)->rnr_naks_sent + side->end->rig->faults >
			       qp->attributes.rnr_retry;
	case IBV_WC_LOC_PROT_ERR:
		return flaw == FLAW_LKEY;
	case IBV_WC_REM_ACCESS_ERR:
		return flaw == FLAW_RKEY;
	case IBV_WC_REM_INV_REQ_ERR:
		return flaw == FLAW_SHORT_RECEIVE;
	case IBV_WC_WR_FLUSH_ERR:
		return peer_of(side)->flawed && side->end->counters.refused_request == 1;
	default:
		return false;
	}
}

static void judge_request(struct model *model, struct side *side, const struct ibv_wc *wc)
{
	check(model, wc->wr_id >= side->completed && wc->wr_id < side->planned);
	while (side->completed < wc->wr_id) {
		check(model, side->plans[side->completed].work.unsignalled);
		judge_success(model, side);
	}
	if (wc->status == IBV_WC_SUCCESS) {
		check(model, !side->plans[side->completed].work.unsignalled);
		check(model, wc->byte_len == side->plans[side->completed].work.length);
		judge_success(model, side);
		return;
	}
	if (side->succeeded == side->completed)
		cr_assert(is_justified(side, wc->status), "%s: request %u has status %d",
			  model->name, side->completed, wc->status);
	else
		check(model, wc->status == IBV_WC_WR_FLUSH_ERR);
	side->completed++;
}

static void judge_receive(struct model *model, struct side *side,
			  const struct completion *completion)
{
	const struct ibv_wc *wc = &completion->wc;

	check(model, wc->wr_id == side->receives_completed++);

	const struct plan *plan = side->messages[wc->wr_id];
	const struct work *work = &plan->work;

	if (wc->status != IBV_WC_SUCCESS) {
		check(model,
		      (wc->status == IBV_WC_WR_FLUSH_ERR && side->end->qp.state == IBV_QPS_ERR) ||
			      (wc->status == IBV_WC_LOC_LEN_ERR &&
			       plan->flaw == FLAW_SHORT_RECEIVE) ||
			      (wc->status == IBV_WC_LOC_ACCESS_ERR && plan->flaw == FLAW_RKEY));
		side->receive_failed = true;
		return;
	}
	check(model, !side->receive_failed && plan->flaw == FLAW_NONE);
	check(model, wc->opcode == (is_send(work) ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM));
	check(model, wc->byte_len == work->length);
	check(model, wc->wc_flags == (has_immediate(work) ? IBV_WC_WITH_IMM : 0));
	check(model, !has_immediate(work) || be32toh(wc->imm_data) == work->immediate);
	check(model, completion->solicited == !!(work->flags & IBV_SEND_SOLICITED));
	check(model, is_as_expected(side, &plan->remote));
}

static void on_completed(struct end *end, const struct completion *completion)
{
	if (completion->recv_queue)
		judge_receive(model_of(end), side_of(end), completion);
	else
		judge_request(model_of(end), side_of(end), &completion->wc);
}

static void on_sent(struct end *end, const struct transmission *sent)
{
	struct side *side = side_of(end);
	uint64_t limit = sent->stamp.sequence + sent->stamp.psn_count;

	check(model_of(end), limit <= MODEL_MAX_PSNS);
	if (sent->stamp.kind != FRAME_REQUEST) {
		side->rnr_naks_sent +=
			(sent->packet.syndrome & SYNDROME_TYPE_MASK) == SYNDROME_TYPE_RNR;
		return;
	}
	for (uint64_t i = sent->stamp.sequence; i < limit; i++)
		side->transmissions[i]++;
}

void model_init(struct model *model, struct rig_options options, uint64_t seed)
{
	options.memory_bytes += CONTESTED_BYTES;
	rig_init(&model->rig, options);
	model->rig.random.seed = seed;
	model->rig.sent = on_sent;
	model->rig.completed = on_completed;
	snprintf(model->name, sizeof(model->name), "seed %lu", seed);
	for (int i = 0; i < 2; i++) {
		struct side *side = &model->sides[i];

		*side = (struct side){ .end = i ? &model->rig.b : &model->rig.a,
				       .expected = malloc(options.memory_bytes),
				       .allocated = CONTESTED_BYTES };
		cr_assert_not_null(side->expected);
		memcpy(side->expected, side->end->memory, options.memory_bytes);
	}
}

void model_free(struct model *model)
{
	free(model->sides[0].expected);
	free(model->sides[1].expected);
	rig_free(&model->rig);
}

static bool finish_side(struct model *model, struct side *side)
{
	const struct qp *qp = &side->end->qp;

	check(model, qp->sq.head == qp->sq.tail);
	while (side->completed < side->planned) {
		check(model, side->plans[side->completed].work.unsignalled);
		judge_success(model, side);
	}
	if (qp->state == IBV_QPS_RTS)
		check(model, side->succeeded == side->planned);
	else
		check(model, qp->state == IBV_QPS_ERR && side->end->failure.cause);

	/* A receive is left over only if its message failed, and no flush could reach it. */
	if (peer_of(side)->succeeded == peer_of(side)->planned ||
	    (qp->state == IBV_QPS_ERR && qp->rq))
		check(model, side->receives_completed == side->message_count);
	return qp->state == IBV_QPS_RTS;
}

bool model_finish(struct model *model)
{
	model_post_receives(&model->sides[0]);
	model_post_receives(&model->sides[1]);
	rig_run(&model->rig);

	bool a_succeeded = finish_side(model, &model->sides[0]);
	bool b_succeeded = finish_side(model, &model->sides[1]);

	for (int i = 0; i < 2 && a_succeeded && b_succeeded; i++) {
		const struct side *side = &model->sides[i];

		check(model, memcmp(side->end->memory, side->expected, side->end->mr.length) == 0);
	}
	return a_succeeded && b_succeeded;
}
