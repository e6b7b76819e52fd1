/* The few words that every part of rocefab shares. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> /* MIN, MAX, howmany, roundup */

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define container_of(pointer, type, member)                                                        \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Time is an unsigned count of picoseconds, which lasts 213 days. */
#define PS_PER_NS UINT64_C(1000)
#define PS_PER_US (1000 * PS_PER_NS)
#define PS_PER_MS (1000 * PS_PER_US)
#define PS_PER_S  (1000 * PS_PER_MS)
#define NS_PER_S  1000000000
#define NEVER	  UINT64_MAX

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
