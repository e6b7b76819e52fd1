/* The network interface that each host seems to have. The machine's kernel knows nothing of it. */
#pragma once

#include <net/if.h>

#define INTERFACE_NAME		"roce0"
#define INTERFACE_BROADCAST_MAC "\xff\xff\xff\xff\xff\xff"

enum {
	INTERFACE_INDEX = 4791, /* far above the few that a machine usually has */
	INTERFACE_MTU = 4200,	/* room for a payload of 4096 bytes */
	INTERFACE_QUEUE_LENGTH = 1000,
	INTERFACE_IPV4_PREFIX = 16,
	INTERFACE_IPV6_PREFIX = 64,

	INTERFACE_SETTINGS = IFF_UP | IFF_BROADCAST | IFF_MULTICAST,
	INTERFACE_HAS_CARRIER = 1 << 16, /* IFF_LOWER_UP, which libc's header lacks */
	INTERFACE_FLAGS = INTERFACE_SETTINGS | IFF_RUNNING | INTERFACE_HAS_CARRIER,
};

#define INTERFACE_IPV4_MASK htonl(UINT32_MAX << (32 - INTERFACE_IPV4_PREFIX))
