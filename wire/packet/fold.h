/*
 * CRC-32 for processors with AVX-512 and VPCLMULQDQ, which does three things that ISA-L cannot: it
 * masks a header as it reads it, copies as it sums, and fetches the next frame meanwhile.
 */
#pragma once

#include "wire/base/base.h"

enum {
	FOLD_BLOCK_BYTES = 64,
	FOLD_STEP_BYTES = 4 * FOLD_BLOCK_BYTES,
};

/* Whether this processor has them. A test clears it, to reach what other processors run. */
extern bool fold_is_supported;

#ifdef __x86_64__
#define FOLD_IS_USABLE fold_is_supported
#else
#define FOLD_IS_USABLE false /* so the compiler drops the calls */
#endif

/*
 * The remainder of `bytes`, from a register of zero and not inverted. `size` is a multiple of four.
 * The bits of `ones` count as set in the first block.
 */
uint32_t fold_sum(const uint8_t ones[FOLD_BLOCK_BYTES], const uint8_t *bytes, size_t size);

/* The same, if only the first step of `bytes` is in place, and the others come from `rest`. */
uint32_t fold_copy_and_sum(const uint8_t ones[FOLD_BLOCK_BYTES], uint8_t *bytes, size_t size,
			   const uint8_t *rest);
