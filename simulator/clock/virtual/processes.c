/*
 * The kernel ends and stops processes in its own time. So after each such event the scheduler waits
 * until the kernel has finished, and only then lets another thread see the result.
 */
#include <ctype.h>
#include <err.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/wait.h>

#include "simulator/base/status.h"
#include "simulator/clock/virtual/internal.h"
#include "wire/os/raw.h"

#define for_each_thread(thread, process)                                                           \
	list_for_each(struct virtual_thread, thread, &(process)->threads, sibling)

static struct virtual_process *find_process(const struct virtual_clock *clock, pid_t pid)
{
	return map_get(&clock->processes_by_pid, (uint64_t)pid);
}

struct text process_describe(const struct virtual_process *process)
{
	struct text text = { 0 };

	text_add(&text, "%s: %s (pid %d)", process->host->host->name,
		 task_status(process->pid, process->pid).name, process->pid);
	return text;
}

/* Signals. */

/* As in the kernel, the main thread has the first chance to take a signal. */
void process_interrupt(struct virtual_process *process)
{
	for_each_thread(thread, process) if (!thread->is_nic)
		thread_wake(thread, thread->tid == process->pid ? 0 : WAKE_COST_PS);
}

static void interrupt_all(struct virtual_clock *clock)
{
	list_for_each(struct virtual_process, process, &clock->processes, node)
		process_interrupt(process);
}

/* An orphan may have been adopted by any process of the run. */
static void interrupt_parent(struct virtual_clock *clock, pid_t pid)
{
	struct virtual_process *parent = find_process(clock, pid);

	if (parent)
		process_interrupt(parent);
	else if (pid)
		interrupt_all(clock);
}

static void note_signal(struct virtual_process *process, int number)
{
	if (number > 0 && number < NSIG)
		process->clock->page->processes[process->index].sent_signals |= SIGNAL_BIT(number);
	if (number == SIGKILL) {
		kill(process->pid, SIGKILL);
		process_bury(process);
		return;
	}
	if (number == SIGSTOP) {
		kill(process->pid, SIGSTOP);
		for_each_thread(thread, process) task_await(process->pid, thread->tid, "Tt");
	}
	if (number == SIGSTOP || number == SIGCONT) {
		process->is_stopped = number == SIGSTOP;
		interrupt_parent(process->clock, process->parent);
	}
	process_interrupt(process);
}

static bool is_target(const struct virtual_process *process, pid_t target)
{
	if (target < 0)
		return target == -1 || getpgid(process->pid) == -target;
	for_each_thread(thread, process) if (thread->tid == target) return true;
	return process->pid == target;
}

void processes_note_signal(struct virtual_clock *clock, pid_t target, int number)
{
	bool was_found = false;

	list_for_each(struct virtual_process, process, &clock->processes, node) {
		if (process->pid && is_target(process, target)) {
			note_signal(process, number);
			was_found = true;
		}
	}
	/* Some of the targets may take no turns. */
	if ((number == SIGKILL || number == SIGSTOP) && (target < -1 || (target > 0 && !was_found)))
		kill(target, number);
	clock->loop_is_due = true;
}

static void kill_all(struct virtual_clock *clock)
{
	clock->is_halted = false;
	list_for_each(struct virtual_process, process, &clock->processes, node)
		note_signal(process, SIGKILL);
}

int virtual_signal(struct virtual_clock *clock, pid_t target, int number)
{
	int result = kill(target, number == SIGKILL || number == SIGSTOP ? 0 : number);

	if (result == 0 && number && clock->is_halted)
		kill_all(clock);
	else if (result == 0 && number)
		processes_note_signal(clock, target, number);
	return result;
}

void virtual_note_interruption(struct virtual_clock *clock)
{
	if (clock->is_halted) {
		kill_all(clock);
		return;
	}
	note_inexact(clock, NULL, "a signal came from outside the run");
	interrupt_all(clock);
}

void virtual_note_command(struct virtual_clock *clock, pid_t pid)
{
	if (!find_process(clock, pid))
		note_inexact(clock, NULL, "a live command came from outside the run");
}

void virtual_freeze(struct virtual_clock *clock, pid_t pid, bool frozen)
{
	struct virtual_process *process = find_process(clock, pid);

	if (process)
		process->is_frozen = frozen;
}

/* Timers. */

static void on_timer(struct timer *timer)
{
	struct virtual_process *process = container_of(timer, struct virtual_process, timer);

	for_each_thread(thread, process)
	{
		if (!thread->is_nic && thread->state != THREAD_AWAY) {
			thread->timers_are_due = true;
			thread_wake(thread, 0);
			return;
		}
	}
}

void process_review_timers(struct virtual_process *process)
{
	uint64_t deadline_ps = process->clock->page->processes[process->index].next_timer_ps;

	if (deadline_ps != timer_deadline(&process->timer))
		timers_set(&process->clock->fabric->timers, &process->timer, deadline_ps);
}

/* Births. */

struct virtual_thread *process_new(struct virtual_clock *clock, struct virtual_host *host)
{
	uint32_t index = 0;

	while (index < MAX_VIRTUAL_PROCESSES && clock->process_slots[index])
		index++;
	if (index == MAX_VIRTUAL_PROCESSES)
		return NULL;

	struct virtual_process *process = must_calloc(1, sizeof(*process));

	*process = (struct virtual_process){
		.clock = clock, .index = index, .pidfd = -1, .host = host, .timer.fire = on_timer
	};
	list_init(&process->threads);
	list_init(&process->devices);
	list_append(&clock->processes, &process->node);
	clock->process_slots[index] = process;

