#include "provider/shim/hook.h"

#include "provider/shim/rdma_netlink.h"

#include <rdma/rdma_netlink.h>
#include <sys/socket.h>

bool rdma_netlink_answer(int fd, const struct nlmsghdr *request)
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
