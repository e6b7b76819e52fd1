/*
 * What the shim and rocefab share in order to give each host TCP and UDP ports of its own.
 * simulator/sockets/sockets.h has the theory.
 *
 * An address is *shown* if it is what programs see, and *real* if it is what the kernel is given.
 * rocefab writes a table that relates the two, and every process that uses sockets maps it. Readers
 * take no lock, so they may be signal handlers, and need not wait for rocefab.
 */
#pragma once

#include <netinet/in.h>
#include <sys/un.h>

#include "wire/base/base.h"
#include "wire/base/ip.h"

enum protocol {
	PROTOCOL_TCP,
	PROTOCOL_UDP,
	PROTOCOL_COUNT,
};

/* An IPv4 address is mapped into IPv6. The port is in the machine's byte order. */
struct ip_port {
	struct in6_addr ip;
	uint16_t port;
};

union socket_address {
	struct sockaddr any;
	struct sockaddr_in ipv4;
	struct sockaddr_in6 ipv6;
};

enum {
	PORT_COUNT = 1 << 16,
	MAX_MACHINE_ADDRESSES = 64,
	PORT_BUCKETS = 1 << 14,
	ENTRIES_PER_BUCKET = 8,
};

/* By which of its addresses a host is known. */
enum address_kind {
	ADDRESS_NONE,
	ADDRESS_IPV4, /* of the NIC */
	ADDRESS_IPV6,
	ADDRESS_OF_MACHINE, /* plus an index into port_table.machine_addresses */
};

/* A port of a host, as other hosts see it. */
union remote {
	struct {
		uint32_t nic; /* its index in the topology */
		uint16_t port;
		uint16_t kind; /* an enum address_kind */
	};
	uint64_t word; /* 0 names none */
};

/* The table's value for a port that a host holds. */
union held_port {
	struct {
		uint32_t nic; /* the host's first */
		uint16_t real_port;
		uint16_t ipv6_only; /* the socket can be reached only by a real IPv6 address */
	};
	uint64_t word;
};

struct port_table {
	/* These never change. */
	bool has_virtual_time;
	uint32_t machine_address_count;
	struct in6_addr machine_addresses[MAX_MACHINE_ADDRESSES]; /* but for loopback */
	uint8_t proxy_networks[PROTOCOL_COUNT]; /* the N of 127.N.0.0/16, where the proxies are */
	bool has_wire;				/* the run is in wire mode */

	_Atomic uint64_t generation; /* goes up whenever a socket is bound or found closed */

	/* By real port: the port that it stands in for, or 0 if it is shown as itself. */
	_Atomic uint16_t shown_ports[PORT_COUNT];

	/* What each proxy stands for: by its IPv4 address's low half, or its port on ::1. */
	_Atomic uint64_t ipv4_proxies[PROTOCOL_COUNT][PORT_COUNT];
	_Atomic uint64_t ipv6_proxies[PROTOCOL_COUNT][PORT_COUNT];

	/* Whether the reset from a TCP proxy means ETIMEDOUT. Each is indexed as above. */
	_Atomic bool ipv4_timed_out[PORT_COUNT];
	_Atomic bool ipv6_timed_out[PORT_COUNT];

	/* A hash table, for the keys below. Each key has two buckets that it may be in. */
	struct port_entry {
		_Atomic uint64_t key;
		_Atomic uint64_t value;
	} buckets[PORT_BUCKETS][ENTRIES_PER_BUCKET];
};

/* In place of a host's index: whichever host holds the port on an address of the machine. */
#define ANY_HOST UINT32_MAX

/* Returns the key of a held_port. `shown` is exactly what was bound, which may be a wildcard. */
uint64_t key_of_held_port(uint32_t host, enum protocol protocol, const struct ip_port *shown);

/* Returns the key whose value is 1 if rocefab knows of that socket, at that real address. */
uint64_t key_of_socket(uint64_t cookie, const struct ip_port *real);

/* Returns the key of a UDP proxy. Its value is the low half of its address, and then its port. */
uint64_t key_of_proxy(union remote remote, bool ipv6_only);

/* Returns the key's value, or 0. */
uint64_t port_table_get(const struct port_table *table, uint64_t key);

