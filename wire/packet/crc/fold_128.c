/* fold.h on AVX with PCLMULQDQ, which x86 processors have had since 2011. */
#include "wire/packet/crc/crc.h"

#ifdef __x86_64__

#include <immintrin.h>

#define TARGET __attribute__((target("avx,pclmul,prfchw")))

typedef __m128i vector;

enum {
	SUMS = 8
};

#include "wire/packet/crc/fold.h"

/* AVX has masked moves, but AMD's and QEMU's may fault on a word that is masked out. */
EXPANDED vector load_words(const void *from, size_t words)
{
	if (words == VECTOR_WORDS)
		return _mm_loadu_si128(from);

	uint32_t word[VECTOR_WORDS] = { 0 };

	UNROLLED
	for (size_t i = 0; i < VECTOR_WORDS - 1; i++)
		if (i < words)
			memcpy(&word[i], (const uint8_t *)from + i * sizeof(*word), sizeof(*word));
	return _mm_setr_epi32((int)word[0], (int)word[1], (int)word[2], 0);
}

EXPANDED void store_words(void *to, vector value, size_t words)
{
	if (words == VECTOR_WORDS) {
		_mm_storeu_si128(to, value);
		return;
	}
	for (size_t i = 0; i < words; i++, value = _mm_srli_si128(value, sizeof(uint32_t)))
		_mm_storeu_si32((uint8_t *)to + i * sizeof(uint32_t), value);
}

EXPANDED vector in_every_lane(__m128i lane)
{
	return lane;
}

EXPANDED __m128i sum_of_lanes(vector lanes)
{
	return lanes;
}

EXPANDED vector fold(vector value, vector factors, vector onto)
{
	return _mm_clmulepi64_si128(value, factors, 0x00) ^
	       _mm_clmulepi64_si128(value, factors, 0x11) ^ onto;
}

static bool prepare(void)
{
	set_factors();
	__builtin_cpu_init();
	return __builtin_cpu_supports("avx") && __builtin_cpu_supports("pclmul");
}

const struct crc_method crc_fold_128 = {
	.name = "PCLMULQDQ",
	.prepare = prepare,
	.sum = sum,
	.copy_and_sum = copy_and_sum,
};

#endif
