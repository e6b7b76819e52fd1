/*
 * Macros, units and containers that every part of rocefab may use. Nothing in this folder knows of
 * RDMA, does I/O or takes a lock.
 *
 *   base.h       common macros, and the units of time and size
 *   list.h       a doubly linked list
 *   map.h        a hash table, and the hash function behind every seeded random draw
 *   intervals.h  a set of address ranges
 *   timers.h     deadlines, kept in order
 *   text.h       a message of bounded length
 *   ip.h         IPv4 addresses within IPv6 ones
 *   decimal.h    printing a number in a signal handler
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> /* MIN, MAX, howmany, roundup */

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define container_of(pointer, type, member)                                                        \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Time is an unsigned 64-bit count of picoseconds, which wraps after 213 days. */
#define PS_PER_NS UINT64_C(1000)
#define PS_PER_US (1000 * PS_PER_NS)
#define PS_PER_MS (1000 * PS_PER_US)
#define PS_PER_S  (1000 * PS_PER_MS)
#define NS_PER_S  1000000000
#define NEVER	  UINT64_MAX

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
