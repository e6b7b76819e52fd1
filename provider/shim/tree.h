/* A host's share of /sys and /dev, kept as ordinary files in the run's folder. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "wire/link/host_table.h"

/* Gives the folder that stands for "/", and makes it if no process has yet. Sets errno if not. */
bool tree_find(const struct host_record *host, char root[static PATH_MAX]);
