/* Reads a stream of words that white space divides, as the ns-3 simulators read their files. */
#pragma once

#include "simulator/topology/keys.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

typedef char token[64];

struct tokens {
	FILE *stream;
	struct topology_error *error;
	struct place place; /* of the last word */
	token word;
};

/* Passes over a byte-order mark. */
struct tokens tokens_start(FILE *stream, const char *path, struct topology_error *error);

/* Reads a word for each key. The field of one that is no quantity is a token. */
bool tokens_read(struct tokens *tokens, const struct key *keys, void *target);

/* The same, but they must be all that is on their line, and `layout` says how it should look. */
bool tokens_read_line(struct tokens *tokens, const struct key *keys, void *target,
		      const char *layout);
