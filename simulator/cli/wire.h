/* --wire and --allow. */
#pragma once

#include "simulator/cli/options.h"
#include "simulator/topology/topology.h"

/* Reads both into the topology, and gives that host its address and MTU. A mistake is explained. */
bool wire_from_options(struct topology *topology, const struct arguments *arguments);