/* Sets the key's value, or removes the key if the value is 0. Returns false if there is no room. */
bool port_table_put(struct port_table *table, uint64_t key, uint64_t value);

/* Returns the key that a connection to `shown` goes to: that address's, or else the wildcard's. */
uint64_t port_table_match(const struct port_table *table, uint32_t host, enum protocol protocol,
			  const struct ip_port *shown);

/* Returns the index of one of the machine's own addresses, or -1. */
int port_table_find_machine_address(const struct port_table *table, const struct in6_addr *ip);

/* Returns the real address of a proxy, from the low half of that address. */
struct in6_addr proxy_ip(const struct port_table *table, enum protocol protocol, bool ipv6_only,
			 uint16_t slot);

/* Returns a TCP proxy's entry in *_timed_out, or NULL if no proxy can be at `real`. */
_Atomic bool *port_table_timed_out(const struct port_table *table, const struct ip_port *real);

/* Addresses. */

struct in6_addr ip_wildcard(bool ipv4);
struct in6_addr ip_localhost(bool ipv4);

bool ip_is_wildcard(const struct in6_addr *ip);

/* Returns whether the address is ::1, or in 127.0.0.0/8. Hosts' own addresses often are. */
bool ip_is_loopback(const struct in6_addr *ip);

/* The machine has no such IPv6 address, so a NIC's has one of 127.64.0.0/10 as its real address. */
struct in6_addr ip_for_nic_ipv6(uint32_t nic);

/* Returns the index of the NIC whose IPv6 address that stands for, or UINT32_MAX. */
uint32_t ip_find_nic_ipv6(const struct in6_addr *real);

bool ip_port_equal(const struct ip_port *a, const struct ip_port *b);

/* Returns false if the address is incomplete, or of a family other than AF_INET and AF_INET6. */
bool ip_port_read(struct ip_port *result, const struct sockaddr *address, socklen_t length);

/* Writes the address for a socket of that family, and returns its length. */
socklen_t ip_port_write(const struct ip_port *ip_port, int family, union socket_address *address);

/* Reads a socket's own real address. Returns its family, or 0 if it is no IP socket. */
int socket_own_address(int fd, struct ip_port *real);

/* Reads the peer's real address, even during a connect or after a reset. Returns false if none. */
bool socket_peer_address(int fd, struct ip_port *real);

/* Returns whether the socket is of AF_INET6, and cannot use IPv4. */
bool socket_is_ipv6_only(int fd);

/* Returns the kernel's number for the socket, which no other socket ever has. */
uint64_t socket_cookie(int fd);

/*
 * Writes the abstract address at which a rocefab listens while its programs have that real port,
 * and returns its length. Whoever connects and sends an in6_addr gets one byte back, which is 1 if
 * a socket of that run has the port at that real address.
 */
socklen_t port_claim_address(enum protocol protocol, uint16_t real_port,
			     struct sockaddr_un *address);

/* Requests. */

enum socket_operation {
	SOCKET_MAP_TABLE, /* The reply has the table's descriptor. */

	/* These four come with the program's socket. */
	SOCKET_BIND, /* Binds it to `real.ip`, and to some port that is shown as `shown.port`. */
	SOCKET_REGISTER, /* It has an address already, and is now listening or about to send. */
	SOCKET_CONNECT,	 /* Starts to connect it to `remote`. The error is that of connect(2). */
	SOCKET_READ_OPTIONS, /* It is connected to a proxy, and has new keepalives or timeouts. */

	SOCKET_MAKE_PROXY, /* Puts the UDP proxy for `remote` in the table. */
	SOCKET_AWAIT_TURN, /* Returns once rocefab has read the datagrams that were sent to it. */
	SOCKET_RESERVE,	   /* Sets `real.port` to what a later UDP bind to `shown.port` gets. */
	SOCKET_CHECK_WIRE, /* Fails unless wire mode allows the address `shown.ip`. */
};

struct socket_request {
	uint32_t version;
	uint32_t operation;
	uint32_t host;
	uint32_t protocol;
	uint32_t ipv6_only;
	struct ip_port shown; /* the socket's own address */
	struct ip_port real;
	union remote remote;
};
