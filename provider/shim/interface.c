/* The host's interface in libc's lists and in the ioctls of netdevice(7). */
#include "provider/shim/hook.h"

#include "provider/shim/interface.h"

#include <ifaddrs.h>
#include <net/if_arp.h>
#include <netpacket/packet.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "provider/shim/hosts.h"

/* Our entries at the head of getifaddrs's list. The address of their name marks them as ours. */
struct entries {
	struct ifaddrs link, ipv4, ipv6;
	struct sockaddr_ll mac, mac_broadcast;
	struct sockaddr_in ipv4_address, ipv4_mask, ipv4_broadcast;
	struct sockaddr_in6 ipv6_address, ipv6_mask;
	struct ifaddrs *machines;
};

static char interface_name[IFNAMSIZ] = INTERFACE_NAME;

static struct sockaddr_in ipv4_address(in_addr_t address)
{
	return (struct sockaddr_in){ .sin_family = AF_INET, .sin_addr.s_addr = address };
}

static struct sockaddr_ll link_address(const void *mac, unsigned char length)
{
	struct sockaddr_ll address = {
		.sll_family = AF_PACKET,
		.sll_ifindex = INTERFACE_INDEX,
		.sll_hatype = ARPHRD_ETHER,
		.sll_halen = length,
	};

	memcpy(address.sll_addr, mac, length);
	return address;
}

static struct ifaddrs entry(struct ifaddrs *next, void *address, void *mask, void *broadcast)
{
	return (struct ifaddrs){
		.ifa_next = next,
		.ifa_name = interface_name,
		.ifa_flags = INTERFACE_FLAGS,
		.ifa_addr = address,
		.ifa_netmask = mask,
		.ifa_broadaddr = broadcast,
	};
}

static void fill_entries(struct entries *ours, const struct host_record *host)
{
	ours->mac = link_address(host->mac, sizeof(host->mac));
	ours->mac_broadcast = link_address(INTERFACE_BROADCAST_MAC, sizeof(host->mac));
	ours->link = entry(&ours->ipv4, &ours->mac, NULL, &ours->mac_broadcast);

	ours->ipv4_address = ipv4_address(host->ipv4.s_addr);
	ours->ipv4_mask = ipv4_address(INTERFACE_IPV4_MASK);
	ours->ipv4_broadcast = ipv4_address(host->ipv4.s_addr | ~INTERFACE_IPV4_MASK);
	ours->ipv4 =
		entry(&ours->ipv6, &ours->ipv4_address, &ours->ipv4_mask, &ours->ipv4_broadcast);

	ours->ipv6_address.sin6_family = AF_INET6;
	ours->ipv6_address.sin6_addr = host->ipv6;
	ours->ipv6_mask.sin6_family = AF_INET6;
	memset(&ours->ipv6_mask.sin6_addr, 0xff, INTERFACE_IPV6_PREFIX / 8);
	ours->ipv6 = entry(ours->machines, &ours->ipv6_address, &ours->ipv6_mask, NULL);
}

/* Ours comes first, for the programs that take the first interface that is not loopback. */
HOOK int getifaddrs(struct ifaddrs **list)
{
	if (!this_host())
		return NEXT(getifaddrs)(list);

	struct entries *ours = calloc(1, sizeof(*ours));

	if (!ours || NEXT(getifaddrs)(&ours->machines) != 0) {
		free(ours);
		return -1;
	}
	fill_entries(ours, this_host());
	*list = &ours->link;
	return 0;
}

HOOK void freeifaddrs(struct ifaddrs *list)
{
	if (list && list->ifa_name == interface_name) {
		struct entries *ours = container_of(list, struct entries, link);

		list = ours->machines;
		free(ours);
	}
	NEXT(freeifaddrs)(list);
}

HOOK unsigned int if_nametoindex(const char *name)
{
	if (strcmp(name, INTERFACE_NAME) == 0 && this_host())
		return INTERFACE_INDEX;
	return NEXT(if_nametoindex)(name);
}

HOOK char *if_indextoname(unsigned int index, char name[IF_NAMESIZE])
{
	if (index == INTERFACE_INDEX && this_host())
		return memcpy(name, INTERFACE_NAME, sizeof(INTERFACE_NAME));
	return NEXT(if_indextoname)(index, name);
}

