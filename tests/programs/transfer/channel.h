/* The TCP connection over which the two sides meet. Any failure ends the program. */
#pragma once

#include <stddef.h>

/* Connects to `server`, or if that is NULL accepts one connection. Returns the socket. */
int channel_open(const char *server, const char *port);

/* Sends `size` bytes, and replaces them with the peer's. */
void channel_swap(int channel, void *data, size_t size);

/* Returns once the peer has called it too. */
void channel_meet(int channel);
