/*
 * Runs `rocefab run` as children, several at once and each with a time limit, and keeps their
 * output. `sweep`, `explore` and `shrink` do this. Children start in the order of their submission,
 * and only while the caller waits for one.
 *
 * Children that write the same file must not run at once (wire/control/written.h). When that is
 * seen, the runner lets the running children end, discards their results and queues them again.
 * From then on only one child runs at a time.
 */
#pragma once

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

#include "wire/base/list.h"
#include "wire/control/written.h"

enum {
	CHILD_TIMED_OUT = -1
};

struct child {
	struct list node;
	char *const *words;
	pid_t pid; /* 0 until it starts */
	size_t job;
	struct timespec start;
	bool is_watched; /* its programs enter their files in the runner's table */
	bool has_ended;
	bool was_told_to_end;

	/* These are valid once it has ended. */
	int status; /* its exit status; CHILD_TIMED_OUT if it was overdue or interrupted */
	uint64_t duration_ps;
	int output; /* a memfd with its standard output and error, or -1 if it never started */
};

struct child_runner {
	uint64_t limit_ps;
	size_t job_count;
	struct child *jobs[MAX_JOBS]; /* the children that are running */
	struct list queue;
	sigset_t awaited;
	sigset_t inherited_mask;
	int interruption; /* the termination signal that was caught, or 0 */

	struct written_table *written; /* NULL unless the children are watched */
	int written_fd;
	uint64_t started_count;
	bool is_serial; /* two children have clashed */
};

/* Returns how many processors this process may use. */
size_t count_processors(void);

/*
 * Prepares to run `job_count` children at a time, for at most `limit_ps` each. From now on, a
 * termination signal only ends the children and sets `interruption`.
 */
void child_runner_start(struct child_runner *runner, uint64_t limit_ps, size_t job_count);

/* Makes the runner look out for children that write the same file. */
void child_runner_watch_files(struct child_runner *runner);

/* Returns how many children to keep submitted, so that one slow child leaves no job idle. */
static inline size_t child_runner_depth(const struct child_runner *runner)
{
	return runner->job_count == 1 ? 1 : MIN(8 * runner->job_count, 2 * (size_t)MAX_JOBS);
}

/* Queues a run of rocefab with `words` as its argv, which must outlive the child. */
void child_submit(struct child_runner *runner, struct child *child, char *const *words);

/* Waits until the child has ended, and returns its status. If it is still queued, it goes next. */
int child_await(struct child_runner *runner, struct child *child);

/* Ends the child if it is still running, and frees its output. */
void child_release(struct child_runner *runner, struct child *child);

/*
 * Returns at most the last `limit` bytes of the child's output, with no NUL among them. Free them.
 */
char *child_output(const struct child *child, size_t limit);

/* Prints the last lines of the child's output to standard error, each after `prefix`. */
void child_show_output(const struct child *child, const char *prefix);
