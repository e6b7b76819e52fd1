/*
 * RDMA ports belong to one host of one run, and have nothing to do with the machine's TCP ports.
 * Loopback and the machine's own addresses mean "this host", so that a test suite written for one
 * machine works on every host.
 */
#include <ifaddrs.h>
#include <string.h>

#include "simulator/rdma_cm/internal.h"

enum {
	FIRST_EPHEMERAL_PORT = 32768,
	EPHEMERAL_PORTS = 28232,
	MAX_BACKLOG = 1024,
	FIRST_UNPRIVILEGED_PORT = 1024,
};

bool address_from_socket(struct address *address, const struct sockaddr_in6 *socket)
{
	struct sockaddr_in ipv4;

	memcpy(&ipv4, socket, sizeof(ipv4));
	address->family = ipv4.sin_family;
	address->port = ntohs(ipv4.sin_port);
	if (address->family == AF_INET)
		address->ip = ip_from_ipv4(ipv4.sin_addr);
	else if (address->family == AF_INET6)
		address->ip = socket->sin6_addr;
	return address->family == AF_INET || address->family == AF_INET6;
}

struct sockaddr_in6 address_to_socket(const struct address *address)
{
	struct sockaddr_in6 socket = { .sin6_family = address->family,
				       .sin6_port = htons(address->port) };

	/* An IPv4 address is where IPv6 has its flow information. */
	if (address->family == AF_INET)
		socket.sin6_flowinfo = address->ip.s6_addr32[3];
	else
		socket.sin6_addr = address->ip;
	return socket;
}

/* Of IPv4, only 127.0.0.0/16 counts, since the hosts' own addresses are higher in 127.0.0.0/8. */
static bool is_loopback(const struct in6_addr *ip)
{
	return IN6_IS_ADDR_LOOPBACK(ip) ||
	       (ip_is_ipv4(ip) && ip->s6_addr[12] == IN_LOOPBACKNET && !ip->s6_addr[13]);
}

static bool is_of_machine(const struct in6_addr *ip)
{
	struct ifaddrs *interfaces = NULL;
	bool found = is_loopback(ip);

	if (found || getifaddrs(&interfaces) != 0)
		return found;
	for (const struct ifaddrs *each = interfaces; each && !found; each = each->ifa_next) {
		struct address own;

		found = each->ifa_addr && address_from_socket(&own, (const void *)each->ifa_addr) &&
			IN6_ARE_ADDR_EQUAL(&own.ip, ip);
	}
	freeifaddrs(interfaces);
	return found;
}

/* Under librspreload, a socket's address has been through the shim before it comes here. */
static struct nic *nic_by_loopback(const struct cluster *cluster, const struct in6_addr *ip)
{
	for (uint32_t i = 0; ip_is_ipv4(ip) && i < cluster->topology->nic_count; i++)
		if (cluster->nics[i].model->loopback.s_addr == ip->s6_addr32[3])
			return &cluster->nics[i];
	return NULL;
}

/* Returns the NIC that has the address, as a program on `host` means it; or NULL. */
static struct nic *nic_at(const struct host *host, const struct in6_addr *ip)
{
	struct nic *nic = nic_by_gid(host->cluster, ip);

	if (!nic)
		nic = nic_by_loopback(host->cluster, ip);
	if (nic || gateway_towards(host->nics[0], ip))
		return nic;
	return ip_is_wildcard(ip) || is_of_machine(ip) ? host->nics[0] : NULL;
}

/* Returns the NIC's address of the same IP version as `model`. */
static struct in6_addr gid_like(const struct nic *nic, const struct in6_addr *model)
{
	return ip_is_ipv4(model) ? nic->identity.ipv4 : nic->identity.ipv6;
}

/* Ports. */

static uint64_t port_key(const struct host *host, uint16_t port_space, uint16_t port)
{
	return (uint64_t)host->index << 32 | (uint32_t)port_space << 16 | port;
}

static struct list *port_users(const struct rdma_cm *service, const struct host *host,
			       uint16_t port_space, uint16_t port)
{
	return map_get(&service->ports, port_key(host, port_space, port));
}

/* Returns whether the id's address covers IPv4, or IPv6 if `ipv4` is false. */
static bool serves(const struct id *id, bool ipv4)
{
	bool dual = !id->nic && id->source.family == AF_INET6 && !id->own_family_only;

	return dual || ip_is_ipv4(&id->source.ip) == ipv4;
}

/*
 * Returns 0 if the id may have its port, or else an errno. As in the kernel, that is EADDRINUSE for
 * a conflict on the same address, and EADDRNOTAVAIL for a conflict with a wildcard.
 */
