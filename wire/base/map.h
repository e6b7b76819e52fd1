/* A hash table from integers to pointers that are not NULL. A zeroed map is empty. */
#pragma once

#include "wire/base/base.h"

struct map {
	struct map_slot *slots;
	size_t capacity; /* a power of two, at least twice the count */
	size_t count;
};

void map_free(struct map *map);

/* Makes room, so that the map allocates nothing until it holds more than `count` entries. */
bool map_reserve(struct map *map, size_t count);

/* Adds or replaces. Fails only for lack of memory. */
bool map_put(struct map *map, uint64_t key, void *value);
void *map_get(const struct map *map, uint64_t key);
void map_remove(struct map *map, uint64_t key);

/* Folds `value` into `hash`, so that each bit of either affects every bit of the result. */
static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
	uint64_t x = (hash ^ value) + UINT64_C(0x9e3779b97f4a7c15); /* SplitMix64's steps */

	x = (x ^ (x >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	x = (x ^ (x >> 27)) * UINT64_C(0x94d049bb133111eb);
	return x ^ (x >> 31);
}

/* A hash as a chance: uniform in [0, 1). */
static inline double hash_to_unit(uint64_t hash)
{
	return (double)(hash >> 11) * 0x1p-53;
}
