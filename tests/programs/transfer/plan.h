/*
 * A round of requests, and what both sides' memory must hold after it. It follows from the settings
 * and the round's number alone, so each side works out the same plan for itself.
 */
#pragma once

#include "tests/programs/transfer/endpoint.h"

enum side {
	SERVER,
	CLIENT,
	SIDE_COUNT
};

struct operation {
	const char *name;
	enum ibv_wr_opcode opcode;
	enum ibv_wc_opcode completion;
	bool takes_receive;
	bool has_immediate;
	bool is_atomic;
};

/* A scatter or gather list, whose addresses are offsets into a side's memory. */
struct pieces {
	struct ibv_sge list[MAX_SGES];
	int count;
};

struct step {
	const struct operation *operation;
	uint32_t length;
	struct pieces pieces[SIDE_COUNT]; /* the server's are one piece, except for a send */
	unsigned int flags;
	uint32_t immediate;
	uint64_t compare_add;
	uint64_t swap;
};

struct plan {
	struct step *steps;	  /* `depth` for the first queue pair, then for the second, ... */
	size_t bytes[SIDE_COUNT]; /* how much memory the round uses */
	uint8_t *after[SIDE_COUNT];
};

/* Also fills `memory`, which is that side's, with what it holds before the round. */
void plan_make(struct plan *plan, const struct settings *settings, uint32_t round, enum side side,
	       uint8_t *memory);
void plan_free(struct plan *plan);
