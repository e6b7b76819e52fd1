/*
 * A message is a polynomial, and its CRC a remainder. So a block may be replaced by its product
 * with x^n modulo the CRC's polynomial, added to the block n bits on. Folding like that leaves one
 * block, whose eight words are then folded to the message's end and divided.
 *
 * The last block is filled up with zeros, which the last factors undo. Bits run from the highest
 * power, so the instruction's product of a word and a 32-bit factor stands 33 bits too high in its
 * lane, and one bit too high in the lane's first 96.
 */
#include "wire/packet/fold.h"

#include "wire/packet/polynomial.h"

bool fold_is_supported;

#ifdef __x86_64__

#include <immintrin.h>

#define VECTORS	 __attribute__((target("avx512f,vpclmulqdq,pclmul,prfchw")))
#define EXPANDED VECTORS __attribute__((always_inline)) static inline

/* For Barrett's division: the whole polynomial, and x^95 divided by it. */
#define DIVISOR	   ((long long)CRC_POLYNOMIAL << 1 | 1)
#define RECIPROCAL ((long long)0xb4e5b025f7011641)

enum {
	WORDS_PER_BLOCK = FOLD_BLOCK_BYTES / sizeof(uint32_t),
	BLOCK_BITS = 8 * FOLD_BLOCK_BYTES,

	/* Frames lie back to back in a link, whose lines are in another processor's cache. */
	FETCH_AHEAD_BYTES = 4096,

	XOR_OF_THREE = 0x96,
	EVEN_WORDS = 0x5555,
};

static _Alignas(__m128i) uint64_t by_block[2];
static _Alignas(__m128i) uint64_t by_step[2];
static uint32_t to_end[2 * WORDS_PER_BLOCK]; /* for a 64-bit word, by its place in 32-bit words */

static void set_factors(uint64_t factors[2], int bits)
{
	factors[0] = polynomial_shifted(POLYNOMIAL_ONE, bits + 64 - 33);
	factors[1] = polynomial_shifted(POLYNOMIAL_ONE, bits - 33);
}

__attribute__((constructor)) static void prepare(void)
{
	set_factors(by_block, BLOCK_BITS);
	set_factors(by_step, 8 * FOLD_STEP_BYTES);
	for (int i = 0; i < (int)ARRAY_SIZE(to_end); i++)
		to_end[i] = polynomial_shifted(POLYNOMIAL_ONE, BLOCK_BITS - 64 - 32 * i + 32 - 1);
	__builtin_cpu_init();
	fold_is_supported =
		__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("vpclmulqdq");
}

EXPANDED __m512i in_every_lane(const uint64_t factors[2])
{
	return _mm512_broadcast_i32x4(_mm_load_si128((const void *)factors));
}

EXPANDED __m512i fold(__m512i block, __m512i factors, __m512i onto)
{
	return _mm512_ternarylogic_epi64(_mm512_clmulepi64_epi128(block, factors, 0x00),
					 _mm512_clmulepi64_epi128(block, factors, 0x11), onto,
					 XOR_OF_THREE);
}

EXPANDED uint32_t divide(__m512i block, size_t zero_words)
{
	__m512i factors = _mm512_maskz_loadu_epi32(EVEN_WORDS, to_end + zero_words);
	__m512i four = fold(block, factors, _mm512_setzero_si512());
	__m256i two =
		_mm256_xor_si256(_mm512_castsi512_si256(four), _mm512_extracti64x4_epi64(four, 1));
	__m128i one = _mm_xor_si128(_mm256_castsi256_si128(two), _mm256_extracti128_si256(two, 1));
	__m128i barrett = _mm_set_epi64x(DIVISOR, RECIPROCAL);
	__m128i quotient = _mm_clmulepi64_si128(one, barrett, 0x00);
	__m128i remainder = _mm_xor_si128(one, _mm_clmulepi64_si128(quotient, barrett, 0x10));

	return (uint32_t)_mm_extract_epi32(remainder, 2);
}

/* What is left of a message. */
struct stream {
	const uint8_t *from;
	uint8_t *to; /* only if `copies` */
	size_t left;
	bool copies;
};

EXPANDED __m512i take_words(struct stream *stream, size_t words)
{
	__mmask16 mask = (__mmask16)((1U << words) - 1);
	size_t bytes = words * sizeof(uint32_t);
	__m512i block = _mm512_maskz_loadu_epi32(mask, stream->from);

	if (stream->copies) {
		_mm512_mask_storeu_epi32(stream->to, mask, block);
		stream->to += bytes;
	}
	stream->from += bytes;
	stream->left -= bytes;
	return block;
}

EXPANDED __m512i take_block(struct stream *stream)
{
	return take_words(stream, WORDS_PER_BLOCK);
}

EXPANDED __m512i take_block_fetching_ahead(struct stream *stream)
{
	__builtin_prefetch((const void *)((uintptr_t)stream->from + FETCH_AHEAD_BYTES));
	if (stream->copies)
		__builtin_prefetch((const void *)((uintptr_t)stream->to + FETCH_AHEAD_BYTES), 1);
	return take_block(stream);
}

EXPANDED uint32_t finish(__m512i sum, struct stream *stream)
{
	size_t words = WORDS_PER_BLOCK;

	while (stream->left) {
		words = MIN(stream->left / sizeof(uint32_t), (size_t)WORDS_PER_BLOCK);
		sum = fold(sum, in_every_lane(by_block), take_words(stream, words));
	}
	return divide(sum, WORDS_PER_BLOCK - words);
}

/* Four sums at a time hide the time that a multiplication takes. */
EXPANDED uint32_t sum_long(const uint8_t *ones, const uint8_t *first_step, struct stream rest)
{
	struct stream first = { .from = first_step, .left = FOLD_STEP_BYTES };
	__m512i a = _mm512_or_si512(take_block(&first), _mm512_loadu_si512(ones));
	__m512i b = take_block(&first);
	__m512i c = take_block(&first);
	__m512i d = take_block(&first);
	__m512i step = in_every_lane(by_step);
	__m512i block = in_every_lane(by_block);

	while (rest.left >= FOLD_STEP_BYTES) {
		a = fold(a, step, take_block_fetching_ahead(&rest));
		b = fold(b, step, take_block_fetching_ahead(&rest));
		c = fold(c, step, take_block_fetching_ahead(&rest));
		d = fold(d, step, take_block_fetching_ahead(&rest));
	}
	return finish(fold(fold(fold(a, block, b), block, c), block, d), &rest);
}

VECTORS uint32_t fold_sum(const uint8_t ones[FOLD_BLOCK_BYTES], const uint8_t *bytes, size_t size)
{
	if (size >= FOLD_STEP_BYTES)
		return sum_long(ones, bytes,
				(struct stream){ .from = bytes + FOLD_STEP_BYTES,
						 .left = size - FOLD_STEP_BYTES });

	struct stream stream = { .from = bytes, .left = size };
	size_t words = MIN(size / sizeof(uint32_t), (size_t)WORDS_PER_BLOCK);
	__m512i first = _mm512_or_si512(take_words(&stream, words), _mm512_loadu_si512(ones));

	return stream.left ? finish(first, &stream) : divide(first, WORDS_PER_BLOCK - words);
}

VECTORS uint32_t fold_copy_and_sum(const uint8_t ones[FOLD_BLOCK_BYTES], uint8_t *bytes,
				   size_t size, const uint8_t *rest)
{
	return sum_long(ones, bytes,
			(struct stream){ .from = rest,
					 .to = bytes + FOLD_STEP_BYTES,
					 .left = size - FOLD_STEP_BYTES,
					 .copies = true });
}

#endif
