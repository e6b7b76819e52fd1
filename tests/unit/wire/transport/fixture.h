/* The rig of a file of directed tests, and short names for the usual requests. */
#pragma once

#include "tests/unit/wire/transport/rig.h"

#define SEND(...)	  ((struct work){ .opcode = IBV_WR_SEND, __VA_ARGS__ })
#define SEND_IMM(...)	  ((struct work){ .opcode = IBV_WR_SEND_WITH_IMM, __VA_ARGS__ })
#define SEND_INV(...)	  ((struct work){ .opcode = IBV_WR_SEND_WITH_INV, __VA_ARGS__ })
#define WRITE(...)	  ((struct work){ .opcode = IBV_WR_RDMA_WRITE, __VA_ARGS__ })
#define WRITE_IMM(...)	  ((struct work){ .opcode = IBV_WR_RDMA_WRITE_WITH_IMM, __VA_ARGS__ })
#define READ(...)	  ((struct work){ .opcode = IBV_WR_RDMA_READ, __VA_ARGS__ })
#define FLUSH(...)	  ((struct work){ .opcode = WR_FLUSH, __VA_ARGS__ })
#define BIND(...)	  ((struct work){ .opcode = IBV_WR_BIND_MW, .binding = { __VA_ARGS__ } })
#define INVALIDATE(key)	  ((struct work){ .opcode = IBV_WR_LOCAL_INV, .immediate = (key) })
#define ATOMIC(kind, ...) ((struct work){ .opcode = (kind), .length = 8, __VA_ARGS__ })
#define FETCH_ADD(...)	  ATOMIC(IBV_WR_ATOMIC_FETCH_AND_ADD, __VA_ARGS__)
#define COMPARE_SWAP(...) ATOMIC(IBV_WR_ATOMIC_CMP_AND_SWP, __VA_ARGS__)
#define ATOMIC_WRITE(...) ATOMIC(WR_ATOMIC_WRITE, __VA_ARGS__)

static struct rig rig;
static struct end *const a = &rig.a;
static struct end *const b = &rig.b;

static inline void stop(void)
{
	rig_free(&rig);
}

static inline void start_with(struct rig_options options)
{
	stop();
	rig_init(&rig, options);
}

/* RC, with PSNs that wrap after the second. */
static inline void start(void)
{
	start_with((struct rig_options){ .first_psns = { PSN_MASK - 1, PSN_MASK - 1 } });
}

/* Posts at `a`, and runs to the end. */
static inline void perform(struct work work)
{
	rig_post(a, work);
	rig_run(&rig);
}

#define RIG_SUITE(name) TestSuite(name, .init = start, .fini = stop, .timeout = 60)
