/* rocefab cannot go on without memory. The provider, which lives in others' processes, must. */
#pragma once

#include <err.h>
#include <stdbool.h>
#include <stdlib.h>

static inline void must(bool had_memory)
{
	if (!had_memory)
		errx(125, "out of memory");
}

static inline void *must_calloc(size_t count, size_t size)
{
	void *memory = calloc(count ? count : 1, size);

	must(memory != NULL);
	return memory;
}
