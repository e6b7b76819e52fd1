/*
 * Reads topology files, and the live commands that use the same keys. docs/topology.md describes
 * the format.
 *
 * A file is read in two stages. First libyaml's events become a tree of values, each with its line
 * number. Then the tree is checked against tables of keys (see ../keys.h), and its values are
 * stored in the model. Reading stops at the first error, which names the file and the line.
 *
 *     load.c          the top level of a file; it hands foreign formats to ../import
 *     source.c        reads the file's bytes, and explains syntax errors
 *     document.c      builds the tree, and resolves aliases and merge keys
 *     assign.c        changes the tree, for --set and the settings of imported files
 *     reader.c        reads a map by a table of keys
 *     sections.h      declares the table and the reader of each part of a file
 *     generate.c      the `generate` key
 *     network.c       the `hosts`, `switches` and `links` keys
 *     settings.c      the settings of a host or a switch
 *     congestion.c    a host's congestion control
 *     device.c        a host's `device`, and the changes to one
 *     addresses.c     a host's `address`
 *     impairments.c   a link's impairments, in a file or an option
 *     routes.c, flows.c, faults.c   the keys of those names
 *     events.c        the `events` key
 *     commands.c      live commands
 *     fault_file.c    the file of --faults
 *     write.c         writes rules and events, as the files above read them
 *     references.c    names of nodes, and lists of hosts
 *     vocabulary.c    names of opcodes, CM messages, verbs and error codes
 */
#pragma once

#include "simulator/topology/topology.h"

/*
 * Reads a topology file, in YAML or another simulator's, and applies `overrides` before it
 * generates the file's flows. Returns a topology for topology_free, or NULL with the cause in
 * `error`.
 */
struct topology *topology_load(const char *path, const struct overrides *overrides,
			       struct topology_error *error);

/* Like topology_load, but reads `text`. Errors give `name` as the file's name. */
struct topology *topology_parse(const char *name, const char *text,
				const struct overrides *overrides, struct topology_error *error);

/*
 * Parses the words of a live command, such as `link A B down`, as docs/command-line.md has them.
 * Returns false, with the cause in `error` and `change` untouched, if the command is invalid.
 */
bool change_parse(const struct topology *topology, char *const *words, size_t count,
		  struct change *change, struct topology_error *error);

/* Parses the name of a device's model. Returns false after setting the error. */
bool device_model_parse(const char *name, enum device_model *model, struct topology_error *error);

/*
 * The faults that a run is to have in place of its topology's. They are opened before the topology,
 * which may take their seed, and are read after it, since they name its hosts.
 */
struct fault_file;

/*
 * `path` may be NULL. `rules` are further entries, and end with NULL. Returns NULL after setting
 * the error.
 */
struct fault_file *fault_file_open(const char *path, const char *const *rules,
				   struct topology_error *error);

/* Gives the overrides the file's seed, unless they have one. */
void fault_file_lend_seed(const struct fault_file *file, struct overrides *overrides);

/*
 * A file replaces the topology's faults and events, and the rules are then added. Returns false
 * after setting the error.
 */
bool fault_file_apply(const struct fault_file *file, struct topology *topology,
		      struct topology_error *error);
void fault_file_free(struct fault_file *file);
