/* What a run or a simulation leaves for its user. Failures are reported on standard error. */
#pragma once

#include "simulator/observe/statistics.h"

/* Each path may be NULL. */
struct output_options {
	const char *pcap_path;
	const char *stats_path;
};

struct outputs {
	struct output_options options;
	struct observer news;
	struct capture *capture;
	FILE *statistics_file;
};

/* Opens every file at the start, so that a bad path costs no run. */
bool outputs_open(struct outputs *outputs, const struct output_options *options,
		  struct fabric *fabric);

/* Returns whether every file is whole. `statistics` is NULL if nothing ever ran. */
bool outputs_close(struct outputs *outputs, const struct fabric *fabric, const json_t *statistics);
