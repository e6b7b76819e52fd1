#include "wire/control/ports.h"

#include <stdatomic.h>
#include <string.h>

#include "wire/base/decimal.h"
#include "wire/base/map.h"
#include "wire/os/raw.h"

#define NIC_IPV6_NETWORK UINT32_C(0x7f400000)
#define NIC_IPV6_MASK	 UINT32_C(0xffc00000)

enum key_kind {
	KEY_HELD_PORT = 1,
	KEY_SOCKET,
	KEY_PROXY,
};

static struct in6_addr ip_from_number(uint32_t number)
{
	return ip_from_ipv4((struct in_addr){ htonl(number) });
}

/* The table. */

static uint64_t mix_ip_port(uint64_t hash, const struct ip_port *ip_port)
{
	uint64_t halves[2];

	memcpy(halves, &ip_port->ip, sizeof(halves));
	return hash_mix(hash_mix(hash_mix(hash, halves[0]), halves[1]), ip_port->port);
}

uint64_t key_of_held_port(uint32_t host, enum protocol protocol, const struct ip_port *shown)
{
	return mix_ip_port(hash_mix(KEY_HELD_PORT, (uint64_t)host << 32 | protocol << 8), shown);
}

uint64_t key_of_socket(uint64_t cookie, const struct ip_port *real)
{
	return mix_ip_port(hash_mix(hash_mix(0, KEY_SOCKET), cookie), real);
}

uint64_t key_of_proxy(union remote remote, bool ipv6_only)
{
	return hash_mix(hash_mix(KEY_PROXY, (uint64_t)ipv6_only << 8), remote.word);
}

/* Returns the entry that holds `wanted` in the first or the second bucket of `key`, or NULL. */
static struct port_entry *find_in_bucket(const struct port_table *table, uint64_t key, bool second,
					 uint64_t wanted)
{
	const struct port_entry *bucket = table->buckets[(second ? key >> 32 : key) % PORT_BUCKETS];

	for (size_t i = 0; i < ENTRIES_PER_BUCKET; i++)
		if (atomic_load_explicit(&bucket[i].key, memory_order_acquire) == wanted)
			return (struct port_entry *)&bucket[i];
	return NULL;
}

static struct port_entry *find_entry(const struct port_table *table, uint64_t key, uint64_t wanted)
{
	struct port_entry *entry = find_in_bucket(table, key, false, wanted);

	return entry ? entry : find_in_bucket(table, key, true, wanted);
}

uint64_t port_table_get(const struct port_table *table, uint64_t key)
{
	const struct port_entry *entry = find_entry(table, key, key);
	uint64_t value = entry ? entry->value : 0;

	/* The entry may have been given to another key meanwhile. */
	return entry && entry->key == key ? value : 0;
}

bool port_table_put(struct port_table *table, uint64_t key, uint64_t value)
{
	struct port_entry *entry = find_entry(table, key, key);

	if (!value) {
		if (entry)
			entry->key = 0;
		return true;
	}
	if (!entry && !(entry = find_entry(table, key, 0)))
		return false;
	entry->value = value;
	entry->key = key;
	return true;
}

uint64_t port_table_match(const struct port_table *table, uint32_t host, enum protocol protocol,
			  const struct ip_port *shown)
{
	uint64_t exact = key_of_held_port(host, protocol, shown);
	struct ip_port wildcard = { ip_wildcard(ip_is_ipv4(&shown->ip)), shown->port };

	return port_table_get(table, exact) ? exact : key_of_held_port(host, protocol, &wildcard);
}

int port_table_find_machine_address(const struct port_table *table, const struct in6_addr *ip)
{
	for (uint32_t i = 0; i < table->machine_address_count; i++)
		if (IN6_ARE_ADDR_EQUAL(&table->machine_addresses[i], ip))
			return (int)i;
	return -1;
}

struct in6_addr proxy_ip(const struct port_table *table, enum protocol protocol, bool ipv6_only,
			 uint16_t slot)
{
	uint32_t network = (uint32_t)IN_LOOPBACKNET << 8 | table->proxy_networks[protocol];

	return ipv6_only ? ip_localhost(false) : ip_from_number(network << 16 | slot);
}

_Atomic bool *port_table_timed_out(const struct port_table *table, const struct ip_port *real)
{
	const uint8_t *bytes = &real->ip.s6_addr[12];

	if (IN6_IS_ADDR_LOOPBACK(&real->ip))
		return (_Atomic bool *)&table->ipv6_timed_out[real->port];
	if (ip_is_loopback(&real->ip) && bytes[1] == table->proxy_networks[PROTOCOL_TCP])
		return (_Atomic bool *)&table->ipv4_timed_out[bytes[2] << 8 | bytes[3]];
	return NULL;
}

