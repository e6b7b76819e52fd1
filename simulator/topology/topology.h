/*
 * The model of a network: its nodes, links and routes, and its flows, faults and events. Every
 * topology has passed these checks: names and addresses are unique, each NIC has exactly one link,
 * and every host can reach every other through some pair of their NICs.
 *
 * This folder has the model and its rules. The subfolders include it, and it includes none of them.
 *
 *     settings.h      the settings of links, switches and hosts
 *     script.h        flows, faults and events
 *     topology.c      queries on a finished topology
 *     builder.c       builds a topology, and enforces its rules
 *     nics.c          gives hosts their NICs and addresses
 *     paths.c         checks that all hosts can reach each other
 *     lost_route.c    checks that static routes deliver frames
 *     flow_writer.c   adds flows, and chooses their NICs
 *     path_costs.c    the delay and the rate between two NICs, for that choice
 *     defaults.c      the default settings
 *     assignments.c   values for keys that come from outside the file
 *     keys.c          tables that tie the name of a setting to its field
 *     impairments.c   that table for a link
 *     device.c        that table for a device, and what follows from its model
 *     identity.c      the hashes from which random draws are made
 *     error.c         the text of errors
 *
 *     yaml/           reads topology files and live commands
 *     import/         reads the files of other simulators
 *     generate/       expands regular networks and traffic patterns
 *     print/          prints summaries and graphs
 */
#pragma once

#include <netinet/in.h>
#include <stdio.h>

#include "simulator/topology/script.h"
#include "simulator/topology/settings.h"
#include "wire/base/map.h"

#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION /* small limits, which short inputs can reach */
#define TOPOLOGY_MAX_HOSTS    128u
#define TOPOLOGY_MAX_SWITCHES 80u
#define TOPOLOGY_MAX_LINKS    400u
#define TOPOLOGY_MAX_FLOWS    1000u
#else
#define TOPOLOGY_MAX_HOSTS    32768u
#define TOPOLOGY_MAX_SWITCHES 8192u
#define TOPOLOGY_MAX_LINKS    100000u
#define TOPOLOGY_MAX_FLOWS    4000000u
#endif
#define TOPOLOGY_MAX_FAULTS	 30000u
#define TOPOLOGY_MAX_EVENTS	 100000u
#define TOPOLOGY_MAX_SLOWDOWN	 1000000u
#define TOPOLOGY_MAX_NAME_LENGTH 63u /* one DNS label */

/* A port is one end of a link. Its number is twice the link's index, plus the side (0 or 1). */
#define NO_PORT UINT32_MAX

/*
 * A switch or a NIC. A host has one NIC, and so one RDMA device, for each of its links, in the
 * order of the links. A host is identified by the index of its first NIC.
 */
struct topology_node {
	char *name; /* a NIC has its host's name */
	bool is_switch;
	uint32_t island; /* the node's connected component; hosts do not join their NICs' islands */
	uint32_t first_port; /* NO_PORT if the node has no link */
	struct switch_settings switching;

	/* The remaining fields are only for NICs. */
	uint32_t host;	   /* the index of its host's first NIC */
	uint32_t device;   /* its number within the host, from 0 */
	uint32_t next_nic; /* the same host's next NIC, or 0 after the last */
	uint32_t link;	   /* the index of its only link */
	struct host_settings settings;

	/* Its address in the fabric: `loopback`, unless the file gives another. */
	struct in_addr ipv4;

	struct in_addr loopback; /* the machine's address that ordinary sockets really use for it */
	struct in6_addr ipv6;
	uint8_t mac[6];
	uint64_t guid; /* the EUI-64 of the MAC, in the machine's byte order */
};

struct topology_link {
	uint32_t ends[2];	    /* indexes of nodes */
	struct impairments from[2]; /* from[i] acts on the frames that ends[i] sends */
	uint32_t next_port[2]; /* the next port of the node ends[i], in link order; or NO_PORT */
	uint32_t cable;	       /* its number among the links between the same two nodes, from 1 */
	const struct topology_link *next_parallel; /* see topology_link_between */
};

/* At switch `at`, frames for any NIC of host `to` leave by `link`, as long as that link is up. */
struct static_route {
	uint32_t at;
	uint32_t to;
	uint32_t link;
};

/* An address prefix. An IPv4 prefix is mapped into IPv6, so its length is 96 bits greater. */
struct prefix {
	struct in6_addr address;
	unsigned int bits;
};

enum {
	MAX_ALLOWED_PREFIXES = 64
};

/*
 * Wire mode, in which the fabric exchanges frames with real RoCEv2 peers. Only the command line can
 * turn it on.
 */
struct wire_options {
	struct in6_addr address;
	uint32_t inside;  /* the host that has `address` */
	uint32_t outside; /* the host whose NIC stands in for all the allowed peers */
	struct prefix allowed[MAX_ALLOWED_PREFIXES];
	size_t allowed_count; /* 0 if wire mode is off */
};

struct topology {
	uint64_t seed;
	uint64_t slowdown; /* at least 1; it slows the clock, and changes no value in the model */
	bool virtual_time; /* programs follow the fabric's clock */
	struct cm_settings cm;
	struct wire_options wire;

