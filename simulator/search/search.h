/*
 * Looks for the faults that break a program. Each search runs the user's command many times, as
 * `rocefab run` with exactly the faults that are to be tried. The runs themselves say which faults
 * there are to try, in the files of --record and --survey (simulator/observe/record).
 *
 *     explore.c     tries each single fault, and groups the failures by their causes
 *     shrink.c      reduces the faults of a failing run to the fewest that still fail
 *     trial.c       one run, and how it ended
 *     fault_list.c  the entries of such a file, as text
 *     warnings.c    what rocefab said in the runs that passed, of a sweep too
 *     junit.c       results for a CI service, of a sweep too
 */
#pragma once

#include <limits.h>

#include "simulator/launch/child_run.h"
#include "simulator/launch/command_line.h"

struct search {
	struct command_line options; /* "rocefab run", and the options that every run gets */
	char *const *command;
	bool is_virtual;
	bool has_until;	 /* the options bound the run's time */
	uint64_t reruns; /* how often a run in real time is tried again */
	struct child_runner runner;

	char folder[PATH_MAX]; /* for the runs' files */
	uint64_t trial_count;
};

/*
 * Tries at most `budget` faults, and prints the failures. `junit_path` may be NULL. Returns the
 * exit status.
 */
int search_explore(struct search *search, uint64_t budget, const char *junit_path);

/*
 * Writes the fewest faults to `path`, and tells their story. `first_options` are for the first run
 * alone, and say which faults it starts from. Returns the exit status.
 */
int search_shrink(struct search *search, const struct command_line *first_options,
		  const char *path);
