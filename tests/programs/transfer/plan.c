/*
 * Every request has memory of its own, with gaps between the pieces, so a stray byte shows as well
 * as a missing one. The atomics of a queue pair share a word, so one that ran twice shows too.
 */
#include "tests/programs/transfer/plan.h"

#include <string.h>

#include "wire/base/base.h"

enum {
	MAX_GAP_BYTES = 24,
	WORD_BYTES = sizeof(uint64_t),
};

static const struct operation operations[] = {
	{ "send", IBV_WR_SEND, IBV_WC_SEND, .takes_receive = true },
	{ "send-imm", IBV_WR_SEND_WITH_IMM, IBV_WC_SEND, .takes_receive = true,
	  .has_immediate = true },
	{ "write", IBV_WR_RDMA_WRITE, .completion = IBV_WC_RDMA_WRITE },
	{ "write-imm", IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WC_RDMA_WRITE, .takes_receive = true,
	  .has_immediate = true },
	{ "read", IBV_WR_RDMA_READ, .completion = IBV_WC_RDMA_READ },
	{ "fetch-add", IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WC_FETCH_ADD, .is_atomic = true },
	{ "compare-swap", IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WC_COMP_SWAP, .is_atomic = true },
};

struct planner {
	struct plan *plan;
	const struct settings *settings;
	uint64_t random;
};

/* SplitMix64. */
static uint64_t next_random(uint64_t *state)
{
	uint64_t value = *state += 0x9e3779b97f4a7c15;

	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
	value = (value ^ value >> 27) * 0x94d049bb133111eb;
	return value ^ value >> 31;
}

static uint32_t below(struct planner *planner, uint32_t limit)
{
	return (uint32_t)(next_random(&planner->random) % limit);
}

static const struct operation *choose_operation(struct planner *planner)
{
	const char *name = planner->settings->operation;

	if (!name)
		return &operations[below(planner, ARRAY_SIZE(operations))];
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++)
		if (strcmp(name, operations[i].name) == 0)
			return &operations[i];
	errx(EXIT_FAILURE, "unknown operation '%s'", name);
}

static uint32_t choose_length(struct planner *planner)
{
	if (planner->settings->size)
		return planner->settings->size;

	switch (below(planner, 4)) {
	case 0: /* empty, or any amount of padding */
		return below(planner, 9);
	case 1: /* round the end of a packet */
		return planner->settings->mtu * (1 + below(planner, 3)) + below(planner, 3) - 1;
	default:
		return below(planner, 2U << below(planner, 18));
	}
}

static struct pieces place(struct planner *planner, enum side side, uint32_t length, int count)
{
	size_t *end = &planner->plan->bytes[side];
	struct pieces pieces = { .count = count };

	for (int i = 0; i < count; i++) {
		uint32_t part = i == count - 1 ? length : below(planner, length + 1);

		pieces.list[i] = (struct ibv_sge){ .addr = *end, .length = part };
		*end += part + 1 + below(planner, MAX_GAP_BYTES);
		length -= part;
	}
	return pieces;
}

static struct step choose_step(struct planner *planner, uint32_t qp, bool last)
{
	struct step step = { .operation = choose_operation(planner) };
	enum ibv_wc_opcode kind = step.operation->completion;

	if (last || below(planner, 2))
		step.flags |= IBV_SEND_SIGNALED;
	if (below(planner, 16) == 0)
		step.flags |= IBV_SEND_FENCE;
	if (step.operation->is_atomic) {
		step.length = WORD_BYTES;
		step.pieces[CLIENT] = place(planner, CLIENT, WORD_BYTES, 1);
		step.pieces[SERVER] = (struct pieces){
			{ { .addr = (uint64_t)qp * WORD_BYTES, .length = WORD_BYTES } }, 1
		};
		return step;
	}

