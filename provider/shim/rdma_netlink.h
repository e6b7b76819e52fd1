/*
 * NETLINK_RDMA, through which libibverbs would list the machine's devices and never look in sysfs.
 * A program that asks for it gets a socket with no kernel behind it, so every request fails but
 * one: whether fork is safe for registered memory. It is, since nothing is pinned, and a libibverbs
 * that did not hear so would keep those pages from a child.
 */
#pragma once

#include <linux/netlink.h>
#include <stdbool.h>

#define RDMA_NETLINK_STAND_IN NETLINK_USERSOCK

/* For a request that was refused on `fd`: true if it is that one, and now has its answer. */
bool rdma_netlink_answer(int fd, const struct nlmsghdr *request);
