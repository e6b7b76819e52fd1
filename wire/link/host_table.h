/*
 * The hosts of a run, as a file in its folder: one record a host, in the topology's order. rocefab
 * writes it before any program starts, and the shim maps it.
 */
#pragma once

#include <netinet/in.h>
#include <stdint.h>

#define HOST_TABLE_FILE "hosts"

struct host_record {
	char name[64];
	struct in6_addr ipv6;
	uint64_t guid;
	uint64_t rate_bps; /* 0 is unlimited */
	struct in_addr ipv4;
	uint8_t mac[6];
};
