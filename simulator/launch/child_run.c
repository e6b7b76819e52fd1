#include "simulator/launch/child_run.h"

#include <err.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "simulator/base/must.h"
#include "simulator/base/quote.h"
#include "simulator/base/status.h"
#include "simulator/launch/program.h"
#include "wire/control/names.h"
#include "wire/os/clock.h"
#include "wire/os/raw.h"

enum {
	SHOWN_LINES = 10,
	SHOWN_BYTES = 4096,
};

size_t count_processors(void)
{
	cpu_set_t allowed;

	return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? (size_t)CPU_COUNT(&allowed)
								    : 1;
}

void child_runner_start(struct child_runner *runner, uint64_t limit_ps, size_t job_count)
{
	static const int termination_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };

	*runner = (struct child_runner){ .limit_ps = limit_ps,
					 .job_count = MIN(job_count, MAX_JOBS) };
	list_init(&runner->queue);
	signal(SIGCHLD, SIG_DFL);
	runner->awaited = signals_not_ignored(termination_signals, ARRAY_SIZE(termination_signals));
	sigaddset(&runner->awaited, SIGCHLD);
	sigprocmask(SIG_BLOCK, &runner->awaited, &runner->inherited_mask);
}

/* Watching the children's files. */

void child_runner_watch_files(struct child_runner *runner)
{
	runner->written_fd = memfd_create("rocefab-written", MFD_CLOEXEC);
	if (ftruncate(runner->written_fd, sizeof(*runner->written)) != 0 ||
	    !(runner->written = raw_map(runner->written_fd, sizeof(*runner->written))))
		err(EXIT_OWN_FAILURE, "cannot make the table of written files");
}

/* Call this in the child. */
static void announce_table(const struct child_runner *runner, const struct child *child)
{
	char value[64];

	snprintf(value, sizeof(value), "%u/proc/%d/fd/%d", runner->written->running[child->job],
		 getppid(), runner->written_fd);
	must(setenv(WRITTEN_VARIABLE, value, true) == 0);
}

static bool may_have_been_disturbed(const struct child_runner *runner, const struct child *child)
{
	return child->is_watched && runner->written->has_clash;
}

static void become_serial(struct child_runner *runner)
{
	runner->is_serial = true;
	fprintf(stderr, "%s: two runs wrote ", program_invocation_short_name);
	print_quoted(runner->written->clash, stderr);
	fputs(" at once, so they are repeated, and the runs now go one at a time\n", stderr);
}

/* Starting. */

/* A run under virtual time stays on the processor that it starts on, so each job has its own. */
static void move_to_processor(size_t job)
{
	size_t skipped = job % count_processors();
	cpu_set_t allowed;
	cpu_set_t one;

	CPU_ZERO(&one);
	if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
		return;
	for (size_t processor = 0; !CPU_COUNT(&one); processor++)
		if (CPU_ISSET(processor, &allowed) && skipped-- == 0)
			CPU_SET(processor, &one);
	sched_setaffinity(0, sizeof(one), &one);
	sched_setaffinity(0, sizeof(allowed), &allowed);
}

static int exec_run(const struct child_runner *runner, const struct child *child)
{
	char program[PATH_MAX];

	prctl(PR_SET_PDEATHSIG, SIGTERM);
	sigprocmask(SIG_SETMASK, &runner->inherited_mask, NULL);
	if (runner->job_count > 1)
		move_to_processor(child->job);
	if (child->is_watched)
		announce_table(runner, child);
	if (freopen("/dev/null", "r", stdin) && dup2(child->output, STDOUT_FILENO) >= 0 &&
	    dup2(child->output, STDERR_FILENO) >= 0 && environment_find_program(program))
		execv(program, child->words);
	warn("cannot start a run");
	return EXIT_OWN_FAILURE;
}

static void start(struct child_runner *runner, struct child *child, size_t job)
{
	child->job = job;
	child->is_watched = runner->written && !runner->is_serial;
	if (child->is_watched)
		runner->written->running[job] = written_tag(runner->started_count++, job);
	child->output = memfd_create("rocefab-output", MFD_CLOEXEC);
	child->pid = fcntl(child->output, F_SETFL, O_APPEND) == 0 ? fork() : -1;
	if (child->pid < 0)
		err(EXIT_OWN_FAILURE, "cannot start a run");
	if (child->pid == 0)
		_exit(exec_run(runner, child));
	clock_gettime(CLOCK_MONOTONIC, &child->start);
	runner->jobs[job] = child;
}

void child_submit(struct child_runner *runner, struct child *child, char *const *words)
{
	*child = (struct child){ .words = words, .status = CHILD_TIMED_OUT, .output = -1 };
	list_append(&runner->queue, &child->node);
}