/* if_freenameindex frees each name and then the array, so it needs no hook. */
HOOK struct if_nameindex *if_nameindex(void)
{
	struct if_nameindex *list = NEXT(if_nameindex)();
	size_t count = 0;

	if (!list || !this_host())
		return list;
	while (list[count].if_name)
		count++;

	char *name = strdup(INTERFACE_NAME);
	struct if_nameindex *longer = name ? reallocarray(list, count + 2, sizeof(*list)) : NULL;

	if (!longer) {
		free(name);
		if_freenameindex(list);
		errno = ENOBUFS;
		return NULL;
	}
	longer[count] = (struct if_nameindex){ INTERFACE_INDEX, name };
	longer[count + 1] = (struct if_nameindex){ 0, NULL };
	return longer;
}

static void set_address(struct ifreq *request, in_addr_t value)
{
	struct sockaddr_in address = ipv4_address(value);

	memcpy(&request->ifr_addr, &address, sizeof(address));
}

static int list_interfaces(int fd, struct ifconf *list)
{
	int room = list->ifc_len;

	if (NEXT(ioctl)(fd, SIOCGIFCONF, list) != 0)
		return -1;

	/* With no buffer, the caller asks how large one must be. */
	if (list->ifc_req) {
		if (room - list->ifc_len < (int)sizeof(struct ifreq))
			return 0;

		struct ifreq *ours = &list->ifc_req[(size_t)list->ifc_len / sizeof(*ours)];

		*ours = (struct ifreq){ .ifr_name = INTERFACE_NAME };
		set_address(ours, this_host()->ipv4.s_addr);
	}
	list->ifc_len += (int)sizeof(struct ifreq);
	return 0;
}

static int describe_interface(unsigned long command, struct ifreq *request)
{
	const struct host_record *host = this_host();

	switch (command) {
	case SIOCGIFNAME:
		memcpy(request->ifr_name, interface_name, IFNAMSIZ);
		return 0;
	case SIOCGIFINDEX:
		request->ifr_ifindex = INTERFACE_INDEX;
		return 0;
	case SIOCGIFFLAGS:
		request->ifr_flags = INTERFACE_SETTINGS | IFF_RUNNING;
		return 0;
	case SIOCGIFADDR:
	case SIOCGIFDSTADDR:
		set_address(request, host->ipv4.s_addr);
		return 0;
	case SIOCGIFBRDADDR:
		set_address(request, host->ipv4.s_addr | ~INTERFACE_IPV4_MASK);
		return 0;
	case SIOCGIFNETMASK:
		set_address(request, INTERFACE_IPV4_MASK);
		return 0;
	case SIOCGIFHWADDR:
		request->ifr_hwaddr = (struct sockaddr){ .sa_family = ARPHRD_ETHER };
		memcpy(request->ifr_hwaddr.sa_data, host->mac, sizeof(host->mac));
		return 0;
	case SIOCGIFMTU:
		request->ifr_mtu = INTERFACE_MTU;
		return 0;
	case SIOCGIFTXQLEN:
		request->ifr_qlen = INTERFACE_QUEUE_LENGTH;
		return 0;
	case SIOCGIFMETRIC:
	case SIOCGIFMAP:
		memset(&request->ifr_ifru, 0, sizeof(request->ifr_ifru));
		return 0;
	default:
		return fail_with(EOPNOTSUPP);
	}
}

static bool names_interface(unsigned long command, const struct ifreq *request)
{
	if (command == SIOCGIFNAME)
		return request->ifr_ifindex == INTERFACE_INDEX;
	return command > SIOCGIFNAME && command <= SIOCGIFMAP && request &&
	       strncmp(request->ifr_name, INTERFACE_NAME, IFNAMSIZ) == 0;
}

HOOK int ioctl(int fd, unsigned long command, ...)
{
	va_list rest;

	va_start(rest, command);

	void *argument = va_arg(rest, void *);

	va_end(rest);
	if (command == SIOCGIFCONF && argument && this_host())
		return list_interfaces(fd, argument);

	int result = NEXT(ioctl)(fd, command, argument);

	if (result < 0 && errno == ENODEV && names_interface(command, argument) && this_host())
		return describe_interface(command, argument);
	return result;
}
