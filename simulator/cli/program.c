/* A child has no parent-death signal: if rocefab is killed, programs see their device fail. */
#include "simulator/cli/program.h"

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "simulator/cli/subcommand.h"
#include "wire/base/base.h"

int program_execute(const struct placement *place, char *const *command)
{
	if (!environment_enter(place))
		return EXIT_OWN_FAILURE;
	execvp(command[0], command);

	int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;

	warn("%s", command[0]);
	return status;
}

static int become(const struct program *program, const struct inheritance *inheritance)
{
	if (program->own_group)
		setpgid(0, 0);
	if (!inheritance_restore(inheritance))
		return EXIT_OWN_FAILURE;
	if (program->no_input && !freopen("/dev/null", "r", stdin)) {
		warn("/dev/null");
		return EXIT_OWN_FAILURE;
	}
	return program_execute(&program->place, program->command);
}

int program_status(int how)
{
	return WIFSIGNALED(how) ? EXIT_SIGNAL_BASE + WTERMSIG(how) : WEXITSTATUS(how);
}

static void on_end(struct ev_loop *loop, ev_child *watcher, int events)
{
	struct program *program = container_of(watcher, struct program, watcher);

	(void)events;
	program->running = false;
	program->status = program_status(watcher->rstatus);
	ev_child_stop(loop, watcher);
}

bool program_start(struct program *program, struct ev_loop *loop,
		   const struct inheritance *inheritance)
{
	pid_t pid = fork();

	if (pid < 0) {
		warn("cannot start %s", program->command[0]);
		return false;
	}
	if (pid == 0)
		_exit(become(program, inheritance));

	/* Both sides make the group, so that it exists whichever runs first. */
	if (program->own_group)
		setpgid(pid, pid);
	program->pid = pid;
	program->running = true;
	ev_child_init(&program->watcher, on_end, pid, false);
	ev_child_start(loop, &program->watcher);
	return true;
}

void program_signal(const struct program *program, int signal)
{
	if (program->running)
		kill(program->own_group ? -program->pid : program->pid, signal);
}
