/* Arrays that grow one item at a time. */
#pragma once

#include <sys/param.h>

#include "simulator/base/must.h"

/*
 * Returns `array` with room for one more item after `count`. The array starts as NULL, and only
 * this function may grow it.
 */
static inline void *grow_array(void *array, size_t count, size_t item_size)
{
	if (!powerof2(count))
		return array;
	array = reallocarray(array, count ? 2 * count : 1, item_size);
	must(array != NULL);
	return array;
}

#define APPEND(array, count, item)                                                                 \
	((array) = grow_array(array, count, sizeof(__typeof__(*(array)))),                         \
	 (array)[(count)++] = (item))
