#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdbool.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "tests/programs/host_view/host_view.h"

#define IPV4 "127.47.0.2"
#define IPV6 "fd72:6f63:6566::2"

static void check_both_ways(int family, const char *address)
{
	struct addrinfo hints = { .ai_family = family, .ai_flags = AI_CANONNAME | AI_ADDRCONFIG };
	struct addrinfo *list;
	char name[NI_MAXHOST];
	char port[NI_MAXSERV];

	CHECK(getaddrinfo("H2", "18515", &hints, &list) == 0 && SAME(list->ai_canonname, "h2"));
	CHECK(getnameinfo(list->ai_addr, list->ai_addrlen, name, sizeof(name), NULL, 0,
			  NI_NUMERICHOST) == 0);
	CHECK(SAME(name, address));
	CHECK(getnameinfo(list->ai_addr, list->ai_addrlen, name, sizeof(name), port, sizeof(port),
			  NI_NAMEREQD | NI_NUMERICSERV) == 0);
	CHECK(SAME(name, "h2") && SAME(port, "18515"));
	CHECK(getnameinfo(list->ai_addr, list->ai_addrlen, name, 2, NULL, 0, 0) == EAI_OVERFLOW);
	freeaddrinfo(list);
}

static bool is_h2(const struct hostent *entry, const char *address)
{
	char text[INET6_ADDRSTRLEN];

	return entry && SAME(entry->h_name, "h2") &&
	       inet_ntop(entry->h_addrtype, entry->h_addr_list[0], text, sizeof(text)) &&
	       SAME(text, address) && !entry->h_addr_list[1];
}

static void check_old_calls(void)
{
	in_addr_t address = inet_addr(IPV4);
	struct hostent entry;
	struct hostent *found;
	char buffer[1024];
	int cause;

	CHECK(is_h2(gethostbyname("h2"), IPV4));
	CHECK(is_h2(gethostbyname2("h2", AF_INET6), IPV6));
	CHECK(is_h2(gethostbyaddr(&address, sizeof(address), AF_INET), IPV4));
	CHECK(!gethostbyname_r("h2", &entry, buffer, sizeof(buffer), &found, &cause) &&
	      is_h2(found, IPV4));
	CHECK(!gethostbyname2_r("h2", AF_INET6, &entry, buffer, sizeof(buffer), &found, &cause) &&
	      is_h2(found, IPV6));
	CHECK(!gethostbyaddr_r(&address, sizeof(address), AF_INET, &entry, buffer, sizeof(buffer),
			       &found, &cause) &&
	      is_h2(found, IPV4));
	CHECK(gethostbyname_r("h2", &entry, buffer, 1, &found, &cause) == ERANGE);
}

void check_names(void)
{
	struct addrinfo numeric = { .ai_flags = AI_NUMERICHOST };
	struct addrinfo *list;
	struct utsname system;
	char name[3];

	check_both_ways(AF_UNSPEC, IPV4);
	check_both_ways(AF_INET, IPV4);
	check_both_ways(AF_INET6, IPV6);
	check_old_calls();
	CHECK(getaddrinfo("h2", NULL, &numeric, &list) == EAI_NONAME);
	CHECK(getaddrinfo("h2", NULL, NULL, &list) == 0 && list->ai_family == AF_INET);
	freeaddrinfo(list);
	CHECK(getaddrinfo("localhost", NULL, NULL, &list) == 0);
	freeaddrinfo(list);
	CHECK(gethostname(name, sizeof(name)) == 0 && SAME(name, "h1"));
	CHECK(gethostname(name, 2) < 0 && errno == ENAMETOOLONG);
	CHECK(uname(&system) == 0 && SAME(system.nodename, "h1") && SAME(system.sysname, "Linux"));
}
