/*
 * The table of written files, by which a sweep or a search learns that its runs disturb each other.
 * Runs that go on at once share the machine's files. If two of them write the same file, either
 * may pass or fail for the other's reasons.
 *
 * The table is shared memory. Before a program opens a file for writing, the shim enters the file's
 * path (provider/shim/base/written.c). If a run that is still going on has entered the same path,
 * the shim reports a clash, and rocefab goes on with one run at a time
 * (simulator/launch/child_run.c).
 */
#pragma once

#include <limits.h>
#include <stdatomic.h>

#include "wire/base/map.h"

enum {
	MAX_JOBS = 256, /* runs that go on at once */

	/* A path's hash chooses its entry, and replaces whatever path that entry held. */
	WRITTEN_ENTRIES = 1 << 16,

	/* A tag names one run. A tag is never 0, and tag % MAX_JOBS is the run's job. */
	WRITTEN_TAGS = 1 << 24,
};

struct written_table {
	_Atomic uint32_t running[MAX_JOBS]; /* the tag of each job's run, or 0 */
	atomic_bool has_clash;
	char clash[PATH_MAX]; /* the first path that clashed, as its program gave it */

	/* An entry is the upper bits of a path's hash, plus the tag of the path's last writer. */
	_Atomic uint64_t entries[WRITTEN_ENTRIES];
};

/* Returns a tag for the next run of a job. `serial` counts the runs. */
static inline uint32_t written_tag(uint64_t serial, size_t job)
{
	return (uint32_t)((serial % (WRITTEN_TAGS / MAX_JOBS - 1) + 1) * MAX_JOBS + job);
}

/* Enters a path for a run. Returns whether another run, which has not ended, wrote there last. */
static inline bool written_enter(struct written_table *table, uint64_t path_hash, uint32_t tag)
{
	uint64_t entry = path_hash - path_hash % WRITTEN_TAGS + tag;
	uint64_t earlier = atomic_exchange(&table->entries[path_hash % WRITTEN_ENTRIES], entry);
	uint32_t earlier_tag = earlier % WRITTEN_TAGS;

	return earlier != entry && earlier / WRITTEN_TAGS == entry / WRITTEN_TAGS &&
	       table->running[earlier_tag % MAX_JOBS] == earlier_tag;
}
