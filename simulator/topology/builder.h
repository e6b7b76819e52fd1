/*
 * The one way to make a topology, from a file or from a generator, and so the keeper of the rules
 * in topology.h. Hosts are added first, then switches, then links.
 */
#pragma once

#include "simulator/topology/error.h"

struct builder {
	const char *path; /* for errors; may be NULL */
	struct topology_error *error;
	struct topology *topology;
	struct builder_node *nodes;
	uint32_t link_capacity;
};

/* Whatever these return, builder_finish must follow. `line` is where the file says so, or 0. */
bool builder_start(struct builder *builder, const char *path, struct topology_error *error);
bool builder_add_host(struct builder *builder, const char *name, uint32_t line);
bool builder_add_switch(struct builder *builder, const char *name, uint32_t line);
bool builder_find_node(struct builder *builder, const char *name, uint32_t line, uint32_t *index);
bool builder_add_link(struct builder *builder, const struct topology_link *link, uint32_t line);

/* The topology, if all went `ok` so far and it keeps the rules; else NULL. */
struct topology *builder_finish(struct builder *builder, bool ok);

/* The host or switch of that name, in any letter case, or NULL. */
const struct topology_node *topology_find_node(const struct topology *topology, const char *name);
