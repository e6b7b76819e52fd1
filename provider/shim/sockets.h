/*
 * Ordinary sockets between hosts. A host's IPv4 address is one of the machine's loopback addresses.
 * Its IPv6 address exists only in the fabric, so a socket is given the mapped IPv4 one instead, and
 * nothing is routed off the machine.
 */
#pragma once

#include <netinet/in.h>

/* The address to give the kernel: `address` itself, or one made in `room`. */
const struct sockaddr *machine_address(const struct sockaddr *address, socklen_t *length,
				       struct sockaddr_in6 *room);
