/* The hooks that give a TCP or UDP socket its addresses, and that report them. */
#include "provider/shim/base/hook.h"

#include <string.h>
#include <sys/un.h>

#include "provider/shim/base/written.h"
#include "provider/shim/net/addresses.h"
#include "provider/shim/net/rdma_netlink.h"
#include "provider/shim/net/route_netlink.h"
#include "wire/os/raw.h"

HOOK int socket(int family, int type, int protocol)
{
	if (family == AF_NETLINK && protocol == NETLINK_RDMA && this_host())
		return rdma_netlink_socket(type);
	if (family == AF_NETLINK && protocol == NETLINK_ROUTE && this_host())
		route_netlink_start();
	return NEXT(socket)(family, type, protocol);
}

/* Returns 0 and restores errno, or fails with the error. */
static int conclude(int error, int earlier_errno)
{
	errno = error ? error : earlier_errno;
	return error ? -1 : 0;
}

/* Returns whether this is a TCP or UDP socket of the address's family, in a run. */
static bool is_translated(int fd, const struct sockaddr *address, enum protocol *protocol)
{
	struct ip_port own;

	return this_host() && socket_protocol(fd, protocol) &&
	       socket_own_address(fd, &own) == address->sa_family;
}

/* Binding. */

/* Returns 0 or an errno. */
static int bind_real(int fd, const struct ip_port *real, int family)
{
	union socket_address address;
	socklen_t length = ip_port_write(real, family, &address);

	return NEXT(bind)(fd, (__CONST_SOCKADDR_ARG){ &address.any }, length) == 0 ? 0 : errno;
}

/* Returns 0 or an errno. */
OWN_FRAME static int bind_shown(int fd, enum protocol protocol, const struct ip_port *shown,
				int family)
{
	struct socket_request request = {
		.operation = SOCKET_BIND, .protocol = protocol, .shown = *shown, .real = *shown
	};
	const struct host_record *nic = nic_with_ip(&shown->ip);
	bool ipv4 = ip_is_ipv4(&shown->ip);

	if (nic && nic->host != this_host()->host)
		return EADDRNOTAVAIL;
	if (nic) {
		request.real.ip = nic_real_ip(nic, ipv4);
		request.shown.ip = nic_shown_ip(nic, ipv4);
		if (!ipv4)
			raw_set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
	}

	struct ip_port real = request.real;

	/* A port that the kernel chooses is unique on the machine, so it needs no substitute. */
	if (!shown->port) {
		int error = bind_real(fd, &real, family);

		return error || protocol == PROTOCOL_TCP ? error : register_socket(fd, protocol);
	}
	/* The question makes another run give up a claim on the port that it no longer needs. */
	port_is_claimed(protocol, &real);

	int error = ports_request(&request, fd);

	return error == EPIPE ? bind_real(fd, &real, family) : error;
}

/* Multicast and link-local addresses belong to the machine's interfaces, and so do their ports. */
static bool is_of_interface(const struct in6_addr *ip)
{
	return ip_is_ipv4(ip) ? ip->s6_addr[12] >= 224
			      : IN6_IS_ADDR_MULTICAST(ip) || IN6_IS_ADDR_LINKLOCAL(ip);
}

/* A Unix socket that is bound to a path becomes a file. */
OWN_FRAME static void note_socket_file(const struct sockaddr *address, socklen_t length)
{
	const struct sockaddr_un *local = (const struct sockaddr_un *)address;
	size_t start = offsetof(struct sockaddr_un, sun_path);
	char path[sizeof(local->sun_path) + 1] = "";

	if (!local || length <= start || local->sun_family != AF_UNIX || !local->sun_path[0])
		return;
	memcpy(path, local->sun_path, MIN(length, sizeof(*local)) - start);
	written_note(AT_FDCWD, path);
}

HOOK int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t length)
{
	struct ip_port shown;
	enum protocol protocol;
	int error = errno;

	if (ip_port_read(&shown, address.__sockaddr__, length) && !is_of_interface(&shown.ip) &&
	    is_translated(fd, address.__sockaddr__, &protocol))
		return conclude(bind_shown(fd, protocol, &shown, address.__sockaddr__->sa_family),
				error);
	note_socket_file(address.__sockaddr__, length);
	errno = error;
	return NEXT(bind)(fd, address, length);
}

HOOK int listen(int fd, int backlog)
{
	enum protocol protocol;
	int error = errno;

	if (NEXT(listen)(fd, backlog) != 0)
		return -1;

	bool is_tcp = this_host() && socket_protocol(fd, &protocol);

	return conclude(is_tcp ? register_socket(fd, PROTOCOL_TCP) : 0, error);
}

/* Connecting. */

/* Returns 0 or an errno. */
static int connect_real(int fd, const struct ip_port *real, int family)
{
	union socket_address address;
	socklen_t length = ip_port_write(real, family, &address);

	return NEXT(connect)(fd, (__CONST_SOCKADDR_ARG){ &address.any }, length) == 0 ? 0 : errno;
}