	struct virtual_thread *thread = thread_new(process);

	if (!thread)
		process_free(process);
	return thread;
}

bool process_note_birth(struct virtual_thread *thread, pid_t tid)
{
	struct virtual_process *process = thread->process;
	struct virtual_clock *clock = process->clock;
	struct epoll_event death = { .events = EPOLLIN, .data.u64 = PIDFD_EVENT | process->index };

	thread->tid = clock->page->threads[thread->index].tid = tid;
	if (tid < 0 && process->pid)
		thread_free(thread);
	else if (tid < 0)
		process_free(process);
	if (tid < 0 || process->pid)
		return tid >= 0;
	process->pid = clock->page->threads[thread->index].pid = tid;
	process->pidfd = (int)syscall(SYS_pidfd_open, tid, 0);
	if (epoll_ctl(clock->page->epoll, EPOLL_CTL_ADD, process->pidfd, &death) != 0)
		err(EXIT_OWN_FAILURE, "cannot watch a new process");
	must(map_put(&clock->processes_by_pid, (uint64_t)tid, process));
	return true;
}

void process_move(struct virtual_process *process, uint32_t host)
{
	if (process->host == &process->clock->hosts[host])
		return;
	for_each_thread(thread, process)
	{
		thread_set_polling(thread, false);
		if (thread->request.kind == TURN_DOZE || thread->request.kind == TURN_SPIN)
			thread_wake(thread, 0);
	}
	process->host = &process->clock->hosts[host];
}

/* Lets a parent that waits for this process's exec go on. */
static void release_parent(struct virtual_process *process)
{
	if (process->vfork_parent)
		thread_resume(process->vfork_parent, 0);
	process->vfork_parent = NULL;
}

void process_note_exec(struct virtual_thread *thread)
{
	struct virtual_process *process = thread->process;
	const struct host *host = host_of_pid(process->clock->cluster, process->pid);

	for_each_thread(other, process) if (other != thread) thread_free(other);
	thread->tid = process->clock->page->threads[thread->index].tid = process->pid;
	if (host)
		process_move(process, host->index);
	release_parent(process);
	process->clock->loop_is_due = true;
}

void virtual_prepare_program(struct virtual_clock *clock, uint32_t host)
{
	struct virtual_thread *thread = process_new(clock, &clock->hosts[host]);

	if (!thread)
		errx(EXIT_OWN_FAILURE,
		     "the run has too many processes or threads to start another");
	clock->page->processes[thread->process->index] = (struct turn_process){
		.random = hash_mix(hash_mix(0, clock->cluster->topology->seed), thread->serial),
		.next_timer_ps = NEVER,
		.alarm.deadline_ps = NEVER,
		.processors = clock->processors,
	};
	clock->page->threads[thread->index].presence = IN_EXEC;
	scheduler_begin_turn(thread);
}

void virtual_note_program(struct virtual_clock *clock, pid_t pid, bool executed)
{
	struct virtual_thread *thread = clock->running;

	if (process_note_birth(thread, pid) && !executed)
		process_bury(thread->process);
}

/* Deaths. */

void process_free(struct virtual_process *process)
{
	struct virtual_clock *clock = process->clock;

	for_each_thread(thread, process) thread_free(thread);
	list_for_each(struct virtual_device, device, &process->devices, node)
		list_remove(&device->node);
	timers_cancel(&clock->fabric->timers, &process->timer);
	epoll_ctl(clock->page->epoll, EPOLL_CTL_DEL, process->pidfd, NULL);
	raw_close(process->pidfd);
	map_remove(&clock->processes_by_pid, (uint64_t)process->pid);
	clock->process_slots[process->index] = NULL;
	list_remove(&process->node);
	free(process);
}

/* Call this while the process is a zombie. No other thread has had a turn in which to reap it. */
static void note_any_crash(const struct virtual_process *process)
{
	struct virtual_clock *clock = process->clock;
	struct task_status status = task_status(process->pid, process->pid);

	if (!signal_is_crash(status.fatal_signal) || clock->crash_count == MAX_CRASHES)
		return;

	struct crash *crash = &clock->crashes[clock->crash_count++];

	*crash = (struct crash){ process->host->host->name, .signal = status.fatal_signal };
	for (size_t i = 0; status.name[i]; i++)
		crash->program[i] = isprint((unsigned char)status.name[i]) ? status.name[i] : '?';
}

void process_bury(struct virtual_process *process)
{
	struct virtual_clock *clock = process->clock;
	pid_t parent = process->parent;
	siginfo_t unused;

	while (poll(&(struct pollfd){ .fd = process->pidfd, .events = POLLIN }, 1, -1) < 0)
		continue;
	/* This takes the lock that the kernel holds until it has sent SIGCHLD. */
	waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT);
	note_any_crash(process);
	release_parent(process);
	threads_wake(&process->host->dozing, POLL_COST_PS);
	threads_wake(&process->host->spinning, POLL_COST_PS);
	process_free(process);
	interrupt_parent(clock, parent);
	futexes_wake_shared(clock);
	threads_wake(&clock->retrying, WAKE_COST_PS);
	clock->loop_is_due = true;
	clock->has_rechecked = false;
}

void thread_bury(struct virtual_thread *thread)
{
	struct virtual_process *process = thread->process;

	task_await(process->pid, thread->tid, "");
	thread_free(thread);
	if (list_empty(&process->threads))
		process_bury(process);
	else
		futexes_wake_shared(process->clock);
}
