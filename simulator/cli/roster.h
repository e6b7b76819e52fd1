/* The hosts of the run that this process is part of. */
#pragma once

#include <stdbool.h>

#include "wire/link/host_table.h"

struct roster_entry {
	const char *folder; /* the run's */
	struct host_record host;
};

/* Finds a host by its IPv4 address, or by its name in any letter case. A failure is explained. */
bool roster_find(struct roster_entry *entry, const char *typed);

/* The same among the hosts of the fabric in `folder`. If `typed` is NULL, the first. */
bool roster_find_in(const char *folder, struct roster_entry *entry, const char *typed);
