/* What the fuzzers share: a check, and ways to use up the input. Past its end there are zeros. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "wire/base/base.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)

static inline void check(bool holds, const char *condition, const char *file, int line)
{
	if (!holds) {
		fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
		abort();
	}
}

struct input {
	const uint8_t *data;
	size_t size;
};

static inline void take(struct input *input, void *to, size_t size)
{
	size_t present = MIN(size, input->size);

	memset(to, 0, size);
	memcpy(to, input->data, present);
	input->data += present;
	input->size -= present;
}

#define DEFINE_TAKE(bits)                                                                          \
	static inline uint##bits##_t take##bits(struct input *input)                               \
	{                                                                                          \
		uint##bits##_t value;                                                              \
                                                                                                   \
		take(input, &value, sizeof(value));                                                \
		return value;                                                                      \
	}

DEFINE_TAKE(8)
DEFINE_TAKE(16)
DEFINE_TAKE(32)
DEFINE_TAKE(64)

/* One of up to 256 choices. */
static inline unsigned int choose(struct input *input, size_t count)
{
	return (unsigned int)(take8(input) % count);
}

/* Mostly the value that gets further, and now and then any at all. */
static inline uint32_t usually(struct input *input, uint32_t value)
{
	return take8(input) < 240 ? value : take32(input);
}

/* A copy with nothing after it, so that ASan sees a read past its end. The caller frees it. */
static inline uint8_t *exact_copy(const uint8_t *data, size_t size)
{
	uint8_t *copy = malloc(size);

	CHECK(copy != NULL);
	return memcpy(copy, data, size);
}

struct memory_file {
	int fd;
	char path[32];
};

static inline struct memory_file memory_file(const void *data, size_t size)
{
	struct memory_file file = { .fd = memfd_create("input", MFD_CLOEXEC) };

	CHECK(write(file.fd, data, size) == (ssize_t)size);
	snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", file.fd);
	return file;
}
