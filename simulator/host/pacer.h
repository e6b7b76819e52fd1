/*
 * Ties the fabric's clock to the wall clock. The fabric is never ahead. When the machine makes it
 * late it catches up, by at most 10 ms; past that its clock slips, and nothing is dropped.
 */
#pragma once

#include <ev.h>

#include "simulator/fabric/fabric.h"
#include "wire/link/spin.h"

struct pacer {
	struct ev_loop *loop;
	struct fabric *fabric;
	struct timespec epoch;
	uint64_t slip_ps;
	uint64_t max_lag_ps;

	ev_io timer; /* a timerfd, since ev_timer rounds up to a millisecond */
	uint64_t armed_ps;
	ev_idle spin;
	bool event_is_near;
	uint64_t linger_until_ps;
	struct spinner spinner;
};

/* Returns false with errno set. */
bool pacer_start(struct pacer *pacer, struct ev_loop *loop, struct fabric *fabric);
void pacer_stop(struct pacer *pacer);

/* Runs the events that are due. */
void pacer_catch_up(struct pacer *pacer);

/* A process has sent something. More is likely and waking is slow, so the loop lingers awake. */
void pacer_note_traffic(struct pacer *pacer);
bool pacer_lingers(const struct pacer *pacer);

/* Arranges that the loop wakes for the next event. Call before the loop sleeps. */
void pacer_schedule(struct pacer *pacer, bool busy); /* if so, the loop does not sleep */
