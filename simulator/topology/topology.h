/*
 * The checked model of a network. Whoever holds a topology may rely on these rules: names and
 * addresses are unique, each host has exactly one link, and every host can reach every other.
 */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define TOPOLOGY_MAX_HOSTS	 32768u
#define TOPOLOGY_MAX_SWITCHES	 8192u
#define TOPOLOGY_MAX_LINKS	 100000u
#define TOPOLOGY_MAX_NAME_LENGTH 63u /* one DNS label */

/* What one direction of a link does to frames. All zeros is a perfect cable. */
struct impairments {
	uint64_t rate_bps; /* 0 is unlimited */
	uint64_t delay_ps;
	uint64_t jitter_ps; /* the delay varies evenly by this much either way, never below 0 */
	double loss;	    /* 0 to 1, for each frame independently */
	bool spare_acks;    /* loss leaves ACKs and NAKs alone */
};

struct topology_node {
	char *name;

	/* Hosts only. */
	struct in_addr ipv4;
	struct in6_addr ipv6;
	uint8_t mac[6];
	uint64_t guid; /* the EUI-64 of the MAC, in the machine's byte order */
};

struct topology_link {
	uint32_t ends[2];	    /* indexes of nodes */
	struct impairments from[2]; /* from[i] acts on the frames that ends[i] sends */
};

struct topology {
	uint64_t seed;
	struct topology_node *nodes; /* the hosts in the file's order, then the switches */
	uint32_t host_count;
	uint32_t node_count;
	struct topology_link *links;
	uint32_t link_count;
	void *nodes_by_name; /* a tsearch(3) tree */
};

/* One line for the user, such as "FILE:LINE: cause". */
struct topology_error {
	char text[1024];
};

/* Each returns NULL, with the cause in `error`, or a topology for topology_free. */
struct topology *topology_load(const char *path, struct topology_error *error);
struct topology *topology_cable(struct topology_error *error); /* h1 and h2, back to back */
struct topology *topology_star(uint32_t hosts, struct topology_error *error); /* h1..hN on s1 */

void topology_free(struct topology *topology);

/* Sets `key` ("loss", "delay", ...) on every link in each direction, from text as in a file. */
bool topology_set_all_links(struct topology *topology, const char *key, const char *value,
			    struct topology_error *error);

/* The host of that name, in any letter case, or NULL. */
const struct topology_node *topology_find_host(const struct topology *topology, const char *name);

/* True if no link has an impairment, so that there is nothing to simulate. */
bool topology_is_perfect(const struct topology *topology);

/* Prints a summary for people, which fits a screen or two whatever the topology's size. */
void topology_describe(const struct topology *topology, FILE *stream);
