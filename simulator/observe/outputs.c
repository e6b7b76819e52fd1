#include "simulator/observe/outputs.h"

#include <err.h>
#include <errno.h>
#include <string.h>

#include "simulator/base/sink.h"
#include "simulator/base/units.h"
#include "simulator/observe/record/format.h"
#include "simulator/observe/record/record.h"
#include "simulator/observe/series.h"
#include "simulator/observe/statistics/figures.h"
#include "simulator/observe/trace.h"

static void announce_deadlock(const struct fabric *fabric)
{
	const struct deadlock *deadlock = &fabric->deadlocks[fabric->deadlock_count - 1];

	fprintf(stderr, "rocefab: PFC deadlock on priority %u after %s:", deadlock->priority,
		format_time(deadlock->time_ps - fabric->start_ps).text);
	for (uint32_t i = 0; i < deadlock->length; i++)
		fprintf(stderr, " %s ->", deadlock->ports[i]->node->model->name);
	fprintf(stderr, " %s\n", deadlock->ports[0]->node->model->name);
}

/* Call this just after writing to the trace, while errno still has the cause of any failure. */
static void note_trace_error(struct outputs *outputs)
{
	if (!outputs->trace_error && ferror(outputs->trace_file.stream))
		outputs->trace_error = errno;
}

static void on_event(struct observer *observer, const struct fabric_event *event)
{
	struct outputs *outputs = container_of(observer, struct outputs, observer);

	if (event->kind == EVENT_DEADLOCK)
		announce_deadlock(outputs->fabric);
	if (outputs->series && EVENT_BIT(event->kind) & SERIES_EVENTS) {
		outputs_begin(outputs);
		series_note(outputs->series, event);
	}
	if (outputs->trace_file.stream && !outputs->trace_error &&
	    EVENT_BIT(event->kind) & TRACED_EVENTS) {
		outputs_begin(outputs);
		trace_write(outputs->trace_file.stream, outputs->fabric, event);
		note_trace_error(outputs);
	}
}

static bool open_file(struct output_file *file, struct ev_loop *loop)
{
	if (!file->destination.path)
		return true;
	if (!destination_open(&file->destination))
		return false;
	if (file->is_streamed && sink_is_live(file->destination.fd))
		file->stream = sink_open_lines(&file->destination, loop);
	else
		file->stream = fdopen(file->destination.fd, "w");
	return file->stream || destination_warn(&file->destination);
}

static bool close_file(const struct output_file *file, bool written)
{
	if (!file->stream)
		return true;
	written &= !ferror(file->stream);
	return (fclose(file->stream) == 0 && written) || destination_warn(&file->destination);
}

/* Returns false if the trace could not be written. */
static bool close_trace(const struct outputs *outputs)
{
	int error = outputs->trace_error;

	if (outputs->trace_file.stream && fclose(outputs->trace_file.stream) != 0 && !error)
		error = errno;
	if (error)
		warnx("the trace %s is incomplete: %s", outputs->trace_file.destination.path,
		      strerror(error));
	return !error;
}

enum {
	MAX_OUTPUTS = 7
};

struct destinations {
	struct destination *items[MAX_OUTPUTS];
	size_t count;
};

static struct destinations list_wanted(struct outputs *outputs)
{
	struct destination *all[MAX_OUTPUTS] = {
		&outputs->capture_destination,	   &outputs->statistics_file.destination,
		&outputs->report_file.destination, &outputs->series_file.destination,
		&outputs->trace_file.destination,  &outputs->record_file.destination,
		&outputs->survey_file.destination
	};
	struct destinations wanted = { 0 };

	for (size_t i = 0; i < MAX_OUTPUTS; i++)
		if (all[i]->path)
			wanted.items[wanted.count++] = all[i];
	return wanted;
}

static bool are_distinct(const struct destinations *wanted)
{
	for (size_t i = 0; i < wanted->count; i++) {
		for (size_t j = 0; j < i; j++) {
			const struct destination *a = wanted->items[j], *b = wanted->items[i];

			if (!destinations_clash(a, b))
				continue;
			warnx("the %s %s and the %s %s would go to the same place", a->kind->name,
			      a->path, b->kind->name, b->path);
			return false;
		}
	}
	return true;
}

bool outputs_open(struct outputs *outputs, const struct output_options *options,
		  struct fabric *fabric)
{
	static const struct output_kind capture = { "capture", capture_recognises };
	static const struct output_kind statistics = { "statistics", statistics_recognises };
	static const struct output_kind report = { "report", report_recognises };
	static const struct output_kind trace = { "trace", trace_recognises };
	static const struct output_kind series = { "series", series_recognises };
	static const struct output_kind record = { "record", record_recognises };
	static const struct output_kind survey = { "survey", record_recognises };

