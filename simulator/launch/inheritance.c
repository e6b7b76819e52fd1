/*
 * Inherited descriptors are remembered by number. The close-on-exec flag would not do, because
 * libraries open descriptors without it, and inherited ones, such as make's job server, must reach
 * the programs.
 */
#include "simulator/launch/inheritance.h"

#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "simulator/base/array.h"

static int is_descriptor(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

/* Appends the open descriptors to an array. Returns false after printing the cause. */
static bool list_descriptors(int **descriptors, size_t *count)
{
	struct dirent **names;
	int name_count = scandir("/proc/self/fd", &names, is_descriptor, NULL);

	if (name_count < 0) {
		warn("/proc/self/fd");
		return false;
	}
	for (int i = 0; i < name_count; i++) {
		int descriptor = (int)strtol(names[i]->d_name, NULL, 10);

		/* Skip the descriptor that scandir used, which is closed by now. */
		if (fcntl(descriptor, F_GETFD) >= 0)
			APPEND(*descriptors, *count, descriptor);
		free(names[i]);
	}
	free(names);
	return true;
}

bool inheritance_save(struct inheritance *inheritance)
{
	*inheritance = (struct inheritance){ 0 };
	sigprocmask(SIG_SETMASK, NULL, &inheritance->signal_mask);
	sigaction(SIGCHLD, NULL, &inheritance->child_action);
	getrlimit(RLIMIT_NOFILE, &inheritance->descriptor_limit);
	if (!list_descriptors(&inheritance->descriptors, &inheritance->descriptor_count))
		return false;

	rlim_t most = inheritance->descriptor_limit.rlim_max;

	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ most, most });
	return true;
}

void inheritance_add(struct inheritance *inheritance, int descriptor)
{
	if (descriptor >= 0)
		APPEND(inheritance->descriptors, inheritance->descriptor_count, descriptor);
}

static bool was_inherited(const struct inheritance *inheritance, int descriptor)
{
	for (size_t i = 0; i < inheritance->descriptor_count; i++)
		if (inheritance->descriptors[i] == descriptor)
			return true;
	return false;
}

bool inheritance_restore(const struct inheritance *inheritance, int kept_fd)
{
	int *descriptors = NULL;
	size_t count = 0;

	if (!list_descriptors(&descriptors, &count))
		return false;
	for (size_t i = 0; i < count; i++)
		if (descriptors[i] != kept_fd && !was_inherited(inheritance, descriptors[i]))
			close(descriptors[i]);
	free(descriptors);

	setrlimit(RLIMIT_NOFILE, &inheritance->descriptor_limit);
	sigaction(SIGCHLD, &inheritance->child_action, NULL);
	sigprocmask(SIG_SETMASK, &inheritance->signal_mask, NULL);
	return true;
}

void inheritance_free(struct inheritance *inheritance)
{
	free(inheritance->descriptors);
}

sigset_t signals_not_ignored(const int *signals, size_t count)
{
	sigset_t not_ignored;

	sigemptyset(&not_ignored);
	for (size_t i = 0; i < count; i++) {
		struct sigaction action;

		sigaction(signals[i], NULL, &action);
		if (action.sa_handler != SIG_IGN)
			sigaddset(&not_ignored, signals[i]);
	}
	return not_ignored;
}
