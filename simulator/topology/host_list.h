/* Several hosts, as flows and routes name them: h1, h2..h8, or a list of those. */
#pragma once

#include "simulator/topology/reader.h"

struct host_list {
	uint32_t *hosts; /* in the order given, each once. For free(3), also after a failure */
	uint32_t count;
};

/* The target is a host list, which starts empty and does not stay so. */
value_reader read_host_list;

void host_list_add(struct host_list *list, uint32_t first, uint32_t last);
void host_list_remove(struct host_list *list, uint32_t host);