	step.length = choose_length(planner);
	step.immediate = below(planner, UINT32_MAX);
	step.pieces[CLIENT] =
		place(planner, CLIENT, step.length, 1 + (int)below(planner, MAX_SGES));
	if (kind == IBV_WC_SEND) {
		uint32_t room = step.length + below(planner, 2) * MAX_GAP_BYTES;

		step.pieces[SERVER] =
			place(planner, SERVER, room, 1 + (int)below(planner, MAX_SGES));
	} else {
		step.pieces[SERVER] = place(planner, SERVER, step.length, 1);
	}
	if (kind != IBV_WC_RDMA_READ && step.length <= MAX_INLINE_BYTES && below(planner, 2))
		step.flags |= IBV_SEND_INLINE;
	return step;
}

static void copy(struct plan *plan, const struct step *step, enum side to, enum side from)
{
	const struct ibv_sge *target = step->pieces[to].list;
	const struct ibv_sge *source = step->pieces[from].list;
	uint32_t written = 0;
	uint32_t read = 0;

	for (uint32_t left = step->length; left;) {
		for (; written == target->length; target++)
			written = 0;
		for (; read == source->length; source++)
			read = 0;

		uint32_t part = MIN(target->length - written, source->length - read);

		memcpy(plan->after[to] + target->addr + written,
		       plan->after[from] + source->addr + read, part);
		written += part;
		read += part;
		left -= part;
	}
}

/* The operands are chosen here, since only now is it known which comparison would succeed. */
static void predict_atomic(struct planner *planner, struct step *step)
{
	uint8_t *place = planner->plan->after[SERVER] + step->pieces[SERVER].list[0].addr;
	uint64_t word;

	copy(planner->plan, step, CLIENT, SERVER);
	memcpy(&word, place, sizeof(word));
	step->swap = next_random(&planner->random);
	step->compare_add = below(planner, 2) ? word : next_random(&planner->random);
	if (step->operation->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		word += step->compare_add;
	else if (word == step->compare_add)
		word = step->swap;
	memcpy(place, &word, sizeof(word));
}

static void predict(struct planner *planner, struct step *step)
{
	if (step->operation->is_atomic)
		predict_atomic(planner, step);
	else if (step->operation->opcode == IBV_WR_RDMA_READ)
		copy(planner->plan, step, CLIENT, SERVER);
	else
		copy(planner->plan, step, SERVER, CLIENT);
}

static uint8_t *random_bytes(struct planner *planner, size_t size)
{
	size_t count = howmany(size, WORD_BYTES);
	uint64_t *words = calloc(count, WORD_BYTES);

	REQUIRE(words && size <= MEMORY_BYTES, "a round of %zu bytes is too large", size);
	for (size_t i = 0; i < count; i++)
		words[i] = next_random(&planner->random);
	return (uint8_t *)words;
}

void plan_make(struct plan *plan, const struct settings *settings, uint32_t round, enum side side,
	       uint8_t *memory)
{
	struct planner planner = { plan, settings, .random = round };
	uint32_t count = settings->qps * settings->depth;

	*plan = (struct plan){ .steps = calloc(count, sizeof(*plan->steps)),
			       .bytes = { (size_t)MAX_QPS * WORD_BYTES, MAX_GAP_BYTES } };
	REQUIRE(plan->steps, "there is no memory");
	for (uint32_t i = 0; i < count; i++)
		plan->steps[i] =
			choose_step(&planner, i / settings->depth, (i + 1) % settings->depth == 0);
	for (int i = 0; i < SIDE_COUNT; i++)
		plan->after[i] = random_bytes(&planner, plan->bytes[i]);
	memcpy(memory, plan->after[side], plan->bytes[side]);
	for (uint32_t i = 0; i < count; i++)
		predict(&planner, &plan->steps[i]);
}

void plan_free(struct plan *plan)
{
	free(plan->steps);
	for (int i = 0; i < SIDE_COUNT; i++)
		free(plan->after[i]);
}
