#include "provider/shim/hook.h"

#include "provider/shim/sockets.h"

#include <string.h>

#include "provider/shim/hosts.h"
#include "provider/shim/rdma_netlink.h"
#include "provider/shim/route_netlink.h"

union address {
	struct sockaddr any;
	struct sockaddr_in ipv4;
	struct sockaddr_in6 ipv6;
};

HOOK int socket(int family, int type, int protocol)
{
	if (family == AF_NETLINK && protocol == NETLINK_RDMA && this_host())
		protocol = RDMA_NETLINK_STAND_IN;
	else if (family == AF_NETLINK && protocol == NETLINK_ROUTE && this_host())
		route_netlink_start();
	return NEXT(socket)(family, type, protocol);
}

const struct sockaddr *machine_address(const struct sockaddr *address, socklen_t *length,
				       struct sockaddr_in6 *room)
{
	if (!address || *length < sizeof(*room) || address->sa_family != AF_INET6)
		return address;
	memcpy(room, address, sizeof(*room));

	const struct host_record *host = IN6_IS_ADDR_V4MAPPED(&room->sin6_addr)
						 ? NULL
						 : host_by_address(AF_INET6, &room->sin6_addr);

	if (!host)
		return address;
	room->sin6_addr = host_mapped_ipv4(host);
	*length = sizeof(*room);
	return (const struct sockaddr *)room;
}

/* If it fails, the call that follows says why. */
static void try_option(int fd, int level, int option, int value)
{
	int error = errno;

	NEXT(setsockopt)(fd, level, option, &value, sizeof(value));
	errno = error;
}

HOOK int bind(int fd, __CONST_SOCKADDR_ARG given, socklen_t length)
{
	struct sockaddr_in6 room;
	const struct sockaddr *address = machine_address(given.__sockaddr__, &length, &room);

	if (address != given.__sockaddr__)
		try_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, false);
	return NEXT(bind)(fd, (__CONST_SOCKADDR_ARG){ address }, length);
}

/* Unless the program has chosen a source, the kernel would take 127.0.0.1. */
static void bind_to_this_host(int fd)
{
	union address own = { .ipv6 = { 0 } };
	socklen_t length = sizeof(own);

	if (NEXT(getsockname)(fd, (__SOCKADDR_ARG){ &own.any }, &length) != 0 || own.ipv4.sin_port)
		return;
	if (own.any.sa_family == AF_INET && own.ipv4.sin_addr.s_addr == htonl(INADDR_ANY))
		own.ipv4.sin_addr = this_host()->ipv4;
	else if (own.any.sa_family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&own.ipv6.sin6_addr))
		own.ipv6.sin6_addr = host_mapped_ipv4(this_host());
	else
		return;

	/* The port is still connect's to choose, as it can share one between peers. */
	try_option(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, true);
	NEXT(bind)(fd, (__CONST_SOCKADDR_ARG){ &own.any }, length);
}

HOOK int connect(int fd, __CONST_SOCKADDR_ARG given, socklen_t length)
{
	struct sockaddr_in6 room;
	const struct sockaddr *address = machine_address(given.__sockaddr__, &length, &room);

	if (address != given.__sockaddr__)
		try_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, false);
	if (host_by_socket_address(address, length))
		bind_to_this_host(fd);
	return NEXT(connect)(fd, (__CONST_SOCKADDR_ARG){ address }, length);
}
