/*
 * Ways to compute CRC-32. ISA-L's runs anywhere. The others do three things that it cannot: they
 * mask a header as they read it, copy as they sum, and fetch the next frame meanwhile.
 */
#pragma once

#include "wire/base/base.h"

enum {
	CRC_ONES_BYTES = 64,
	CRC_MAX_HEAD_BYTES = 128,
};

/* Sizes are multiples of four. The bits of `ones` count as set at the start of `bytes`. */
struct crc_method {
	const char *name;

	/* Comes first. Returns whether this processor can run the others. */
	bool (*prepare)(void);

	/* The remainder, from a register of zero and not inverted. */
	uint32_t (*sum)(const uint8_t ones[CRC_ONES_BYTES], const uint8_t *bytes, size_t size);

	/*
	 * The same, if only a head of up to CRC_MAX_HEAD_BYTES is in place, and the rest comes from
	 * `tail`. The sum is of what was copied, even if `tail` is changing.
	 */
	uint32_t (*copy_and_sum)(const uint8_t ones[CRC_ONES_BYTES], uint8_t *bytes, size_t size,
				 const uint8_t *tail, size_t tail_bytes);
};

extern const struct crc_method crc_fold_512;
extern const struct crc_method crc_fold_128;

/* The fastest first, and NULL last. */
extern const struct crc_method *const crc_methods[];

/* The first that this processor can run. A test changes it, to reach what others run. */
extern const struct crc_method *crc_in_use;
