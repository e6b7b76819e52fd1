/* The run that this process is in, and its hosts. Outside a run there are none. */
#pragma once

#include <stdbool.h>

#include "wire/link/host_table.h"

const char *run_folder(void);

/* Each returns NULL if there is no such host, and leaves errno alone. */
const struct host_record *this_host(void);
const struct host_record *host_by_name(const char *name);

/* `address` is an in_addr or an in6_addr, which may be a mapped one. */
const struct host_record *host_by_address(int family, const void *address);
const struct host_record *host_by_socket_address(const struct sockaddr *address, socklen_t length);

struct in6_addr host_mapped_ipv4(const struct host_record *host);

/* The speed that a host's port shows. */
unsigned int host_speed_mbps(const struct host_record *host);
