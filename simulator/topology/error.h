/* Wording of errors. Each function returns false, so that a caller can return its result. */
#pragma once

#include "simulator/topology/topology.h"

/* A place in a file. Line 0 is the file as a whole; without a path, there is no place to name. */
struct place {
	const char *path;
	uint32_t line;
};

#define NOWHERE ((struct place){ 0 })

/* Sets the error to "FILE:LINE: cause". */
__attribute__((format(printf, 3, 4))) bool error_at(struct topology_error *error,
						    struct place place, const char *format, ...);
__attribute__((format(printf, 2, 3))) bool error_append(struct topology_error *error,
							const char *format, ...);
bool error_suggest(struct topology_error *error, const char *nearest); /* appends it, if not NULL */
