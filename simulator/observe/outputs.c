#include "simulator/observe/outputs.h"

#include <err.h>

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

bool outputs_open(struct outputs *outputs, const struct output_options *options,
		  struct fabric *fabric)
{
	*outputs = (struct outputs){
		.options = *options,
		.news = { .kinds = SEEN(SEEN_DEADLOCK), .see = on_news },
	};
	fabric_observe(fabric, &outputs->news);
	if (options->stats_path && !(outputs->statistics_file = fopen(options->stats_path, "we"))) {
		warn("cannot write the statistics %s", options->stats_path);
		return false;
	}
	if (options->report.path && !(outputs->report = report_open(&options->report, fabric)))
		return false;
	return !options->capture.path ||
	       (outputs->capture = capture_open(&options->capture, fabric, options->loop));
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

static bool close_statistics(struct outputs *outputs, const json_t *statistics)
{
	bool written = !statistics || statistics_write(statistics, outputs->statistics_file);

	if (fclose(outputs->statistics_file) == 0 && written)
		return true;
	warn("cannot write the statistics %s", outputs->options.stats_path);
	return false;
}

bool outputs_close(struct outputs *outputs, const struct fabric *fabric, const json_t *statistics)
{
	bool whole = !outputs->capture || capture_close(outputs->capture);

	if (outputs->report)
		whole &= report_close(outputs->report, statistics);
	if (statistics)
		report_idle_faults(fabric);
	return (!outputs->statistics_file || close_statistics(outputs, statistics)) && whole;
}