	*outputs = (struct outputs){
		.options = *options,
		.fabric = fabric,
		.observer = { .kinds = EVENT_BIT(EVENT_DEADLOCK) |
				       (options->trace_path ? TRACED_EVENTS : 0) |
				       (options->series_path ? SERIES_EVENTS : 0),
			      .on_event = on_event },
		.capture_destination = { .kind = &capture, .path = options->capture.path },
		.statistics_file.destination = { .kind = &statistics, .path = options->stats_path },
		.report_file.destination = { .kind = &report, .path = options->report.path },
		.series_file = { { .kind = &series, .path = options->series_path },
				 .is_streamed = true },
		.trace_file = { { .kind = &trace, .path = options->trace_path },
				.is_streamed = true },
		.record_file.destination = { .kind = &record, .path = options->record_path },
		.survey_file.destination = { .kind = &survey, .path = options->survey_path },
	};
	fabric_observe(fabric, &outputs->observer);
	if (options->capture.path &&
	    !(outputs->capture = capture_open(&options->capture, &outputs->capture_destination,
					      fabric, options->loop)))
		return false;
	if (!open_file(&outputs->series_file, options->loop) ||
	    !open_file(&outputs->statistics_file, options->loop) ||
	    !open_file(&outputs->report_file, options->loop) ||
	    !open_file(&outputs->trace_file, options->loop) ||
	    !open_file(&outputs->record_file, options->loop) ||
	    !open_file(&outputs->survey_file, options->loop))
		return false;
	/* The trace of a run that has stalled must be complete while the run is still there. */
	if (options->trace_path && (options->loop || fabric->topology->virtual_time))
		setlinebuf(outputs->trace_file.stream);
	if (options->report.path)
		outputs->report = report_start(&options->report, fabric);
	if (options->record_path)
		outputs->recorder = recorder_new(outputs->record_file.stream, fabric);
	if (options->survey_path)
		outputs->survey = survey_new(outputs->survey_file.stream, fabric);
	if (options->series_path)
		outputs->series = series_new(outputs->series_file.stream, fabric,
					     options->series_interval_ps);

	struct destinations wanted = list_wanted(outputs);

	if (!are_distinct(&wanted))
		return false;
	for (size_t i = 0; i < wanted.count; i++)
		destination_reserve_stream(wanted.items[i]);
	return true;
}

void outputs_begin(struct outputs *outputs)
{
	struct destinations wanted = list_wanted(outputs);

	if (outputs->begun)
		return;
	outputs->begun = true;
	for (size_t i = 0; i < wanted.count; i++) {
		if (!destination_empty(wanted.items[i])) {
			destination_warn(wanted.items[i]);
			outputs->failed = true;
		}
	}
	if (outputs->capture)
		capture_begin(outputs->capture);
	if (outputs->series)
		series_begin(outputs->series);
	if (outputs->trace_file.stream) {
		trace_begin(outputs->trace_file.stream);
		note_trace_error(outputs);
	}
}

enum {
	MAX_NAMED_IDLE_FAULTS = 20
};

static void report_idle_faults(const struct fabric *fabric)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < fabric->rules.count; i++) {
		const struct schedule_state *state = &fabric->rules.items[i]->state;
		const char *origin = fabric->rules.items[i]->fault->origin;

		if (state->actions || ++count > MAX_NAMED_IDLE_FAULTS)
			continue;
		if (!state->matches)
			warnx("%s: this fault never matched, so it tested nothing", origin);
		else
			warnx("%s: this fault never acted, so it tested nothing (matches: %ju)",
			      origin, (uintmax_t)state->matches);
	}
	if (count > MAX_NAMED_IDLE_FAULTS)
		warnx("%u more faults never acted", count - MAX_NAMED_IDLE_FAULTS);
}

static void report_missed_events(const struct fabric *fabric)
{
	uint32_t count = fabric->topology->event_count;

	if (fabric->events_done < count)
		warnx("%u of %u events never came, and so tested nothing; their times count from "
		      "the first RoCE frame",
		      count - fabric->events_done, count);
}

/* Such a run has no congestion control, though its figures will be taken for DCQCN's. */
static void report_idle_dcqcn(const struct topology *topology, const json_t *statistics)
{
	const json_t *totals = json_object_get(statistics, "totals");
	bool some_switch_marks = false;

	if (!topology_has_congestion_control(topology, CONGESTION_DCQCN) ||
	    figure(totals, "cnps") > 0)
		return;
	for (uint32_t i = topology->nic_count; i < topology->node_count; i++)
		some_switch_marks |= topology->nodes[i].switching.ecn.on;
	if (topology->node_count > topology->nic_count && !some_switch_marks)
		warnx("DCQCN never acted, because no switch has ecn");
}

/* `statistics` is NULL if nothing ever ran. */
static bool close_all(struct outputs *outputs, const json_t *statistics)
{
	bool whole = !outputs->capture || capture_close(outputs->capture);

	if (outputs->report)
		report_finish(outputs->report, statistics, outputs->report_file.stream);
	whole &= close_file(&outputs->report_file, true);
	if (outputs->series && statistics)
		series_end(outputs->series);
	series_free(outputs->series);
	whole &= close_file(&outputs->series_file, true);
	whole &= close_trace(outputs);
	recorder_close(outputs->recorder, statistics);
	whole &= close_file(&outputs->record_file, true);
	survey_close(outputs->survey, statistics);
	whole &= close_file(&outputs->survey_file, true);

	FILE *stream = outputs->statistics_file.stream;
	bool written = !stream || !statistics || statistics_write(statistics, stream);

	return close_file(&outputs->statistics_file, written) && whole;
}

void outputs_abandon(struct outputs *outputs)
{
	struct destinations wanted = list_wanted(outputs);

	/* The files are still locked, so none of them can have become another run's. */
	for (size_t i = 0; i < wanted.count; i++)
		destination_remove_if_new(wanted.items[i]);
	close_all(outputs, NULL);
}

bool outputs_close(struct outputs *outputs, const struct fabric *fabric, const json_t *statistics)
{
	if (!outputs->begun && !statistics_have_frames(statistics)) {
		outputs_abandon(outputs);
		return true;
	}
	outputs_begin(outputs);
	report_idle_faults(fabric);
	report_missed_events(fabric);
	report_idle_dcqcn(fabric->topology, statistics);
	return close_all(outputs, statistics) && !outputs->failed;
}