/* Addresses. */

struct in6_addr ip_wildcard(bool ipv4)
{
	return ipv4 ? ip_from_number(INADDR_ANY) : in6addr_any;
}

struct in6_addr ip_localhost(bool ipv4)
{
	return ipv4 ? ip_from_number(INADDR_LOOPBACK) : in6addr_loopback;
}

bool ip_is_wildcard(const struct in6_addr *ip)
{
	return ip_is_ipv4(ip) ? !ip->s6_addr32[3] : IN6_IS_ADDR_UNSPECIFIED(ip);
}

bool ip_is_loopback(const struct in6_addr *ip)
{
	return ip_is_ipv4(ip) ? ip->s6_addr[12] == IN_LOOPBACKNET : IN6_IS_ADDR_LOOPBACK(ip);
}

struct in6_addr ip_for_nic_ipv6(uint32_t nic)
{
	return ip_from_number(NIC_IPV6_NETWORK | nic);
}

uint32_t ip_find_nic_ipv6(const struct in6_addr *real)
{
	uint32_t address = ntohl(real->s6_addr32[3]);

	return ip_is_ipv4(real) && (address & NIC_IPV6_MASK) == NIC_IPV6_NETWORK
		       ? address & ~NIC_IPV6_MASK
		       : UINT32_MAX;
}

bool ip_port_equal(const struct ip_port *a, const struct ip_port *b)
{
	return a->port == b->port && IN6_ARE_ADDR_EQUAL(&a->ip, &b->ip);
}

bool ip_port_read(struct ip_port *result, const struct sockaddr *address, socklen_t length)
{
	union socket_address copy = { .ipv6 = { 0 } };

	if (!address || length < sizeof(copy.ipv4))
		return false;
	memcpy(&copy, address, MIN(length, sizeof(copy)));
	result->port = ntohs(copy.ipv4.sin_port);
	if (copy.any.sa_family == AF_INET)
		result->ip = ip_from_ipv4(copy.ipv4.sin_addr);
	else if (copy.any.sa_family == AF_INET6 &&
		 length >= offsetof(struct sockaddr_in6, sin6_scope_id))
		result->ip = copy.ipv6.sin6_addr;
	else
		return false;
	return true;
}

socklen_t ip_port_write(const struct ip_port *ip_port, int family, union socket_address *address)
{
	*address = (union socket_address){ .ipv6 = { .sin6_family = (sa_family_t)family,
						     .sin6_port = htons(ip_port->port) } };
	if (family == AF_INET6) {
		address->ipv6.sin6_addr = ip_port->ip;
		return sizeof(address->ipv6);
	}
	address->ipv4.sin_addr.s_addr = ip_port->ip.s6_addr32[3];
	return sizeof(address->ipv4);
}

int socket_own_address(int fd, struct ip_port *real)
{
	union socket_address address = { .ipv6 = { 0 } };
	socklen_t length = sizeof(address);

	return raw_getsockname(fd, &address, &length) == 0 &&
			       ip_port_read(real, &address.any, length)
		       ? address.any.sa_family
		       : 0;
}

/* SO_PEERNAME refuses a buffer that is longer than the address. */
bool socket_peer_address(int fd, struct ip_port *real)
{
	union socket_address address = { .ipv6 = { 0 } };

	raw_getsockopt(fd, SOL_SOCKET, SO_PEERNAME, &address, sizeof(address.ipv4));
	if (address.any.sa_family == AF_INET6)
		raw_getsockopt(fd, SOL_SOCKET, SO_PEERNAME, &address, sizeof(address.ipv6));
	return ip_port_read(real, &address.any, sizeof(address));
}

bool socket_is_ipv6_only(int fd)
{
	int only = 0;

	raw_getsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &only, sizeof(only));
	return only;
}

uint64_t socket_cookie(int fd)
{
	uint64_t cookie = 0;

	raw_getsockopt(fd, SOL_SOCKET, SO_COOKIE, &cookie, sizeof(cookie));
	return cookie;
}

socklen_t port_claim_address(enum protocol protocol, uint16_t real_port,
			     struct sockaddr_un *address)
{
	char digits[DECIMAL_BYTES];

	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };

	char *end = stpcpy(address->sun_path + 1,
			   protocol == PROTOCOL_TCP ? "rocefab/tcp/" : "rocefab/udp/");

	return (socklen_t)(stpcpy(end, decimal(digits, real_port)) - (char *)address);
}