	/*
	 * Each host's first NIC comes first, in the file's order. The further NICs follow, and then
	 * the switches.
	 */
	struct topology_node *nodes;
	uint32_t host_count;
	uint32_t nic_count;
	uint32_t node_count;
	struct topology_link *links;
	uint32_t link_count;
	struct static_route *routes;
	uint32_t route_count;

	struct flow_spec *flows; /* in the file's order, with each pattern expanded in its place */
	uint32_t flow_count;
	uint32_t trigger_count;
	struct flow_spec flow_defaults; /* its `mtu` is 0 unless the file gives one */
	uint64_t warmup_ps; /* percentiles omit flows that start this soon after the first one */
	uint64_t until_ps;  /* a simulation ends at this time; 0 is never */
	struct fault *faults;
	uint32_t fault_count;
	struct scripted_event *events; /* in the file's order */
	uint32_t event_count;
	bool is_replay;	   /* the faults and events are those of --faults, and none is random */
	bool is_recorded;  /* and --record wrote them, so they stand for the links' chance too */
	struct kept *kept; /* the head of a list; see topology_keep */

	/* What the user should know of how the files were read, each as "FILE:LINE: text". */
	char **notices;
	uint32_t notice_count;

	bool names_are_ids;  /* the file was another simulator's, so its host 7 is named h7 */
	void *nodes_by_name; /* a tsearch(3) tree */
	struct map links_by_ends;
};

/* Declares `nic`, and points it at each NIC of the host with that index. */
#define for_each_nic(nic, topology, host)                                                          \
	for (const struct topology_node *(nic) = &(topology)->nodes[host]; (nic);                  \
	     (nic) = (nic)->next_nic ? &(topology)->nodes[(nic)->next_nic] : NULL)

/* Declares `port`, and sets it to each port of the node with that index. */
#define for_each_port(port, topology, node)                                                        \
	for (uint32_t(port) = (topology)->nodes[node].first_port; (port) != NO_PORT;               \
	     (port) = (topology)->links[(port) / 2].next_port[(port) % 2])

/* Returns the node at the other end of a port's link. */
static inline uint32_t topology_peer(const struct topology *topology, uint32_t port)
{
	return topology->links[port / 2].ends[!(port % 2)];
}

/* Returns the node that a file would name: a switch itself, or a NIC's host. */
static inline uint32_t topology_owner(const struct topology *topology, uint32_t node)
{
	return topology->nodes[node].is_switch ? node : topology->nodes[node].host;
}

/* An error, as one line for the user, such as "FILE:LINE: cause". */
struct topology_error {
	char text[1024];
};

/* Values from the command line that replace those of a file. All zeros changes nothing. */
struct overrides {
	bool has_seed;
	uint64_t seed;
	uint64_t slowdown;
	bool has_model;
	enum device_model model; /* of every device */
	struct impairments link; /* applies to every link, in both directions */
	uint32_t link_keys;	 /* which fields of `link` are set; see impairment_bit */
	const struct assignments *assignments; /* or NULL; only topology_load applies them */
};

/*
 * Returns a copy that lasts as long as the topology. Rules and changes keep all that they point to
 * here, those of live commands too, so they can be copied freely.
 */
void *topology_keep(const struct topology *topology, const void *bytes, size_t size);

/* Frees a topology, which may be NULL. */
void topology_free(struct topology *topology);

/*
 * Applies overrides to a topology. It does not regenerate flows, which depend on the seed and the
 * rates, so a file should be loaded with topology_load instead.
 */
void topology_override(struct topology *topology, const struct overrides *overrides);

/* Returns why the rates and times cannot be scaled by the slowdown, or NULL if they can. */
const char *topology_slowdown_problem(const struct topology *topology);

/* Returns the host of that name, in any letter case, or NULL. */
const struct topology_node *topology_find_host(const struct topology *topology, const char *name);

/* Returns the host or switch of that name, in any letter case, or NULL. */
const struct topology_node *topology_find_node(const struct topology *topology, const char *name);

/*
 * Returns the first link between two hosts or switches, or NULL. Its `next_parallel` leads through
 * the others, in order.
 */
const struct topology_link *topology_link_between(const struct topology *topology, uint32_t a,
						  uint32_t b);

/* Returns the link between two hosts or switches that has this `cable` number, or NULL. */
const struct topology_link *topology_nth_link_between(const struct topology *topology, uint32_t a,
						      uint32_t b, uint32_t cable);

/*
 * Returns the end of the link, 0 or 1, that is this switch or a NIC of this host; or -1 for
 * neither.
 */
int topology_side_of(const struct topology *topology, const struct topology_link *link,
		     uint32_t node);

/* Returns the rate at which a NIC sends, in bits a second, or 0 if it is unlimited. */
uint64_t topology_nic_rate(const struct topology *topology, const struct topology_node *nic);

/* Returns the earliest start of any flow, or NEVER if there is no flow. */
uint64_t topology_first_flow_ps(const struct topology *topology);

/*
 * Returns whether there is nothing to simulate: no impairment, limit, route, flow, frame fault or
 * event.
 */
bool topology_is_perfect(const struct topology *topology);

/* Returns whether any host runs that algorithm. */
bool topology_has_congestion_control(const struct topology *topology,
				     enum congestion_control algorithm);
