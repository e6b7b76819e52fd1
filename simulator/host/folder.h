/* The files in a run's folder that stand in for the kernel's: each host's sysfs tree and its name.
 */
#pragma once

#include "simulator/topology/topology.h"

/* Says on standard error why it failed. */
bool folder_populate(const char *folder, const struct topology *topology);
