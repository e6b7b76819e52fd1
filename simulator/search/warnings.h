/*
 * A search drops the output of a run that passes. rocefab's own lines in that output may say that
 * the pass means little, as when the traffic never used RDMA. So those lines are collected, and
 * each is printed once.
 */
#pragma once

#include "simulator/launch/child_run.h"
#include "wire/base/text.h"

enum {
	MAX_WARNINGS = 20
};

/* Stands for all the lines that are the same but for their numbers. */
struct warning {
	struct text line; /* as the first run had it, without "rocefab: " */
	struct text first_run;
	uint64_t run_count;
	uint64_t last_run; /* counted from 1 */
};

/* A zeroed struct is empty. */
struct warnings {
	struct warning items[MAX_WARNINGS];
	size_t count;
	uint64_t run_count;
	uint64_t lines_left_out;
	char **ignored;
	size_t ignored_count;
};

/* Leaves out a line that the search has printed itself. */
void warnings_ignore(struct warnings *warnings, const char *line);

/* Collects the lines of a run that has passed. `name` is such as "seed 7". */
void warnings_collect(struct warnings *warnings, const struct child *child, const char *name);

/* Prints each line to standard error, with the number of runs that had it. */
void warnings_print(const struct warnings *warnings);
void warnings_free(struct warnings *warnings);