static int find_conflict(const struct id *id, bool may_share)
{
	struct list *users = port_users(id->service, id->host, id->port_space, id->source.port);

	if (!users)
		return 0;
	list_for_each(struct id, other, users, port_node) {
		bool same_family = (serves(id, true) && serves(other, true)) ||
				   (serves(id, false) && serves(other, false));

		if (other == id || !same_family ||
		    (may_share && other->reuse_address && other->state != ID_LISTENING))
			continue;
		if (!id->nic || !other->nic)
			return EADDRNOTAVAIL;
		if (id->nic == other->nic)
			return EADDRINUSE;
	}
	return 0;
}

static int choose_port(struct id *id)
{
	struct rdma_cm *service = id->service;

	for (int tries = 0; tries < EPHEMERAL_PORTS; tries++) {
		service->last_ephemeral_port =
			(uint16_t)((service->last_ephemeral_port + 1) % EPHEMERAL_PORTS);
		id->source.port = (uint16_t)(FIRST_EPHEMERAL_PORT + service->last_ephemeral_port);
		if (!port_users(id->service, id->host, id->port_space, id->source.port))
			return 0;
	}
	return EADDRNOTAVAIL;
}

/* Returns whether `nic` stands in for an address that is not its own, such as the machine's. */
static bool stands_in(const struct nic *nic, const struct in6_addr *ip)
{
	return nic && !nic_by_gid(nic->cluster, ip) && !nic_by_loopback(nic->cluster, ip);
}

/* Returns 0, or the errno with which Linux would refuse a bind that the default device allows. */
static int check_leniencies(const struct call *call, const struct address *address)
{
	const struct id *id = call->id;
	const struct nic *nic = id->nic ? id->nic : id->host->nics[0];

	if (stands_in(id->nic, &address->ip) &&
	    !leniency_allows(id->service, nic, LENIENCY_PLAIN_ADDRESS))
		return ENODEV;
	if (address->port && address->port < FIRST_UNPRIVILEGED_PORT &&
	    !call->command->caller.may_bind_low_ports &&
	    !leniency_allows(id->service, nic, LENIENCY_LOW_PORT))
		return EACCES;
	return 0;
}

static int bind_to(const struct call *call, const struct address *address)
{
	struct id *id = call->id;
	/* As in the kernel, loopback chooses no device: programs bind it to ask for any. */
	bool wildcard =
		ip_is_wildcard(&address->ip) ||
		(is_loopback(&address->ip) && !nic_by_gid(id->service->cluster, &address->ip));

	if (id->state != ID_IDLE)
		return EINVAL;
	id->source = *address;
	id->nic = wildcard ? NULL : nic_at(id->host, &address->ip);

	int error = check_leniencies(call, address);

	if (!error)
		error = address->port ? find_conflict(id, id->reuse_address) : choose_port(id);
	if (!wildcard && (!id->nic || id->nic->host != id->host))
		error = EADDRNOTAVAIL;
	else if (!wildcard && device_find_gid(id->nic, &address->ip) < 0)
		error = ENODEV;
	if (error) {
		id->source = (struct address){ 0 };
		id->nic = NULL;
		return error;
	}

	struct list *users = port_users(id->service, id->host, id->port_space, id->source.port);

	if (!users) {
		users = must_calloc(1, sizeof(*users));
		list_init(users);
		must(map_put(&id->service->ports,
			     port_key(id->host, id->port_space, id->source.port), users));
	}
	list_append(users, &id->port_node);
	if (id->nic)
		id->route.local = gid_like(id->nic, &address->ip);
	id->state = ID_BOUND;
	return 0;
}

bool rdma_cm_host_listens(const struct rdma_cm *service, const struct host *host, uint16_t port)
{
	list_for_each(struct event_channel, channel, &service->channel_list, node)
		list_for_each(struct id, id, &channel->ids, node)
			if (id->host == host && id->state == ID_LISTENING &&
			    (!port || id->source.port == port))
				return true;
	return false;
}

void port_release(struct id *id)
{
	if (!list_linked(&id->port_node))
		return;

	struct list *users = port_users(id->service, id->host, id->port_space, id->source.port);

	list_remove(&id->port_node);
	if (list_empty(users)) {
		map_remove(&id->service->ports,
			   port_key(id->host, id->port_space, id->source.port));
		free(users);
	}
}

struct id *listener_find(const struct rdma_cm *service, const struct nic *nic, uint16_t port_space,
			 const struct address *address)
{
	struct list *users = port_users(service, nic->host, port_space, address->port);

	if (users)
		list_for_each(struct id, id, users, port_node)
			if (id->state == ID_LISTENING && (!id->nic || id->nic == nic) &&
			    serves(id, ip_is_ipv4(&address->ip)))
				return id;
	return NULL;
}

bool port_has_listener(const struct rdma_cm *service, const struct nic *nic, uint16_t port_space,
		       uint16_t port)
{
	return listener_find(service, nic, port_space,
			     &(struct address){ AF_INET, nic->identity.ipv4, port }) ||
	       listener_find(service, nic, port_space,
			     &(struct address){ AF_INET6, nic->identity.ipv6, port });
}

/* Commands. */

