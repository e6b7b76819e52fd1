/*
 * A thread that polls an empty completion queue drives the engine itself, which is the quickest
 * way. The engine's own thread covers the rest, in one of two modes:
 *
 *  - It watches the links, and wakes for every batch. That is right for an application that sleeps,
 *    or spins on memory, and wasteful for one that polls.
 *  - It stands by, and looks once a millisecond, while the application polls and has not lately
 *    left a one-sided request to it.
 *
 * Two cores are the usual case, so a poller that keeps finding nothing yields. Beside a process
 * that never does, a yield costs a whole time slice; pollers then sleep on the links instead.
 */
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>

#include "provider/engine/internal.h"
#include "wire/link/raw.h"

#define STAND_BY_PS   PS_PER_MS
#define WATCH_PS      (10 * PS_PER_MS)
#define SPIN_GAP_PS   (5 * PS_PER_US) /* a longer one between polls was real work */
#define SLOW_YIELD_PS (200 * PS_PER_US)
#define CROWDED_PS    (50 * PS_PER_MS)
#define POLL_SLEEP_PS (250 * PS_PER_US)

enum {
	MAX_EVENTS = 32,
	SPINS_BEFORE_YIELD = 2,
};

struct readiness {
	int count;
	struct epoll_event events[MAX_EVENTS];
};

static void find_ready(const struct engine *engine, int timeout_ms, struct readiness *ready)
{
	ready->count = (int)syscall(SYS_epoll_pwait, engine->epoll, ready->events, MAX_EVENTS,
				    timeout_ms, NULL, 0);
}

static void serve(struct engine *engine, const struct readiness *ready)
{
	for (int i = 0; i < ready->count; i++)
		engine_serve(engine, ready->events[i].data.u64);
}

static void sleep_on(int fd, uint64_t limit_ps)
{
	struct pollfd readable = { .fd = fd, .events = POLLIN };
	struct timespec limit = { .tv_nsec = (long)(limit_ps / PS_PER_NS) };

	syscall(SYS_ppoll, &readable, 1, &limit, NULL, 0);
}

/* The application's threads. */

static _Thread_local struct {
	unsigned int spins;
	uint64_t last_ps;
	uint64_t crowded_until_ps;
} poller;

static void give_way(const struct engine *engine)
{
	uint64_t now_ps = clock_since(&engine->epoch);

	poller.spins = now_ps - poller.last_ps < SPIN_GAP_PS ? poller.spins + 1 : 0;
	poller.last_ps = now_ps;
	if (poller.spins < SPINS_BEFORE_YIELD)
		return;
	if (poller.crowded_until_ps - now_ps <= CROWDED_PS) {
		sleep_on(engine->epoll, POLL_SLEEP_PS);
		poller.last_ps = clock_since(&engine->epoch);
		return;
	}
	sched_yield();
	poller.last_ps = clock_since(&engine->epoch);
	if (poller.last_ps - now_ps > SLOW_YIELD_PS)
		poller.crowded_until_ps = poller.last_ps + CROWDED_PS;
}

bool engine_poll(struct engine *engine)
{
	struct readiness ready;

	find_ready(engine, 0, &ready);
	if (ready.count <= 0) {
		give_way(engine);
		return false;
	}
	poller.spins = 0;
	engine_lock(engine);
	serve(engine, &ready);
	engine_unlock(engine);
	return true;
}

static void kick(struct progress *progress)
{
	uint64_t one = 1;

	syscall(SYS_write, progress->kick, &one, sizeof(one));
}

void engine_add_sleeper(struct engine *engine)
{
	struct progress *progress = &engine->progress;

	progress->sleepers++;
	progress->sleeper_came = true;
	if (progress->standing_by)
		kick(progress);
	progress->standing_by = false;
}

void engine_remove_sleeper(struct engine *engine)
{
	engine->progress.sleepers--;
}

/* The engine's thread. */

static void take_round(struct engine *engine, const struct readiness *ready)
{
	struct progress *progress = &engine->progress;
	uint64_t kicks;

	for (int i = 0; i < ready->count; i++)
		if (ready->events[i].data.u64 == SOURCE_KICK)
			syscall(SYS_read, progress->kick, &kicks, sizeof(kicks));
	progress->one_sided = false;
	serve(engine, ready);

	engine_read_clock(engine);
	if (progress->sleeper_came || (progress->one_sided && !progress->poll_was_empty))
		progress->watch_until_ps = engine->now_ps + WATCH_PS;
	progress->standing_by = progress->polled && !progress->sleepers &&
				engine->now_ps >= progress->watch_until_ps;
	progress->polled = progress->sleeper_came = false;
}

static void *run_thread(void *argument)
{
	struct engine *engine = argument;
	bool standing_by = false;
	bool stopping = false;
	struct readiness ready;

	pthread_setname_np(pthread_self(), "rocefab");
	while (!stopping) {
		if (standing_by)
			sleep_on(engine->progress.kick, STAND_BY_PS);
		find_ready(engine, standing_by ? 0 : -1, &ready);
		engine_lock(engine);
		take_round(engine, &ready);
		standing_by = engine->progress.standing_by;
		stopping = engine->progress.stopping;
		engine_unlock(engine);
	}
	return NULL;
}

/* The thread inherits a mask that blocks everything, so it never takes the application's signals.
 */
int progress_start(struct engine *engine)
{
	sigset_t all;
	sigset_t before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int error = pthread_create(&engine->progress.thread, NULL, run_thread, engine);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error;
}

void progress_stop(struct engine *engine)
{
	engine_lock(engine);
	engine->progress.stopping = true;
	kick(&engine->progress);
	engine_unlock(engine);
	pthread_join(engine->progress.thread, NULL);
}
