/* From real addresses to the ones that programs are shown. */
#include "provider/shim/base/hook.h"

#include "provider/shim/net/addresses.h"

#include <string.h>

#include "wire/os/raw.h"

const struct host_record *nic_with_ip(const struct in6_addr *ip)
{
	const struct host_record *nic = host_by_address(AF_INET6, ip);

	return nic || !ip_is_ipv4(ip) ? nic
				      : host_by_loopback((struct in_addr){ ip->s6_addr32[3] });
}

struct in6_addr nic_real_ip(const struct host_record *nic, bool ipv4)
{
	return ipv4 ? ip_from_ipv4(nic->loopback) : ip_for_nic_ipv6(nic->index);
}

struct in6_addr nic_shown_ip(const struct host_record *nic, bool ipv4)
{
	return ipv4 ? ip_from_ipv4(nic->ipv4) : nic->ipv6;
}

const struct host_record *own_nic_towards(const struct host_record *peer)
{
	const struct host_record *nic = peer ? own_device(peer->device) : NULL;

	return nic ? nic : this_host();
}

const struct host_record *nic_of_remote(union remote remote)
{
	return host_by_index(remote.nic);
}

bool socket_protocol(int fd, enum protocol *protocol)
{
	int number = 0;

	raw_getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &number, sizeof(number));
	*protocol = number == IPPROTO_UDP ? PROTOCOL_UDP : PROTOCOL_TCP;
	return number == IPPROTO_TCP || number == IPPROTO_MPTCP || number == IPPROTO_UDP;
}

/* Returns the remote port that a real peer address is a proxy for, or one whose word is 0. */
static union remote find_proxied(const struct port_table *table, int fd, const struct ip_port *real)
{
	const uint8_t *bytes = &real->ip.s6_addr[12];
	union remote remote = { .word = 0 };
	enum protocol protocol;

	if (ip_is_ipv4(&real->ip) && bytes[0] == IN_LOOPBACKNET) {
		for (size_t i = 0; i < PROTOCOL_COUNT; i++)
			if (bytes[1] == table->proxy_networks[i])
				remote.word = table->ipv4_proxies[i][bytes[2] << 8 | bytes[3]];
	} else if (IN6_IS_ADDR_LOOPBACK(&real->ip) &&
		   (table->ipv6_proxies[PROTOCOL_TCP][real->port] ||
		    table->ipv6_proxies[PROTOCOL_UDP][real->port]) &&
		   socket_protocol(fd, &protocol)) {
		remote.word = table->ipv6_proxies[protocol][real->port];
	}
	return remote;
}

bool is_connected_to_proxy(int fd)
{
	struct ip_port peer;
	int error = errno;
	bool is_proxy = this_host() && socket_peer_address(fd, &peer) && ip_is_loopback(&peer.ip) &&
			port_table() && find_proxied(port_table(), fd, &peer).word;

	errno = error;
	return is_proxy;
}

static struct in6_addr remote_ip(const struct port_table *table, union remote remote)
{
	if (remote.kind >= ADDRESS_OF_MACHINE)
		return table->machine_addresses[remote.kind - ADDRESS_OF_MACHINE];
	return nic_shown_ip(nic_of_remote(remote), remote.kind == ADDRESS_IPV4);
}

/* Returns how the address of a socket of this machine, other than a proxy, is shown. */
static struct ip_port shown_local(const struct port_table *table, const struct ip_port *real)
{
	const struct host_record *nic = host_by_index(ip_find_nic_ipv6(&real->ip));
	uint16_t port = table->shown_ports[real->port];
	struct ip_port shown = { real->ip, port ? port : real->port };

	if (nic)
		shown.ip = nic->ipv6;
	else if (ip_is_ipv4(&real->ip) &&
		 (nic = host_by_loopback((struct in_addr){ real->ip.s6_addr32[3] })))
		shown.ip = nic_shown_ip(nic, true);
	return shown;
}

/* Towards a proxy the kernel's source is localhost, where a host would use its own address. */
struct ip_port shown_own_address(int fd, const struct ip_port *real)
{
	const struct port_table *table = port_table();
	struct ip_port shown = shown_local(table, real);
	struct in6_addr localhost = ip_localhost(ip_is_ipv4(&real->ip));
	union socket_address address = { .ipv6 = { 0 } };
	socklen_t length = sizeof(address);
	struct ip_port peer;

	if (!IN6_ARE_ADDR_EQUAL(&real->ip, &localhost) ||
	    syscall(SYS_getpeername, fd, &address, &length) != 0 ||
	    !ip_port_read(&peer, &address.any, length))
		return shown;

	union remote remote = find_proxied(table, fd, &peer);

	if (remote.word) {
		peer.ip = remote_ip(table, remote);
		shown.ip =
			nic_shown_ip(own_nic_towards(nic_of_remote(remote)), ip_is_ipv4(&peer.ip));
	}
	return shown;
}

static struct ip_port shown_peer_address(int fd, const struct ip_port *real)
{
	const struct port_table *table = port_table();
	union remote remote = find_proxied(table, fd, real);

	if (remote.word)
		return (struct ip_port){ remote_ip(table, remote), remote.port };
	if (ip_is_loopback(&real->ip) || port_table_find_machine_address(table, &real->ip) >= 0)
		return shown_local(table, real);
	return *real;
}

static void show(int fd, struct sockaddr *address, socklen_t room, const socklen_t *length,
		 struct ip_port (*translate)(int fd, const struct ip_port *real))
{
	union socket_address result;
	struct ip_port real;
	int error = errno;

	if (room && room >= *length && ip_port_read(&real, address, *length) && port_table()) {
		struct ip_port shown = translate(fd, &real);

		if (!ip_port_equal(&shown, &real))
			memcpy(address, &result,
			       MIN(room, ip_port_write(&shown, address->sa_family, &result)));
	}
	errno = error;
}

void show_own_address(int fd, struct sockaddr *address, socklen_t room, const socklen_t *length)
{
	show(fd, address, room, length, shown_own_address);
}

void show_peer_address(int fd, struct sockaddr *address, socklen_t room, const socklen_t *length)
{
	show(fd, address, room, length, shown_peer_address);
}
