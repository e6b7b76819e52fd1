/* fold.h on AVX-512 with VPCLMULQDQ: Intel's processors since Ice Lake, and AMD's since Zen 4. */
#include "wire/packet/crc/crc.h"

#ifdef __x86_64__

#include <immintrin.h>

#define TARGET __attribute__((target("avx512f,vpclmulqdq,pclmul,prfchw")))

typedef __m512i vector;

enum {
	SUMS = 4,
	XOR_OF_THREE = 0x96,
};

#include "wire/packet/crc/fold.h"

static __mmask16 first(size_t words)
{
	return (__mmask16)((1U << words) - 1);
}

EXPANDED vector load_words(const void *from, size_t words)
{
	return _mm512_maskz_loadu_epi32(first(words), from);
}

EXPANDED void store_words(void *to, vector value, size_t words)
{
	_mm512_mask_storeu_epi32(to, first(words), value);
}

EXPANDED vector in_every_lane(__m128i lane)
{
	return _mm512_broadcast_i32x4(lane);
}

EXPANDED __m128i sum_of_lanes(vector lanes)
{
	__m256i two = _mm512_castsi512_si256(lanes) ^ _mm512_extracti64x4_epi64(lanes, 1);

	return _mm256_castsi256_si128(two) ^ _mm256_extracti128_si256(two, 1);
}

EXPANDED vector fold(vector value, vector factors, vector onto)
{
	return _mm512_ternarylogic_epi64(_mm512_clmulepi64_epi128(value, factors, 0x00),
					 _mm512_clmulepi64_epi128(value, factors, 0x11), onto,
					 XOR_OF_THREE);
}

static bool prepare(void)
{
	set_factors();
	__builtin_cpu_init();
	return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("vpclmulqdq");
}

const struct crc_method crc_fold_512 = {
	.name = "VPCLMULQDQ",
	.prepare = prepare,
	.sum = sum,
	.copy_and_sum = copy_and_sum,
};

#endif
