#include "simulator/host/pacer.h"

#include <sched.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "wire/link/clock.h"

#define MAX_CATCH_UP_PS (10 * PS_PER_MS)

/* Waking from a timer takes about this long, so a shorter wait is spent yielding. */
#define SPIN_PS (30 * PS_PER_US)

/* Under a slowdown, the fabric's clock runs that many times slower than this one. */
static uint64_t paced_now_ps(const struct pacer *pacer)
{
	return clock_since(&pacer->epoch) - pacer->slip_ps;
}

static uint64_t to_paced(const struct pacer *pacer, uint64_t simulated_ps)
{
	return slow_down(simulated_ps, pacer->fabric->topology->slowdown);
}

static void on_timer(struct ev_loop *loop, ev_io *watcher, int events)
{
	struct pacer *pacer = container_of(watcher, struct pacer, timer);
	uint64_t expirations;

	(void)loop;
	(void)events;
	if (read(watcher->fd, &expirations, sizeof(expirations)) > 0)
		pacer->armed_ps = NEVER;
}

static void on_spin(struct ev_loop *loop, ev_idle *watcher, int events)
{
	struct pacer *pacer = container_of(watcher, struct pacer, spin);

	(void)loop;
	(void)events;
	if (pacer->event_is_near)
		sched_yield();
	else if (!spin(&pacer->spinner))
		pacer->linger_until_ps = 0;
}

bool pacer_start(struct pacer *pacer, struct ev_loop *loop, struct fabric *fabric)
{
	int fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);

	if (fd < 0)
		return false;
	*pacer = (struct pacer){ .loop = loop, .fabric = fabric, .armed_ps = NEVER };
	clock_gettime(CLOCK_MONOTONIC, &pacer->epoch);
	ev_io_init(&pacer->timer, on_timer, fd, EV_READ);
	ev_io_start(loop, &pacer->timer);
	ev_idle_init(&pacer->spin, on_spin);
	return true;
}

void pacer_stop(struct pacer *pacer)
{
	ev_idle_stop(pacer->loop, &pacer->spin);
	ev_io_stop(pacer->loop, &pacer->timer);
	close(pacer->timer.fd);
}

void pacer_catch_up(struct pacer *pacer)
{
	uint64_t now_ps = paced_now_ps(pacer);
	uint64_t due_ps =
		to_paced(pacer, MAX(timers_next(&pacer->fabric->timers), pacer->fabric->now_ps));
	uint64_t lag_ps = now_ps - MIN(now_ps, due_ps);
	uint64_t slip_ps = lag_ps - MIN(lag_ps, MAX_CATCH_UP_PS);

	pacer->max_lag_ps = MAX(pacer->max_lag_ps, lag_ps);
	pacer->slip_ps += slip_ps;
	fabric_advance(pacer->fabric, (now_ps - slip_ps) / pacer->fabric->topology->slowdown);
}

void pacer_note_traffic(struct pacer *pacer)
{
	pacer->linger_until_ps = paced_now_ps(pacer) + SPIN_PS;
	spin_reset(&pacer->spinner);
}

bool pacer_lingers(const struct pacer *pacer)
{
	return paced_now_ps(pacer) < pacer->linger_until_ps;
}

void pacer_schedule(struct pacer *pacer, bool busy)
{
	uint64_t next_ps = to_paced(pacer, timers_next(&pacer->fabric->timers));

	pacer->event_is_near = next_ps != NEVER && next_ps < paced_now_ps(pacer) + SPIN_PS;
	if (busy || pacer->event_is_near) {
		ev_idle_start(pacer->loop, &pacer->spin);
		return;
	}
	ev_idle_stop(pacer->loop, &pacer->spin);
	if (next_ps == NEVER)
		return;

	uint64_t wake_ps = next_ps + pacer->slip_ps - SPIN_PS / 2;

	if (wake_ps < pacer->armed_ps) {
		pacer->armed_ps = wake_ps;
		clock_set_timer(pacer->timer.fd, &pacer->epoch, wake_ps);
	}
}
