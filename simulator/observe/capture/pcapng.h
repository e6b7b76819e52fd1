/* The three blocks of pcapng that a capture needs, in the machine's byte order. */
#pragma once

#include <stdint.h>
#include <stdio.h>

/* Interfaces are Ethernet, count nanoseconds, and are numbered from 0 as they are written. */
struct pcapng_interface {
	const char *name;
	const char *description;
	uint64_t rate_bps; /* 0 if it has none */
	uint32_t snap_bytes;
};

struct pcapng_packet {
	uint32_t interface;
	uint64_t time_ns;
	const uint8_t *bytes;
	uint32_t kept_size;
	uint32_t size;
	const char *comment; /* may be NULL */
};

void pcapng_write_section(FILE *stream, const char *comment);
void pcapng_write_interface(FILE *stream, const struct pcapng_interface *interface);
void pcapng_write_packet(FILE *stream, const struct pcapng_packet *packet);
