/* Tells the files of other simulators apart, and declares the reader of each. */
#pragma once

#include "simulator/topology/import/import.h"
#include "simulator/topology/import/tokens.h"

enum format {
	FORMAT_UNKNOWN,
	FORMAT_NS3_TOPOLOGY,
	FORMAT_SIMAI_TOPOLOGY,
	FORMAT_NS3_CONFIG,
	FORMAT_NS3_FLOWS,
	FORMAT_SIZES,
	FORMAT_HTSIM, /* a topology or a connection matrix, which both start with `Nodes` */
};

/* Returns the format that a file with this first line is most likely to have. */
enum format format_of(const struct line *first);

/* Adds to the error what a file of that format is, and where it belongs. Returns false. */
bool format_explain(enum format format, struct topology_error *error);

/*
 * Call after the last of the `count` items that a file declares. The ns-3 simulators ignore any
 * more, and so does rocefab, with a notice. `items` is their name, such as "flows".
 */
void notice_surplus(struct topology *topology, struct tokens *tokens, uint32_t count,
		    const char *items);

/* Each reads a whole file from its start, and returns false after setting the error. */
bool read_ns3_topology(struct import *import, struct tokens *tokens);
bool read_ns3_config(struct import *import, struct tokens *tokens);
bool read_htsim_topology(struct import *import, struct tokens *tokens);

/* Reads the rest of a connection matrix, whose first line has been read. */
bool read_htsim_matrix(struct flow_writer *writer, struct tokens *tokens, const struct line *first);

/* Finds the host that a flow file calls `id`. Returns false after setting the error. */
bool find_imported_host(const struct flow_writer *writer, uint32_t id, uint32_t *host);

/* Adds one flow of a file as an entry of its own. Returns false after setting the error. */
bool add_imported_flow(struct flow_writer *writer, struct flow_spec flow, uint32_t from,
		       uint32_t to);
