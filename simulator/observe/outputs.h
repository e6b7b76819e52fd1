/* What a run or a simulation leaves for its user. Failures are reported on standard error. */
#pragma once

#include "simulator/observe/capture/capture.h"
#include "simulator/observe/report/report.h"
#include "simulator/observe/statistics.h"

/* Each path may be NULL. */
struct output_options {
	struct capture_options capture;
	struct report_options report;
	const char *stats_path;
	struct ev_loop *loop; /* of a run in real time; NULL for a simulation */
};

/* Whether every frame must then pass through the fabric. */
static inline bool outputs_watch_frames(const struct output_options *options)
{
	return options->capture.path || options->report.path;
}

/* One that is written when the run ends. */
struct output_file {
	const char *name;
	const char *path; /* or NULL, if it is not wanted */
	FILE *stream;
};

struct outputs {
	struct output_options options;
	struct observer news;
	struct capture *capture;
	struct report *report;
	struct output_file statistics_file;
	struct output_file report_file;
	const char *new_paths[3]; /* of the files that were not there before */
	size_t new_count;
};

/* Opens every file at the start, so that a bad path costs no run, and no earlier file. */
bool outputs_open(struct outputs *outputs, const struct output_options *options,
		  struct fabric *fabric);

/* For when nothing ever ran, even if outputs_open failed. It leaves no new file. */
void outputs_abandon(struct outputs *outputs);

/* Returns whether every file is whole. */
bool outputs_close(struct outputs *outputs, const struct fabric *fabric, const json_t *statistics);
