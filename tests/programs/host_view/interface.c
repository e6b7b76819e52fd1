#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netpacket/packet.h>
#include <stdbool.h>
#include <sys/ioctl.h>

#include "tests/programs/host_view/host_view.h"

#define MAC "\x02\x00\x7f\x2f\x00\x01"

static bool is(const struct sockaddr *address, const char *wanted)
{
	char text[NI_MAXHOST];

	return getnameinfo(address, sizeof(struct sockaddr_in6), text, sizeof(text), NULL, 0,
			   NI_NUMERICHOST) == 0 &&
	       SAME(text, wanted);
}

static bool is_expected(const struct ifaddrs *entry)
{
	const struct sockaddr_ll *link = (const void *)entry->ifa_addr;

	if (link->sll_family == AF_PACKET)
		return memcmp(link->sll_addr, MAC, 6) == 0;
	if (link->sll_family == AF_INET)
		return is(entry->ifa_addr, "127.47.0.1") && is(entry->ifa_netmask, "255.255.0.0");
	return is(entry->ifa_addr, "fd72:6f63:6566::1") &&
	       is(entry->ifa_netmask, "ffff:ffff:ffff:ffff::");
}

static void check_addresses(void)
{
	struct ifaddrs *list;
	int ours = 0;
	int loopback = 0;

	CHECK(getifaddrs(&list) == 0);
	for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next) {
		loopback += SAME(entry->ifa_name, "lo");
		if (!SAME(entry->ifa_name, "roce0"))
			continue;
		ours++;
		CHECK((entry->ifa_flags & (IFF_UP | IFF_RUNNING | IFF_LOOPBACK)) ==
		      (IFF_UP | IFF_RUNNING));
		CHECK(is_expected(entry));
	}
	CHECK(ours == 3 && loopback > 0);
	freeifaddrs(list);
}

static void check_indexes(void)
{
	struct if_nameindex *list = if_nameindex();
	char name[IF_NAMESIZE];
	int ours = 0;

	for (const struct if_nameindex *entry = list; entry->if_name; entry++) {
		ours += SAME(entry->if_name, "roce0");
		CHECK(if_nametoindex(entry->if_name) == entry->if_index);
		CHECK(if_indextoname(entry->if_index, name) && SAME(name, entry->if_name));
	}
	CHECK(ours == 1);
	if_freenameindex(list);
}

static void check_requests(int fd)
{
	struct ifreq request = { .ifr_ifindex = (int)if_nametoindex("roce0") };
	struct ifreq other = { .ifr_name = "roce01" };

	CHECK(ioctl(fd, SIOCGIFNAME, &request) == 0 && SAME(request.ifr_name, "roce0"));
	CHECK(ioctl(fd, SIOCGIFADDR, &request) == 0 && is(&request.ifr_addr, "127.47.0.1"));
	CHECK(ioctl(fd, SIOCGIFNETMASK, &request) == 0 && is(&request.ifr_addr, "255.255.0.0"));
	CHECK(ioctl(fd, SIOCGIFHWADDR, &request) == 0 &&
	      !memcmp(request.ifr_hwaddr.sa_data, MAC, 6));
	CHECK(ioctl(fd, SIOCGIFMTU, &request) == 0 && request.ifr_mtu == 4200);
	CHECK(ioctl(fd, SIOCGIFFLAGS, &request) == 0 &&
	      (request.ifr_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP);
	CHECK(ioctl(fd, SIOCGIFINDEX, &request) == 0 &&
	      request.ifr_ifindex == (int)if_nametoindex("roce0"));
	CHECK(ioctl(fd, SIOCGIFMTU, &other) < 0 && errno == ENODEV);
}

static void check_configuration(int fd)
{
	struct ifconf list = { 0 };

	CHECK(ioctl(fd, SIOCGIFCONF, &list) == 0 && list.ifc_len > 0);

	int size = list.ifc_len;
	struct ifreq *entries = list.ifc_req = calloc(1, (size_t)size);
	struct ifreq *last = &entries[(size_t)size / sizeof(*last) - 1];

	CHECK(entries);
	list.ifc_len = size - 1;
	CHECK(ioctl(fd, SIOCGIFCONF, &list) == 0 && list.ifc_len < size && !*last->ifr_name);
	list.ifc_len = size;
	CHECK(ioctl(fd, SIOCGIFCONF, &list) == 0 && list.ifc_len == size);
	CHECK(SAME(last->ifr_name, "roce0") && is(&last->ifr_addr, "127.47.0.1"));
	free(entries);
}

void check_interface(void)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	check_addresses();
	check_indexes();
	check_requests(fd);
	check_configuration(fd);
}
