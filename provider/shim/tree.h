/* This host's share of /sys and /dev, kept as ordinary files in the run's folder. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "provider/shim/live.h"
#include "wire/link/host_table.h"

/* Gives the folder that stands for "/", and makes it if no process has yet. Sets errno if not. */
bool tree_find(char root[static PATH_MAX]);

/* Where the tree has a device's live file, whether or not it has been made. */
bool tree_path_of(const struct host_record *nic, const struct live_file *file,
		  char path[static PATH_MAX]);
