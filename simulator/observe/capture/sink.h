/* Where a capture's records go. A file always ends with a whole one. */
#pragma once

#include <ev.h>
#include <stdio.h>

#include "wire/base/base.h"

struct sink {
	const char *path;
	int fd;
	int original_flags;
	bool is_live; /* a pipe or a socket */
	int error;    /* after which nothing more is written */

	FILE *stream; /* leads to the backlog. The caller closes it, before the sink */
	uint8_t *backlog;
	size_t start;
	size_t end;
	size_t capacity;

	struct ev_loop *loop; /* NULL if the caller may be kept waiting */
	ev_io writable;
};

/* Waits for a FIFO's reader. If it takes standard output, that becomes standard error. */
bool sink_open(struct sink *sink, const char *path, struct ev_loop *loop);

/* False while a reader is so far behind that frames must be left out. */
bool sink_has_room(const struct sink *sink);

/* Each follows a whole record. */
void sink_commit(struct sink *sink);
void sink_flush(struct sink *sink);

/* Explains any error. Returns false unless there was none, or it was the reader's doing. */
bool sink_close(struct sink *sink);
