/* A seeded generator, so that a failing test repeats. */
#pragma once

#include "wire/base/map.h"

struct random {
	uint64_t seed;
	uint64_t draws;
};

static inline uint64_t random_bits(struct random *random)
{
	return hash_mix(hash_mix(0, random->seed), ++random->draws);
}

static inline uint32_t random_below(struct random *random, uint32_t limit)
{
	return (uint32_t)((random_bits(random) >> 32) * limit >> 32);
}

static inline bool random_chance(struct random *random, uint32_t percent)
{
	return random_below(random, 100) < percent;
}
