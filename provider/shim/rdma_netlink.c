/*
 * NETLINK_RDMA, through which libibverbs would list the machine's devices and never look in sysfs.
 * A program that asks for it gets a socket with no kernel behind it, so every request fails but
 * one: whether fork is safe for registered memory. It is, since nothing is pinned, and a libibverbs
 * that did not hear so would keep those pages from a child.
 */
#include "provider/shim/hook.h"

#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>
#include <string.h>
#include <sys/socket.h>

#include "provider/shim/hosts.h"

HOOK int socket(int family, int type, int protocol)
{
	if (family == AF_NETLINK && protocol == NETLINK_RDMA && this_host())
		protocol = NETLINK_USERSOCK;
	return NEXT(socket)(family, type, protocol);
}

static bool answer(int fd, const struct nlmsghdr *request)
{
	struct sockaddr_nl self = { 0 };
	socklen_t length = sizeof(self);

	if (request->nlmsg_type != RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_SYS_GET) ||
	    getsockname(fd, (struct sockaddr *)&self, &length) != 0 || self.nl_family != AF_NETLINK)
		return false;

	struct {
		struct nlmsghdr header;
		struct nlattr attribute;
		uint8_t value[NLA_ALIGNTO];
	} reply = {
		.header = { sizeof(reply), request->nlmsg_type, 0, request->nlmsg_seq,
			    self.nl_pid },
		.attribute = { sizeof(struct nlattr) + 1, RDMA_NLDEV_SYS_ATTR_COPY_ON_FORK },
		.value = { true },
	};

	self.nl_groups = 0;
	return NEXT(sendto)(fd, &reply, sizeof(reply), 0, (struct sockaddr *)&self, sizeof(self)) >
	       0;
}

HOOK ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
	ssize_t sent = NEXT(sendmsg)(fd, message, flags);
	struct nlmsghdr request;

	if (sent >= 0 || errno != ECONNREFUSED || message->msg_iovlen != 1 ||
	    message->msg_iov->iov_len != sizeof(request))
		return sent;
	memcpy(&request, message->msg_iov->iov_base, sizeof(request));
	return answer(fd, &request) ? (ssize_t)sizeof(request) : fail_with(ECONNREFUSED);
}
