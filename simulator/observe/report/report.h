/*
 * One self-contained HTML page about a run, as docs/report.md describes it. Failures are reported
 * on standard error.
 *
 *     history.c      what happened when, in bounded memory
 *     report.c       the page's outline
 *     findings.c     what matters most, in sentences
 *     map.c          the topology
 *     charts.c       throughput, queues and completion times
 *     timeline.c     pauses, drops and incidents
 *     tables.c       ports, flows and queue pairs
 *     page.c         the style, text that stays text, and rounded figures
 */
#pragma once

#include <jansson.h>

#include "simulator/fabric/fabric.h"

struct report_options {
	const char *path;
	const char *topology_path;   /* or NULL */
	char *const *command;	     /* words that end with NULL; or NULL */
	char *const *shell_commands; /* a server's and a client's; or NULL */
};

struct report *report_open(const struct report_options *options, struct fabric *fabric);

/* Returns whether the page is whole. Without statistics, there is none to write. */
bool report_close(struct report *report, const json_t *statistics);
