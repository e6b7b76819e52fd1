/* A line for people, built piece by piece. A zeroed one is empty, and what does not fit is cut. */
#pragma once

#include <stdint.h>

struct text {
	char bytes[320];
};

__attribute__((format(printf, 2, 3))) void text_add(struct text *text, const char *format, ...);

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