/* Unless the program has chosen a source, the kernel would take 127.0.0.1. */
static void use_source(int fd, const struct in6_addr *ip, int family)
{
	struct ip_port own;

	if (!socket_own_address(fd, &own) || own.port || !ip_is_wildcard(&own.ip))
		return;
	/* The port is still connect's to choose, as it can share one between peers. */
	raw_set_option(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
	bind_real(fd, &(struct ip_port){ *ip, 0 }, family);
}

/* rocefab starts the connect, and a second call waits for it if the socket blocks. */
OWN_FRAME static int connect_stream(int fd, const struct destination *destination, int family)
{
	struct socket_request request;
	int error = prepare_source(fd, PROTOCOL_TCP, destination, &request);

	if (error)
		return error;
	request.operation = SOCKET_CONNECT;
	error = ports_request(&request, fd);
	if (error == EPIPE)
		return ENETUNREACH;
	if ((error != EINPROGRESS && error != EALREADY) ||
	    syscall(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK)
		return error;

	/* A connect that fails forgets its peer, so the mark is found first. */
	const _Atomic bool *has_timed_out = find_timeout_mark(fd);

	/* The kernel ignores the address, since the socket is connecting already. */
	int result =
		connect_real(fd, &(struct ip_port){ ip_localhost(family == AF_INET), 0 }, family);

	if (result == ECONNRESET && has_timed_out && *has_timed_out)
		return ETIMEDOUT;
	return result == EALREADY ? error : result;
}

OWN_FRAME static int connect_to_udp_proxy(int fd, const struct destination *destination, int family)
{
	struct socket_request request;
	struct ip_port real;
	int error = prepare_source(fd, PROTOCOL_UDP, destination, &request);

	if (!error)
		error = find_udp_proxy(&request, &real);
	if (!error)
		error = connect_real(fd, &real, family);
	note_connected_to_proxy(fd, !error);
	return error ? error : register_socket(fd, PROTOCOL_UDP);
}

/*
 * The kernel refuses a TCP connection to port 0. A UDP socket is connected to the port that this
 * host will get if it binds later, and its datagrams are refused until then.
 */
OWN_FRAME static int connect_to_nobody(int fd, enum protocol protocol, const struct ip_port *real,
				       int family)
{
	struct socket_request request = { .operation = SOCKET_RESERVE,
					  .protocol = protocol,
					  .shown = *real };
	int error = protocol == PROTOCOL_UDP ? ports_request(&request, -1) : 0;

	return error ? error
		     : connect_real(fd, &(struct ip_port){ real->ip, request.real.port }, family);
}

/* Returns 0 or an errno. */
OWN_FRAME static int connect_shown(int fd, enum protocol protocol, const struct ip_port *shown,
				   int family)
{
	struct destination destination = find_destination(fd, protocol, shown);

	if (destination.kind == TO_UNKNOWN)
		return destination.error;
	if (destination.kind == TO_REMOTE)
		return protocol == PROTOCOL_TCP ? connect_stream(fd, &destination, family)
						: connect_to_udp_proxy(fd, &destination, family);
	if (destination.nic)
		use_source(fd, &destination.real.ip, family);
	return destination.kind == TO_NOBODY
		       ? connect_to_nobody(fd, protocol, &destination.real, family)
		       : connect_real(fd, &destination.real, family);
}

HOOK int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t length)
{
	struct ip_port shown;
	enum protocol protocol;
	int error = errno;

	note_connected_to_proxy(fd, false);
	if (ip_port_read(&shown, address.__sockaddr__, length) && may_be_local(&shown) &&
	    is_translated(fd, address.__sockaddr__, &protocol))
		return conclude(
			connect_shown(fd, protocol, &shown, address.__sockaddr__->sa_family),
			error);
	errno = error;
	return NEXT(connect)(fd, address, length);
}

/* Reporting. */

static void finish_accept(int fd, struct sockaddr *peer, socklen_t room, const socklen_t *length)
{
	show_peer_address(fd, peer, room, length);
	report_inherited_options(fd);
}

/*
 * Defines the hook `name`, whose parameters include `address` and `length`. `show` corrects the
 * address, which is of the socket `subject`.
 */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parameter lists */
#define GIVES_ADDRESS(name, show, subject, parameters, arguments)                                  \
	HOOK int name parameters                                                                   \
	{                                                                                          \
		socklen_t room = address_room(address.__sockaddr__, length);                       \
		int result = NEXT(name) arguments;                                                 \
                                                                                                   \
		if (result >= 0)                                                                   \
			show(subject, address.__sockaddr__, room, length);                         \
		return result;                                                                     \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
GIVES_ADDRESS(getsockname, show_own_address, fd,
	      (int fd, __SOCKADDR_ARG address, socklen_t *length), (fd, address, length))
GIVES_ADDRESS(getpeername, show_peer_address, fd,
	      (int fd, __SOCKADDR_ARG address, socklen_t *length), (fd, address, length))
GIVES_ADDRESS(accept, finish_accept, result,
	      (int fd, __SOCKADDR_ARG address, socklen_t *length), (fd, address, length))
GIVES_ADDRESS(accept4, finish_accept, result,
	      (int fd, __SOCKADDR_ARG address, socklen_t *length, int flags),
	      (fd, address, length, flags))
/* clang-format on */
