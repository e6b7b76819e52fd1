/* An IP address of either family is an in6_addr, into which IPv4 is mapped. So is a RoCEv2 GID. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline bool ip_is_ipv4(const struct in6_addr *ip)
{
	static const uint8_t prefix[12] = { [10] = 0xff, 0xff };

	return memcmp(ip, prefix, sizeof(prefix)) == 0;
}

static inline struct in6_addr ip_from_ipv4(struct in_addr address)
{
	return (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), address.s_addr } };
}

static inline bool ip_is_multicast(const struct in6_addr *ip)
{
	return ip_is_ipv4(ip) ? ip->s6_addr[12] >> 4 == 0xe : ip->s6_addr[0] == 0xff;
}
