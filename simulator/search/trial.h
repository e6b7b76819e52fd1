/* One run of a search, and how it ended. */
#pragma once

#include "simulator/search/fault_list.h"
#include "simulator/search/search.h"
#include "wire/base/text.h"

/* Under virtual time, a run that lasts this much longer than it should is taken to hang. */
#define HANG_AFTER_PS (300 * PS_PER_S)

/* The start of each line that rocefab adds to a run's output. */
#define OWN_PREFIX "rocefab: "

struct outcome {
	int status; /* as in struct child */
	bool has_statistics;
	bool is_exact;
	bool has_strict_errors;
	uint64_t duration_ps; /* on the fabric's clock */

	/* Each of these may be empty. */
	struct text crash;	/* such as "server on h1 crashed with SIGSEGV" */
	struct text last_words; /* the last line that the programs printed */
	struct text queue_pair; /* why the first queue pair that failed did so */
};

struct trial {
	struct command_line line;
	struct child child;
	char *stats_path;
	char *list_path;   /* which the run writes, or NULL */
	char *faults_path; /* which the run reads, or NULL */
	struct outcome outcome;
};

/* What is particular to one run. Any member may be NULL. */
struct trial_plan {
	const struct command_line *options;
	const struct fault_list *faults;
	const char *list_option; /* "--record" or "--survey" */
};

/* Queues the run. The trial must stay where it is until trial_release. */
void trial_submit(struct search *search, struct trial *trial, struct trial_plan plan);

/* Waits for the run's end, and returns its outcome. */
const struct outcome *trial_await(struct search *search, struct trial *trial);
void trial_release(struct search *search, struct trial *trial);

/* Adds --until to every later run, unless the user has given it or the time is real. */
void trial_bound_time(struct search *search, uint64_t usual_ps);

/* Returns the command with which a user repeats a run, with that option unless it is NULL. */
struct command_line trial_command(const struct search *search, const char *option,
				  const char *value);

bool outcome_is_hang(const struct outcome *outcome);
bool outcome_is_failure(const struct outcome *outcome);

/* Returns whether the run never began, for a cause that every other would meet too. */
bool outcome_cannot_start(const struct outcome *outcome);

bool is_own_line(const char *line);

/* Returns a program's text without its control characters, for a terminal. NULL is empty. */
struct text printable(const char *text);

/* Returns whether two texts are the same but for their numbers, such as pids and addresses. */
bool are_alike(const struct text *a, const struct text *b);

/* Returns whether two runs failed in the same way, as far as their ends show. */
bool outcomes_match(const struct outcome *a, const struct outcome *b);

/* Returns a phrase, such as: exit status 1, after "retry counter exceeded". */
struct text outcome_describe(const struct outcome *outcome);
