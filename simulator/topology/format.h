/* The parts of a topology file. load.c reads them, in the order of its table. */
#pragma once

#include "simulator/topology/builder.h"
#include "simulator/topology/reader.h"

extern const struct section topology_section;

/* settings.c: each reader changes the struct of settings that is its target. */
extern const struct section host_section, listed_host_section;
extern const struct section switch_section, listed_switch_section;
value_reader read_host_settings, read_switch_settings;

/* network.c */
extern const struct section link_section;
value_reader read_hosts, read_switches, read_links;

/* flows.c */
extern const struct section flow_section;
value_reader read_flows;
