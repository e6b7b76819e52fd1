/*
 * A process's channel is read as soon as the process's turn ends, so each frame enters the fabric
 * at the very time at which it was sent. No doorbell is ever rung: the scheduler itself wakes a
 * device's NIC.
 */
#include <err.h>
#include <errno.h>
#include <string.h>

#include "simulator/clock/virtual/internal.h"

/*
 * A packet from the middle of a message draws no reply and completes nothing. It may wait this long
 * for its NIC, so that one turn takes several.
 */
#define PATIENCE_PS (2 * PS_PER_US)

/* A smaller window costs more turns, and a larger one reads a program's memory earlier. */
#define MAX_WINDOW_BYTES (128 * KIB)

/* A process that has sent this much in one turn may have run out of room in its channel. */
#define LARGE_BATCH_BYTES (128 * KIB)

static struct virtual_device *device_of(const struct process *process)
{
	return container_of(process->timing, struct virtual_device, sending);
}

static bool is_resting(const struct virtual_thread *nic)
{
	return nic && nic->request.kind == TURN_REST && nic->state != THREAD_RUNNING;
}

static void wake_nic(struct virtual_device *device, uint64_t delay_ps)
{
	if (is_resting(device->nic))
		thread_wake(device->nic, delay_ps);
	else
		device->has_work = true;
}

static void follow_alarm(struct virtual_device *device)
{
	uint64_t alarm_ps = device->process->shared->alarm_ps;
	uint64_t now_ps = device->process->cluster->fabric->now_ps;

	if (alarm_ps < VIRTUAL_TIME_LIMIT_PS && is_resting(device->nic))
		thread_wake(device->nic, alarm_ps - MIN(alarm_ps, now_ps));
}

static void drain(struct process *process)
{
	struct channel *channel = process->channel;
	uint64_t start = channel_position(channel);
	uint64_t horizon = channel_horizon(channel);

	while (channel_position(channel) < horizon && channel_receive(channel)) {
		for (const struct record *record; (record = channel_next(channel));)
			sending_take_record(process, record);
		frame_pool_end_loans(&process->cluster->fabric->frames);
	}
	if (channel_position(channel) - start >= LARGE_BATCH_BYTES)
		wake_nic(device_of(process), 0);
}

void devices_after_turn(struct virtual_process *process)
{
	list_for_each(struct virtual_device, device, &process->devices, node) {
		struct process *user = device->process;

		if (channel_is_ready(user->channel))
			drain(user);
		if (channel_overflow_bytes(user->channel) || channel_error(user->channel) ||
		    !list_empty(&device->sending.withheld))
			list_append(&user->cluster->unflushed, &user->unflushed);
		follow_alarm(device);
	}
}

void device_rest(struct virtual_thread *thread, uint32_t id)
{
	thread->is_nic = true;
	list_for_each(struct virtual_device, device, &thread->process->devices, node) {
		if (device->process->id == id) {
			device->nic = thread;
			thread->device = device;
		}
	}

	struct virtual_device *device = thread->device;

	/* A thread whose device has gone must find that out. */
	thread_wait(thread, NULL, !device || device->has_work ? 0 : NEVER);
	if (device) {
		device->has_work = false;
		follow_alarm(device);
	}
}

/* The operations of clock.h. */

static void process_attached(struct process *process, struct engine_timing *timing)
{
	struct virtual_clock *clock = virtual_clock_of(process->cluster);
	struct virtual_process *owner = map_get(&clock->processes_by_pid, (uint64_t)process->pid);
	struct virtual_device *device = must_calloc(1, sizeof(*device));

	sending_attach(process, &device->sending);
	device->process = process;
	process->shared->alarm_ps = NEVER;
	if (owner) {
		list_append(&owner->devices, &device->node);
		process_move(owner, process->nic->host->index);
	}
	*timing = (struct engine_timing){ .slowdown = 1, .is_virtual = true };
}

static void process_flushed(struct process *process)
{
	struct virtual_device *device = device_of(process);
	bool can_wait = device->has_patient_frames && !device->has_urgent_frames;

	device->has_patient_frames = device->has_urgent_frames = false;
	grants_review(process, false);
	wake_nic(device, can_wait ? PATIENCE_PS : 0);
}

static void process_detached(struct process *process)
{
	struct virtual_device *device = device_of(process);

	sending_detach(process);
	process->shared->has_notices = true;
	wake_nic(device, 0);
	if (device->nic)
		device->nic->device = NULL;
	list_remove(&device->node);
	free(device);
}

static uint32_t qp_created(struct host_qp *qp)
{
	return sending_create_qp(qp, must_calloc(1, sizeof(struct sending_qp)));
}

