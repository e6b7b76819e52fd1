/*
 * Each proxy has a loopback address of its own, by which the shim knows it. A socket that cannot
 * use IPv4 has only ::1 to talk to, so a proxy for such a socket is known by its port there
 * instead.
 */
#include "simulator/sockets/internal.h"

/* Returns a slot that is not busy, or 0. Slots go round in a circle, so none is soon reused. */
static uint16_t take_slot(struct sockets *sockets, enum protocol protocol)
{
	for (uint32_t i = 0; i < PORT_COUNT; i++) {
		uint16_t slot = ++sockets->last_slot[protocol];

		if (slot && !sockets->busy_slots[protocol][slot])
			return slot;
	}
	return 0;
}

static int family_of(const struct proxy *proxy)
{
	return proxy->ipv6_only ? AF_INET6 : AF_INET;
}

int proxy_open_socket(const struct proxy *proxy)
{
	bool tcp = proxy->protocol == PROTOCOL_TCP;
	int fd = raw_socket(family_of(proxy), (tcp ? SOCK_STREAM : SOCK_DGRAM) | SOCK_NONBLOCK);
	union socket_address address;
	socklen_t length = ip_port_write(&proxy->real, family_of(proxy), &address);

	/*
	 * A stream has a second socket on its port. Allowing that before the first bind would let
	 * the kernel choose a port that another proxy has.
	 */
	if (fd >= 0 &&
	    (!tcp || !proxy->real.port || raw_set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1) == 0) &&
	    raw_bind(fd, &address, length) == 0)
		return fd;
	raw_close(fd);
	return -1;
}

int proxy_create(struct sockets *sockets, struct proxy *proxy, union remote stands_for)
{
	struct port_table *table = sockets->table;
	uint16_t slot = proxy->ipv6_only ? 0 : take_slot(sockets, proxy->protocol);

	if (!slot && !proxy->ipv6_only) {
		errno = EADDRNOTAVAIL;
		return -1;
	}
	proxy->real =
		(struct ip_port){ proxy_ip(table, proxy->protocol, proxy->ipv6_only, slot), 0 };

	int fd = proxy_open_socket(proxy);

	if (fd < 0)
		return -1;
	socket_own_address(fd, &proxy->real);
	proxy->slot = slot;
	if (proxy->protocol == PROTOCOL_TCP)
		*port_table_timed_out(table, &proxy->real) = false;
	if (proxy->ipv6_only) {
		table->ipv6_proxies[proxy->protocol][proxy->real.port] = stands_for.word;
	} else {
		table->ipv4_proxies[proxy->protocol][slot] = stands_for.word;
		sockets->busy_slots[proxy->protocol][slot] = true;
	}
	return fd;
}

void proxy_release(struct sockets *sockets, const struct proxy *proxy)
{
	/* Any socket of the machine may get a port of ::1 next. */
	if (proxy->ipv6_only)
		sockets->table->ipv6_proxies[proxy->protocol][proxy->real.port] = 0;
	else
		sockets->busy_slots[proxy->protocol][proxy->slot] = false;
}

int proxy_connect(const struct proxy *proxy, int fd, const struct ip_port *real)
{
	union socket_address address;

	return raw_connect(fd, &address, ip_port_write(real, family_of(proxy), &address));
}

bool sockets_own_address(const struct sockets *sockets, enum protocol protocol,
			 const struct ip_port *real)
{
	const struct port_table *table = sockets->table;

	if (!table || !(ip_is_loopback(&real->ip) || ip_is_wildcard(&real->ip) ||
			port_table_find_machine_address(table, &real->ip) >= 0))
		return false;

	bool is_proxy = ip_is_ipv4(&real->ip)
				? ip_is_loopback(&real->ip) &&
					  real->ip.s6_addr[13] == table->proxy_networks[protocol]
				: table->ipv6_proxies[protocol][real->port];

	return is_proxy || table->shown_ports[real->port] ||
	       bindings_cover(sockets, protocol, real);
}

/* The ports of other hosts. */

bool remote_is_valid(const struct sockets *sockets, union remote remote)
{
	return sockets->table && remote.nic < sockets->cluster->topology->nic_count &&
	       remote.kind &&
	       remote.kind < ADDRESS_OF_MACHINE + sockets->table->machine_address_count;
}

struct in6_addr remote_shown_ip(const struct sockets *sockets, union remote remote)
{
	const struct nic_identity *identity = &sockets->cluster->nics[remote.nic].identity;

	if (remote.kind >= ADDRESS_OF_MACHINE)
		return sockets->table->machine_addresses[remote.kind - ADDRESS_OF_MACHINE];
	return remote.kind == ADDRESS_IPV4 ? identity->ipv4 : identity->ipv6;
}

struct in6_addr remote_real_ip(const struct sockets *sockets, union remote remote)
{
	if (remote.kind >= ADDRESS_OF_MACHINE)
		return remote_shown_ip(sockets, remote);
	return remote.kind == ADDRESS_IPV4
		       ? ip_from_ipv4(sockets->cluster->nics[remote.nic].model->loopback)
		       : ip_for_nic_ipv6(remote.nic);
}

/* A socket with no address of its own uses the host's device on the destination's rail. */
union remote remote_of_source(const struct sockets *sockets, const struct host *host,
			      const struct ip_port *shown, union remote destination)
{
	const struct nic *nic = nic_by_gid(sockets->cluster, &shown->ip);
	int machine_address =
		nic ? -1 : port_table_find_machine_address(sockets->table, &shown->ip);
	uint32_t rail = sockets->cluster->nics[destination.nic].model->device;
	struct in6_addr target = remote_shown_ip(sockets, destination);

	if (!nic)
		nic = host->nics[rail < host->nic_count ? rail : 0];
	if (machine_address >= 0)
		return (union remote){ { host->nics[0]->index, shown->port,
					 (uint16_t)(ADDRESS_OF_MACHINE + machine_address) } };
	return (union remote){ { nic->index, shown->port,
				 ip_is_ipv4(&target) ? ADDRESS_IPV4 : ADDRESS_IPV6 } };
}