static struct address wildcard_of(sa_family_t family)
{
	return (struct address){ .family = family, .ip = ip_wildcard(family == AF_INET) };
}

/*
 * Libraries such as libfabric find the RDMA interfaces by binding each interface's address with no
 * port. They then give those addresses to their peers. The machine's addresses must fail that test,
 * because on a peer's host they would lead to the peer itself.
 */
static bool is_probe_of_machine(const struct cluster *cluster, const struct address *address)
{
	return !address->port && !is_loopback(&address->ip) && !nic_by_gid(cluster, &address->ip) &&
	       is_of_machine(&address->ip);
}

int serve_bind(const struct call *call)
{
	struct address address;

	if (!address_from_socket(&address, &call->command->bind.addr))
		return EINVAL;
	if (is_probe_of_machine(call->id->host->cluster, &address))
		return EADDRNOTAVAIL;
	return bind_to(call, &address);
}

int serve_listen(const struct call *call)
{
	struct id *id = call->id;
	struct address wildcard = wildcard_of(AF_INET);
	uint32_t backlog = call->command->listen.backlog;
	int error = id->state == ID_IDLE ? bind_to(call, &wildcard) : 0;

	if (!error)
		error = id->state == ID_BOUND ? find_conflict(id, false) : EINVAL;
	if (error)
		return error;
	id->backlog = backlog && backlog < MAX_BACKLOG ? backlog : MAX_BACKLOG;
	id->state = ID_LISTENING;
	early_deliver_to(id);
	return 0;
}

/* Returns the id's NIC; or, if it is bound to none, the first that has a path to the target. */
static struct nic *choose_source(const struct id *id, const struct nic *target)
{
	const struct host *host = id->host;

	if (id->nic)
		return id->nic;
	for (uint32_t i = 0; target && i < host->nic_count; i++)
		if (host->nics[i] == target ||
		    (target->host != host && !host->nics[i]->presence.removed &&
		     fabric_connects(host->cluster->fabric, host->nics[i]->index, target->index)))
			return host->nics[i];
	return host->nics[0];
}

/* Gives a bound id its destination and its device. Returns 0, or the errno of an ADDR_ERROR. */
static int aim(struct id *id, const struct address *destination)
{
	const struct in6_addr *ip = &destination->ip;
	const struct nic *target = nic_at(id->host, ip);
	struct nic *nic = choose_source(id, target);
	struct in6_addr remote = target ? gid_like(target, ip) : *ip;
	bool is_lenient = stands_in(target, ip);
	bool loopback = is_lenient && (ip_is_wildcard(ip) || is_loopback(ip));

	if (!devices_can_connect(id, nic, target, ip) ||
	    (is_lenient && !loopback && !leniency_allows(id->service, nic, LENIENCY_PLAIN_ADDRESS)))
		return ENODEV;
	if (!nic_finds_neighbour(nic, &remote)) {
		explain_no_address(id, destination, target);
		return ETIMEDOUT;
	}
	id->nic = nic;
	id->destination = *destination;
	id->dials_loopback = loopback;
	id->route.local = gid_like(nic, ip);
	id->route.remote = remote;
	if (ip_is_wildcard(&id->source.ip))
		id->source.ip = id->route.local;
	id->state = ID_ADDRESS_RESOLVED;
	return 0;
}

int serve_resolve_address(const struct call *call)
{
	const struct rdma_ucm_resolve_ip *resolve = &call->command->resolve;
	struct id *id = call->id;
	struct address destination;
	struct address source;

	if (!address_from_socket(&destination, &resolve->dst_addr))
		return EINVAL;
	if (!address_from_socket(&source, &resolve->src_addr))
		source = wildcard_of(destination.family);
	if ((id->state == ID_IDLE ? source.family : id->source.family) != destination.family)
		return EINVAL;

	int error = id->state == ID_BOUND ? 0 : bind_to(call, &source);

	if (error)
		return error;
	error = call->later_error ? call->later_error : aim(id, &destination);
	event_post(id, error ? RDMA_CM_EVENT_ADDR_ERROR : RDMA_CM_EVENT_ADDR_RESOLVED, -error);
	return 0;
}

/* On RoCE, Linux resolves a loopback address but has no network interface to route it by. */
int serve_resolve_route(const struct call *call)
{
	struct id *id = call->id;

	if (id->state != ID_ADDRESS_RESOLVED || !call->command->resolve_route.timeout_ms)
		return EINVAL;
	if (id->dials_loopback && nic_profile(id->nic)->protocol == PROTOCOL_ROCE &&
	    !leniency_allows(id->service, id->nic, LENIENCY_DIAL_LOOPBACK))
		return ENODEV;
	if (call->later_error) {
		event_post(id, RDMA_CM_EVENT_ROUTE_ERROR, -call->later_error);
		return 0;
	}
	route_resolve(id);
	id->state = ID_ROUTE_RESOLVED;
	event_post(id, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
	return 0;
}
