#include "simulator/observe/outputs.h"

#include <err.h>

#include "simulator/observe/destination.h"
#include "simulator/topology/units.h"

static void announce_deadlock(const struct fabric *fabric)
{
	const struct deadlock *deadlock = &fabric->deadlocks[fabric->deadlock_count - 1];

	fprintf(stderr, "rocefab: PFC deadlock on priority %u after %s:", deadlock->priority,
		format_time(deadlock->time_ps - fabric->start_ps).text);
	for (uint32_t i = 0; i < deadlock->length; i++)
		fprintf(stderr, " %s ->", deadlock->ports[i]->node->model->name);
	fprintf(stderr, " %s\n", deadlock->ports[0]->node->model->name);
}

static void on_news(struct observer *observer, const struct sighting *sighting)
{
	(void)observer;
	if (sighting->kind == SEEN_DEADLOCK)
		announce_deadlock(sighting->port->fabric);
}

static bool complain(const struct output_file *file)
{
	warn("cannot write the %s %s", file->name, file->path);
	return false;
}

static bool open_file(struct output_file *file)
{
	if (!file->path)
		return true;

	int fd = destination_open(file->path);

	file->stream = fd < 0 ? NULL : fdopen(fd, "w");
	return file->stream || complain(file);
}

static bool take_file(const struct output_file *file)
{
	return !file->path || destination_take(file->path, fileno(file->stream)) || complain(file);
}

static bool close_file(const struct output_file *file, bool written)
{
	if (!file->stream)
		return true;
	written &= !ferror(file->stream);
	return (fclose(file->stream) == 0 && written) || complain(file);
}

static void note_if_new(struct outputs *outputs, const char *path)
{
	if (path && destination_is_new(path))
		outputs->new_paths[outputs->new_count++] = path;
}

bool outputs_open(struct outputs *outputs, const struct output_options *options,
		  struct fabric *fabric)
{
	*outputs = (struct outputs){
		.options = *options,
		.news = { .kinds = SEEN(SEEN_DEADLOCK), .see = on_news },
		.statistics_file = { .name = "statistics", .path = options->stats_path },
		.report_file = { .name = "report", .path = options->report.path },
	};
	fabric_observe(fabric, &outputs->news);
	note_if_new(outputs, options->stats_path);
	note_if_new(outputs, options->report.path);
	note_if_new(outputs, options->capture.path);
	if (!open_file(&outputs->statistics_file) || !open_file(&outputs->report_file))
		return false;
	if (options->report.path)
		outputs->report = report_start(&options->report, fabric);
	if (options->capture.path &&
	    !(outputs->capture = capture_open(&options->capture, fabric, options->loop)))
		return false;
	return take_file(&outputs->statistics_file) && take_file(&outputs->report_file);
}

static void report_idle_faults(const struct fabric *fabric)
{
	for (uint32_t i = 0; i < fabric->topology->fault_count; i++) {
		const struct schedule_state *state = &fabric->faults[i];
		const char *origin = fabric->topology->faults[i].origin;

		if (!state->matches)
			warnx("%s: this fault never matched, so it tested nothing", origin);
		else if (!state->actions)
			warnx("%s: this fault never acted, so it tested nothing (matches: %ju)",
			      origin, (uintmax_t)state->matches);
	}
}

static void report_missed_events(const struct fabric *fabric)
{
	uint32_t count = fabric->topology->event_count;

	if (fabric->events_done < count)
		warnx("%u of %u events never came, and so tested nothing; their times count from "
		      "the first RoCE frame",
		      count - fabric->events_done, count);
}

/* `statistics` is NULL if nothing ever ran. */
static bool close_all(struct outputs *outputs, const json_t *statistics)
{
	bool whole = !outputs->capture || capture_close(outputs->capture);

	if (outputs->report)
		report_finish(outputs->report, statistics, outputs->report_file.stream);
	whole &= close_file(&outputs->report_file, true);

	FILE *stream = outputs->statistics_file.stream;
	bool written = !stream || !statistics || statistics_write(statistics, stream);

	return close_file(&outputs->statistics_file, written) && whole;
}

void outputs_abandon(struct outputs *outputs)
{
	close_all(outputs, NULL);
	for (size_t i = 0; i < outputs->new_count; i++)
		destination_remove(outputs->new_paths[i]);
}

bool outputs_close(struct outputs *outputs, const struct fabric *fabric, const json_t *statistics)
{
	report_idle_faults(fabric);
	report_missed_events(fabric);
	return close_all(outputs, statistics);
}
