#include "simulator/cli/wire.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <err.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "simulator/cli/network.h"
#include "wire/base/map.h"
#include "wire/packet/packet.h"

enum {
	ADDRESS_BITS = 128,
	IPV4_BITS = 32,
	MIN_MTU = 256,
	/*
	 * The most bytes that headers and the ICRC add to a payload. The kernel's RoCE drivers
	 * allow for the same.
	 */
	HEADER_BYTES = MAX_FRAME_BYTES - ETHERNET_BYTES - MAX_MTU,
};

static bool parse_address(const char *text, struct in6_addr *address)
{
	struct in_addr ipv4;

	if (inet_pton(AF_INET, text, &ipv4) != 1)
		return inet_pton(AF_INET6, text, address) == 1;
	*address = ip_from_ipv4(ipv4);
	return true;
}

static bool parse_prefix(const char *text, struct prefix *prefix)
{
	char address[INET6_ADDRSTRLEN];
	size_t length = strcspn(text, "/");
	const char *digits = text + length + 1;
	char *end;

	if (length >= sizeof(address))
		return false;
	snprintf(address, length + 1, "%s", text);
	prefix->bits = ADDRESS_BITS;
	if (!parse_address(address, &prefix->address))
		return false;
	if (!text[length])
		return true;

	unsigned long width = strchr(address, ':') ? ADDRESS_BITS : IPV4_BITS;
	unsigned long bits = strtoul(digits, &end, 10);

	prefix->bits = (unsigned int)(ADDRESS_BITS - width + bits);
	/*
	 * Refuse an IPv4-mapped address with a prefix shorter than /96, which would allow every
	 * IPv4 address.
	 */
	return isdigit((unsigned char)*digits) && !*end && bits <= width &&
	       (!ip_is_ipv4(&prefix->address) || prefix->bits >= ADDRESS_BITS - IPV4_BITS);
}

static bool read_allowed(struct wire_options *wire, const struct arguments *arguments)
{
	for (int i = 0; i < arguments->given_count; i++) {
		const char *text = arguments->given[i].value;

		if (arguments->given[i].id != OPTION_ALLOW)
			continue;
		if (wire->allowed_count == MAX_ALLOWED_PREFIXES) {
			warnx("--allow can be given at most %d times", MAX_ALLOWED_PREFIXES);
			return false;
		}

		struct prefix *prefix = &wire->allowed[wire->allowed_count++];

		if (!parse_prefix(text, prefix)) {
			warnx("--allow %s: not an address or a prefix, such as 192.0.2.7 or "
			      "192.0.2.0/24",
			      text);
			return false;
		}
		if (ip_is_ipv4(&prefix->address) != ip_is_ipv4(&wire->address)) {
			warnx("--allow %s: not of the same IP version as --wire", text);
			return false;
		}
	}
	if (!wire->allowed_count)
		warnx("--wire needs --allow ADDRESS[/PREFIX]: RoCE has no authentication, and a "
		      "peer can read and write registered memory");
	return wire->allowed_count;
}

/*
 * Returns whether the interface has the address. A loopback interface has every address of its IPv4
 * network.
 */
static bool has_address(const struct ifaddrs *interface, const struct in6_addr *wanted)
{
	const struct sockaddr_in *ipv4 = (const void *)interface->ifa_addr;
	const struct sockaddr_in6 *ipv6 = (const void *)interface->ifa_addr;
	const struct sockaddr_in *netmask = (const void *)interface->ifa_netmask;

	if (!ipv4 || ipv4->sin_family != (ip_is_ipv4(wanted) ? AF_INET : AF_INET6))
		return false;
	if (!ip_is_ipv4(wanted))
		return IN6_ARE_ADDR_EQUAL(&ipv6->sin6_addr, wanted);
	return !((ipv4->sin_addr.s_addr ^ wanted->s6_addr32[3]) &
		 (interface->ifa_flags & IFF_LOOPBACK ? netmask->sin_addr.s_addr : UINT32_MAX));
}

/* Returns the MTU of the interface that has the address, or 0 if none has it. */
static uint32_t interface_mtu(const struct in6_addr *address)
{
	struct ifaddrs *interfaces = NULL;
	struct ifreq request = { 0 };
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	getifaddrs(&interfaces);
	for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next)
		if (has_address(each, address))
			snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", each->ifa_name);
	freeifaddrs(interfaces);

	bool known = ioctl(fd, SIOCGIFMTU, &request) == 0;

	close(fd);
	return known ? (uint32_t)request.ifr_mtu : 0;
}

/*
 * Gives the host the machine's real address, which its ordinary sockets then use untranslated, and
 * an MTU that fits the interface. The GUID is derived from the address, because a peer's connection
 * manager tells machines apart by their GUIDs.
 */
static void take_address(struct topology_node *host, const struct in6_addr *address,
			 uint32_t link_mtu)
{
	if (ip_is_ipv4(address))
		host->ipv4.s_addr = host->loopback.s_addr = address->s6_addr32[3];
	else
		host->ipv6 = *address;
	host->guid = hash_mix(hash_mix(0, address->s6_addr32[1]),
			      (uint64_t)address->s6_addr32[2] << 32 | address->s6_addr32[3]);
	while (host->settings.device.mtu > MIN_MTU &&
	       host->settings.device.mtu + HEADER_BYTES > link_mtu)
		host->settings.device.mtu /= 2;
}

static bool is_taken(const struct topology *topology, const struct wire_options *wire)
{
	for (uint32_t i = 0; i < topology->nic_count && ip_is_ipv4(&wire->address); i++) {
		const struct topology_node *nic = &topology->nodes[i];
		in_addr_t address = wire->address.s6_addr32[3];

		if (i != wire->inside &&
		    (nic->ipv4.s_addr == address || nic->loopback.s_addr == address))
			return true;
	}
	return false;
}

bool wire_from_options(struct topology *topology, const struct arguments *arguments)
{
	struct wire_options *wire = &topology->wire;
	const char *text = arguments->options[OPTION_WIRE];
	const char *name = arguments->options[OPTION_HOST];

	if (!text)
		return !arguments->options[OPTION_ALLOW] ||
		       arguments_refuse(arguments, OPTION_ALLOW, "means nothing without --wire");
	if (!parse_address(text, &wire->address))
		return arguments_refuse(arguments, OPTION_WIRE, "not an IPv4 or IPv6 address");
	if (!read_allowed(wire, arguments))
		return false;

	const struct topology_node *host =
		name ? network_find_host(topology, name) : topology->nodes;
	uint32_t link_mtu = interface_mtu(&wire->address);

	if (!host)
		return false;
	wire->inside = host->host;
	wire->outside = wire->inside == topology->host_count - 1 ? 0 : topology->host_count - 1;
	if (!link_mtu)
		return arguments_refuse(arguments, OPTION_WIRE,
					"no interface of this machine has that address");
	if (wire->outside == wire->inside || host->settings.guest ||
	    topology->nodes[wire->outside].settings.guest)
		return arguments_refuse(arguments, OPTION_WIRE,
					"needs two hosts that are not guests: its own, and the "
					"last to stand for the outside");
	if (is_taken(topology, wire))
		return arguments_refuse(arguments, OPTION_WIRE,
					"another host of the topology has that address");
	take_address(&topology->nodes[wire->inside], &wire->address, link_mtu);
	return true;
}