/* Ending. */

/* The child then ends in a bounded time, since `rocefab run` kills whatever outstays SIGTERM. */
static void tell_to_end(struct child *child)
{
	if (child->was_told_to_end)
		return;
	child->was_told_to_end = true;
	kill(child->pid, SIGTERM);
	kill(child->pid, SIGCONT);
}

static void collect(struct child_runner *runner, struct child *child, int options)
{
	int how;

	if (waitpid(child->pid, &how, options) != child->pid)
		return;
	child->has_ended = true;
	child->duration_ps = clock_since(&child->start);
	if (!child->was_told_to_end)
		child->status = program_status(how);
	runner->jobs[child->job] = NULL;
	if (child->is_watched)
		runner->written->running[child->job] = 0;
}

/* Collects the children that have ended. Any that another may have disturbed is queued again. */
static void collect_all(struct child_runner *runner)
{
	for (size_t job = 0; job < runner->job_count; job++) {
		struct child *child = runner->jobs[job];

		if (!child)
			continue;
		collect(runner, child, WNOHANG);
		if (!child->has_ended || !may_have_been_disturbed(runner, child))
			continue;
		if (!runner->is_serial)
			become_serial(runner);
		close(child->output);
		child_submit(runner, child, child->words);
	}
}

/* Ends the children that are overdue, and returns how long the next has left. */
static uint64_t enforce_limit(const struct child_runner *runner)
{
	uint64_t least_ps = PS_PER_S;

	for (size_t job = 0; job < runner->job_count; job++) {
		struct child *child = runner->jobs[job];
		uint64_t used_ps = child ? clock_since(&child->start) : 0;

		if (child && (used_ps >= runner->limit_ps || runner->interruption))
			tell_to_end(child);
		else if (child)
			least_ps = MIN(least_ps, runner->limit_ps - used_ps);
	}
	return least_ps;
}

static void await_signal(struct child_runner *runner, uint64_t limit_ps)
{
	struct timespec limit = { (time_t)(limit_ps / PS_PER_S),
				  (long)(limit_ps % PS_PER_S / PS_PER_NS) };
	int signal = sigtimedwait(&runner->awaited, NULL, &limit);

	if (signal > 0 && signal != SIGCHLD)
		runner->interruption = signal;
}

static bool has_room(const struct child_runner *runner)
{
	size_t running = 0;

	for (size_t job = 0; job < runner->job_count; job++)
		running += runner->jobs[job] != NULL;
	return running < (runner->is_serial ? 1 : runner->job_count);
}

static void fill_jobs(struct child_runner *runner, struct child *first)
{
	for (size_t job = 0; has_room(runner) && !list_empty(&runner->queue); job++) {
		struct child *next =
			first->pid ? list_first(&runner->queue, struct child, node) : first;

		if (!runner->jobs[job]) {
			list_remove(&next->node);
			start(runner, next, job);
		}
	}
}

int child_await(struct child_runner *runner, struct child *child)
{
	while (!child->has_ended && (child->pid || !runner->interruption)) {
		if (!runner->interruption)
			fill_jobs(runner, child);
		await_signal(runner, enforce_limit(runner));
		collect_all(runner);
	}
	return child->status;
}

void child_release(struct child_runner *runner, struct child *child)
{
	list_remove(&child->node);
	if (child->pid && !child->has_ended) {
		tell_to_end(child);
		collect(runner, child, 0);
	}
	if (child->output >= 0)
		close(child->output);
	child->output = -1;
}

/* Output. */

char *child_output(const struct child *child, size_t limit)
{
	off_t total = MAX(lseek(child->output, 0, SEEK_END), 0);
	char *bytes = must_calloc(MIN((size_t)total, limit) + 1, 1);
	ssize_t size = pread(child->output, bytes, MIN((size_t)total, limit),
			     MAX(total - (off_t)limit, 0));

	for (ssize_t i = 0; i < size; i++)
		if (!bytes[i])
			bytes[i] = '?';
	return bytes;
}

void child_show_output(const struct child *child, const char *prefix)
{
	char *bytes = child_output(child, SHOWN_BYTES);
	size_t size = strlen(bytes);
	const char *end = bytes + size - (size && bytes[size - 1] == '\n');
	const char *line = end;

	for (int lines = 0; line > bytes; line--)
		if (line[-1] == '\n' && ++lines == SHOWN_LINES)
			break;
	while (line < end) {
		int length = (int)(strchrnul(line, '\n') - line);

		fprintf(stderr, "%s%.*s\n", prefix, length, line);
		line += length + 1;
	}
	free(bytes);
}
