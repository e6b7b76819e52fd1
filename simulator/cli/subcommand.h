/* What a subcommand declares, so that main.c can parse its arguments and explain it. */
#pragma once

#include "simulator/cli/options.h"

/* As env(1) and timeout(1) have them, clear of the statuses that programs commonly use. */
enum exit_status {
	EXIT_UNMET = 1, /* an expectation, a seed or a check failed */
	EXIT_BAD_FILE = 2,
	EXIT_TIMED_OUT = 124,
	EXIT_OWN_FAILURE = 125,
	EXIT_CANNOT_EXECUTE = 126,
	EXIT_NOT_FOUND = 127,
	EXIT_SIGNAL_BASE = 128,
};

struct subcommand {
	const char *name;
	const char *summary; /* one line; NULL for one that only rocefab itself runs */
	const char *details; /* a paragraph, for --help */
	const char *example;
	struct syntax syntax;
	int usage_status; /* the exit status after a mistake in the arguments */
	int (*main)(const struct arguments *arguments);
};

extern const struct subcommand subcommand_run;
extern const struct subcommand subcommand_pair;
extern const struct subcommand subcommand_exec;
extern const struct subcommand subcommand_ssh;
extern const struct subcommand subcommand_wait;
extern const struct subcommand subcommand_sim;
extern const struct subcommand subcommand_check;
extern const struct subcommand subcommand_up;
extern const struct subcommand subcommand_env;
extern const struct subcommand subcommand_down;
extern const struct subcommand subcommand_link;
extern const struct subcommand subcommand_host;
extern const struct subcommand subcommand_pause;
extern const struct subcommand subcommand_stats;
extern const struct subcommand subcommand_sweep;
extern const struct subcommand subcommand_doctor;
extern const struct subcommand subcommand_doctor_probe;
