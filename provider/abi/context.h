/* Device contexts, and the one command that libibverbs writes to a context's descriptor itself. */
#pragma once

#include "provider/abi/private.h"

/* Returns 0 or an errno. */
int contexts_init(void);

/* For verbs_device_ops. */
void *context_alloc(struct ibv_device *device, int cmd_fd, void *private_data);

/* For struct plugin. */
bool context_owns(int fd);
ssize_t context_write(int fd, const void *command, size_t size);
