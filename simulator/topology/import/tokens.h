/* Splits a file into words at white space, as the ns-3 simulators do. A '#' starts a comment. */
#pragma once

#include <limits.h>

#include "simulator/topology/keys.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

typedef char token[64];

struct tokens {
	FILE *stream;
	struct topology_error *error;
	struct place place; /* where the latest word was */
	uint32_t line;	    /* that of the next character */
	char word[PATH_MAX];
};

/* Returns a reader for `stream`, having skipped any byte-order mark. */
struct tokens tokens_start(FILE *stream, const char *path, struct topology_error *error);

/*
 * Opens a file that another file names at `named_at`. It must be a regular file, since it may be
 * read twice. Returns NULL after setting the error.
 */
FILE *open_named_file(const char *path, struct place named_at, struct topology_error *error);

/* Returns the next character, or EOF, and leaves it to be read. */
int tokens_peek(const struct tokens *tokens);

/* Skips white space and comments, and returns whether the file ends there. */
bool tokens_at_end(struct tokens *tokens);

/* Skips spaces and a comment, and returns whether the line ends there. */
bool tokens_at_end_of_line(const struct tokens *tokens);

/* Skips the rest of the line, whatever it holds. */
void tokens_skip_line(const struct tokens *tokens);

/* Reads a word into `word`. Returns false after setting the error, which calls the word `what`. */
bool tokens_next(struct tokens *tokens, const char *what);

/* Like tokens_next, but the word must be on the current line. */
bool tokens_next_on_line(struct tokens *tokens, const char *what);

/* Reads a word from the current line, and parses it into the key's field of `target`. */
bool tokens_read_value(struct tokens *tokens, const struct key *key, void *target);

/*
 * Checks the latest word, which follows a key's value. The simulators ignore such words, but a unit
 * there shows that its writer meant another value. Returns false after setting the error.
 */
bool tokens_check_no_unit(const struct tokens *tokens);

/*
 * Reads one word for each of `keys`, and parses it into `target`. Returns false after setting the
 * error.
 */
bool tokens_read(struct tokens *tokens, const struct key *keys, void *target);

enum {
	MAX_LINE_WORDS = 6
};

struct line {
	struct place place;
	size_t count; /* counts every word, though only MAX_LINE_WORDS are kept */
	token words[MAX_LINE_WORDS];
};

/*
 * Reads the next line that has a word. Returns false after setting the error, which calls the line
 * `what`.
 */
bool tokens_read_line(struct tokens *tokens, const char *what, struct line *line);