static void qp_destroyed(struct host_qp *qp)
{
	struct sending_qp *state = qp->timing;

	sending_destroy_qp(qp);
	free(state);
}

static bool can_wait(const struct host_qp *qp, const struct frame *frame)
{
	const struct probe_state *seen = &qp->timing->probe;
	const struct opcode_info *info = &opcode_table[frame->opcode];

	if (!is_transport_kind(frame->kind) || frame->kind == FRAME_ACK || frame->corrupted ||
	    frame->asks_for_ack || info->flags & (IS_FIRST | IS_LAST))
		return false;
	return frame->kind == FRAME_READ_RESPONSE || frame->sequence == seen->received_end;
}

static void frame_arrived(struct host_qp *qp, const struct frame *frame)
{
	struct virtual_device *device = device_of(qp->process);

	*(can_wait(qp, frame) ? &device->has_patient_frames : &device->has_urgent_frames) = true;
	probe_note_arrived(qp, frame);
}

/* A thread that polls a descriptor may be dozing on something else. */
static void stir(struct run_clock *run_clock)
{
	struct virtual_clock *clock = container_of(run_clock, struct virtual_clock, clock);

	clock->loop_is_due = true;
	clock->has_rechecked = false;
	threads_wake(&clock->retrying, WAKE_COST_PS);
	list_for_each(struct virtual_process, process, &clock->processes, node)
		threads_wake(&process->host->dozing, POLL_COST_PS);
}

static struct clock_figures figures(const struct run_clock *run_clock)
{
	const struct virtual_clock *clock = container_of(run_clock, struct virtual_clock, clock);

	return (struct clock_figures){ .is_virtual = true,
				       .held_back = run_clock->has_held_back,
				       .is_exact = !clock->is_inexact,
				       .crashes = clock->crashes,
				       .crash_count = clock->crash_count };
}

static void stop(struct run_clock *run_clock, bool quiet)
{
	struct virtual_clock *clock = container_of(run_clock, struct virtual_clock, clock);

	/* A script that starts a server in the background seldom looks at how it ended. */
	for (size_t i = 0; i < clock->crash_count && !quiet; i++)
		warnx("%s on %s crashed with SIG%s", clock->crashes[i].program,
		      clock->crashes[i].host, sigabbrev_np(clock->crashes[i].signal));
	ev_idle_stop(clock->cluster->loop, &clock->idle);
	list_for_each(struct virtual_process, process, &clock->processes, node)
		process_free(process);
}

static void free_clock(struct run_clock *run_clock)
{
	struct virtual_clock *clock = container_of(run_clock, struct virtual_clock, clock);

	clock->cluster->clock = NULL;
	machine_release(clock);
	map_free(&clock->processes_by_pid);
	free(clock->hosts);
	free(clock);
}

static const struct clock_ops ops = {
	.process_attached = process_attached,
	.drain = drain,
	.process_flushed = process_flushed,
	.process_detached = process_detached,
	.qp_created = qp_created,
	.qp_connected = sending_connect_qp,
	.qp_destroyed = qp_destroyed,
	.qp_moved = grants_follow,
	.frame_submitted = sending_note_submitted,
	.frame_released = sending_note_released,
	.frame_arrived = frame_arrived,
	.stir = stir,
	.figures = figures,
	.stop = stop,
	.free = free_clock,
};

struct virtual_clock *virtual_clock_start(struct cluster *cluster,
					  const struct virtual_options *options)
{
	struct virtual_clock *clock = must_calloc(1, sizeof(*clock));
	struct list *lists[] = { &clock->processes, &clock->ready, &clock->futex_waiters,
				 &clock->retrying, &clock->away };

	clock->clock = (struct run_clock){ .ops = &ops,
					   .max_window_bytes = MAX_WINDOW_BYTES,
					   .is_virtual = true };
	clock->cluster = cluster;
	clock->fabric = cluster->fabric;
	clock->options = *options;
	clock->hosts = must_calloc(cluster->topology->host_count, sizeof(*clock->hosts));
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		list_init(lists[i]);
	for (uint32_t i = 0; i < cluster->topology->host_count; i++) {
		clock->hosts[i].host = &cluster->hosts[i];
		list_init(&clock->hosts[i].dozing);
		list_init(&clock->hosts[i].spinning);
	}
	if (!machine_prepare(clock)) {
		int error = errno;

		free_clock(&clock->clock);
		errno = error;
		return NULL;
	}
	cluster->clock = &clock->clock;
	scheduler_start(clock);
	return clock;
}
