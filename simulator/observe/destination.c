#include "simulator/observe/destination.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_dash(const char *path)
{
	return strcmp(path, "-") == 0;
}

bool destination_is_new(const char *path)
{
	return !is_dash(path) && access(path, F_OK) != 0 && errno == ENOENT;
}

void destination_remove(const char *path)
{
	char file[PATH_MAX];

	if (realpath(path, file))
		unlink(file);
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

	if (is_dash(path))
		return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (stat(path, &file) == 0 && S_ISFIFO(file.st_mode))
		return open_fifo(path);
	return open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
}

/* A device, such as a terminal or /dev/null, can be shared. */
static bool is_standard_output(int fd)
{
	struct stat file;
	struct stat output;

	return fstat(fd, &file) == 0 && fstat(STDOUT_FILENO, &output) == 0 &&
	       !S_ISCHR(file.st_mode) && output.st_dev == file.st_dev &&
	       output.st_ino == file.st_ino;
}

bool destination_take(const char *path, int fd)
{
	if (is_dash(path) || is_standard_output(fd))
		dup2(STDERR_FILENO, STDOUT_FILENO);
	/* EINVAL: it is no regular file. */
	return is_dash(path) || ftruncate(fd, 0) == 0 || errno == EINVAL;
}
