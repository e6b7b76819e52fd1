#include "simulator/observe/destination.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool destination_is_standard_output(const char *path)
{
	return strcmp(path, "-") == 0;
}

/* A run has blocked its signals by now, so a plain open(2) could not be interrupted. */
static int open_fifo(const char *path)
{
	static const struct timespec interval = { .tv_nsec = 20000000 };
	sigset_t endings;

	sigemptyset(&endings);
	sigaddset(&endings, SIGHUP);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	for (unsigned int tries = 1;; tries++) {
		int fd = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);

		if (fd >= 0)
			fcntl(fd, F_SETFL, 0);
		if (fd >= 0 || errno != ENXIO)
			return fd;
		if (tries == 10)
			warnx("waiting for a reader of %s", path);
		if (sigtimedwait(&endings, NULL, &interval) > 0) {
			errno = EINTR;
			return -1;
		}
	}
}

int destination_open(const char *path)
{
	struct stat file;

	if (destination_is_standard_output(path))
		return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (stat(path, &file) == 0 && S_ISFIFO(file.st_mode))
		return open_fifo(path);
	return open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
}

bool destination_empty(const char *path, int fd)
{
	/* EINVAL: it is no regular file. */
	return destination_is_standard_output(path) || ftruncate(fd, 0) == 0 || errno == EINVAL;
}
