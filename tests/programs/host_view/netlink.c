/* rtnetlink used in the ways that `ip` does not use it. */
#include <errno.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/programs/host_view/host_view.h"

enum {
	SEQUENCE = 77
};

struct link_message {
	struct nlmsghdr header;
	union {
		struct ifinfomsg link;
		struct nlmsgerr error;
	};
	char rest[8192];
};

static struct link_message reply;

static void ask(int fd, unsigned int index, uint16_t flags)
{
	struct link_message request = {
		.header = { NLMSG_LENGTH(sizeof(struct ifinfomsg)), RTM_GETLINK,
			    NLM_F_REQUEST | flags, SEQUENCE, 0 },
		.link.ifi_index = (int)index,
	};

	CHECK(send(fd, &request, request.header.nlmsg_len, 0) == request.header.nlmsg_len);
}

static bool is_readable(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) == 1;
}

static bool is_reply(int fd, ssize_t received, uint16_t type)
{
	struct sockaddr_nl own = { 0 };
	socklen_t length = sizeof(own);

	CHECK(getsockname(fd, (struct sockaddr *)&own, &length) == 0);
	return received == reply.header.nlmsg_len && reply.header.nlmsg_type == type &&
	       reply.header.nlmsg_seq == SEQUENCE && reply.header.nlmsg_pid == own.nl_pid;
}

/* The same exchange must hold for an interface of the kernel's and for ours. */
static void check_exchange(const char *name, int brief_errors)
{
	int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);
	int copy = dup(fd);
	unsigned int index = if_nametoindex(name);
	int option = -1;
	socklen_t length = sizeof(option);

	CHECK(setsockopt(fd, SOL_NETLINK, NETLINK_CAP_ACK, &brief_errors, length) == 0);
	ask(fd, index, NLM_F_ACK);
	CHECK(is_readable(fd));
	CHECK(is_reply(fd, recv(fd, &reply, sizeof(reply), MSG_PEEK), RTM_NEWLINK));
	CHECK(is_reply(fd, read(copy, &reply, sizeof(reply)), RTM_NEWLINK));
	CHECK(reply.link.ifi_index == (int)index);
	CHECK(is_reply(fd, recvfrom(fd, &reply, sizeof(reply), 0, NULL, NULL), NLMSG_ERROR));
	CHECK(reply.error.error == 0 && !is_readable(fd));

	ask(fd, INT32_MAX, 0);
	CHECK(is_reply(fd, recv(fd, &reply, sizeof(reply), 0), NLMSG_ERROR));
	CHECK(reply.error.error == -ENODEV && !is_readable(fd));
	CHECK(getsockopt(fd, SOL_NETLINK, NETLINK_CAP_ACK, &option, &length) == 0 &&
	      option == brief_errors);
}

/* The bytes of a request are only data on any other socket. */
static void check_lookalike(void)
{
	int ends[2];

	CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
	ask(ends[0], if_nametoindex("roce0"), 0);
	CHECK(recv(ends[1], &reply, sizeof(reply), MSG_DONTWAIT) ==
	      NLMSG_LENGTH(sizeof(reply.link)));
	CHECK(reply.header.nlmsg_type == RTM_GETLINK && !is_readable(ends[1]));
}

void check_netlink(void)
{
	for (int brief_errors = 0; brief_errors <= 1; brief_errors++) {
		check_exchange("lo", brief_errors);
		check_exchange("roce0", brief_errors);
	}
	check_lookalike();
}
