/*
 * Hooks on the functions of libc that take a path. libc's internal calls bypass a preloaded
 * library, so every variant that a program can call needs a hook of its own.
 */
#include "provider/shim/base/hook.h"

#include <assert.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "provider/common/say.h"
#include "provider/shim/base/hosts.h"
#include "provider/shim/base/written.h"
#include "provider/shim/device/devices.h"
#include "provider/shim/process/memory.h"
#include "provider/shim/sysfs/live.h"
#include "provider/shim/sysfs/redirect.h"
#include "wire/base/decimal.h"
#include "wire/os/raw.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and parameter lists */

/* Defines `name` to call the next definition with its parameter `path` redirected. */
#define REDIRECTED_AT(at, type, name, parameters, arguments)                                       \
	HOOK type name parameters;                                                                 \
	type name parameters                                                                       \
	{                                                                                          \
		PATH_BUFFER(buffer);                                                               \
                                                                                                   \
		return redirect(at, &path, &buffer) ? NEXT(name) arguments : -1;                   \
	}

#define REDIRECTED(...) REDIRECTED_AT(AT_FDCWD, __VA_ARGS__)

/*
 * The body of a hook that opens `path` with `flags`. It redirects the path, and handles live files.
 */
#define OPEN_PATH(name, arguments, at, failure)                                                    \
	PATH_BUFFER(buffer);                                                                       \
	int snapshot;                                                                              \
                                                                                                   \
	if (!prepare_open(at, &path, flags, &buffer, &snapshot))                                   \
		return failure;                                                                    \
	if (snapshot >= 0)                                                                         \
		flags &= ~O_NOFOLLOW; /* its path is a symlink */                                  \
                                                                                                   \
	struct change change =                                                                     \
		flags & O_TRUNC ? memory_before_emptying(at, path) : (struct change){ 0 };         \
	__auto_type opened = NEXT(name) arguments;                                                 \
                                                                                                   \
	memory_after_emptying(change, opened != failure);                                          \
	raw_close(snapshot);                                                                       \
	if (opened == failure)                                                                     \
		explain_shortage(__builtin_return_address(0));                                     \
	return opened

/* Defines a hook on a variant of open. A variadic variant passes READ_MODE as the last argument. */
#define OPENER(name, at, parameters, arguments, ...)                                               \
	HOOK int name parameters;                                                                  \
	int name parameters                                                                        \
	{                                                                                          \
		__VA_ARGS__;                                                                       \
		if (path_is(path, RDMA_CM_PATH) && this_host())                                    \
			return devices_open_rdma_cm(flags);                                        \
                                                                                                   \
		OPEN_PATH(name, arguments, at, -1);                                                \
	}

#define STREAM_OPENER(name, parameters, arguments)                                                 \
	HOOK FILE *name parameters                                                                 \
	{                                                                                          \
		int flags = flags_of_mode(mode);                                                   \
                                                                                                   \
		OPEN_PATH(name, arguments, AT_FDCWD, NULL);                                        \
	}

#define READ_MODE                                                                                  \
	va_list rest;                                                                              \
	va_start(rest, flags);                                                                     \
	mode_t mode = takes_mode(flags) ? va_arg(rest, mode_t) : 0;                                \
	va_end(rest)

/* Defines `name` as another spelling of a function that has a hook. */
#define SYNONYM(name, parameters, call)                                                            \
	HOOK int name parameters;                                                                  \
	int name parameters                                                                        \
	{                                                                                          \
		return call;                                                                       \
	}

/* NOLINTEND(bugprone-macro-parentheses) */

static bool takes_mode(int flags)
{
	return (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
}

/* Returns those flags of open that matter here, for a mode of fopen. */
static int flags_of_mode(const char *mode)
{
	return (strpbrk(mode, "wa+") ? O_RDWR : O_RDONLY) | (*mode == 'w' ? O_TRUNC : 0) |
	       (*mode == 'a' ? O_APPEND : 0);
}

/* Appending harms nothing that is in a file already, and O_TMPFILE makes a file with no name. */
static bool may_overwrite(int flags)
{
	return (flags & O_ACCMODE) != O_RDONLY && (flags & O_TMPFILE) != O_TMPFILE &&
	       (!(flags & O_APPEND) || flags & O_TRUNC);
}

/*
 * Call after a failed open. If libibverbs has run out of descriptors, this says so once, because
 * libibverbs would skip the device silently and report that there is none.
 */
static void explain_shortage(const void *caller)
{
	static atomic_flag said = ATOMIC_FLAG_INIT;
	int error = errno;

	if ((error == EMFILE || error == ENFILE) && this_host() && is_in_libibverbs(caller) &&
	    !atomic_flag_test_and_set(&said))
		SAY("libibverbs cannot look at the device: ", strerrordesc_np(error));
	errno = error;
}

/*
 * Redirects `*path`. For a live file, `*snapshot` becomes a descriptor that the caller must close,
 * and `*path` leads to that descriptor. For any other file `*snapshot` is negative. Returns false,
 * with errno set, if the open must fail.
 */
static bool prepare_open(int at, const char **path, int flags, struct path_buffer *buffer,
			 int *snapshot)
{
	char digits[DECIMAL_BYTES];

	if (!redirect(at, path, buffer))
		return false;
	if (may_overwrite(flags))
		written_note(at, *path);
	*snapshot = live_snapshot(at, *path, flags);
	if (*snapshot >= 0)
		*path = PATH_JOIN(buffer, OWN_DESCRIPTORS, decimal(digits, (uint64_t)*snapshot));
	return *snapshot != -1;
}

/* NOLINTBEGIN(readability-redundant-declaration): libc's headers declare only some of these */
/* clang-format off */
OPENER(open, AT_FDCWD, (const char *path, int flags, ...), (path, flags, mode), READ_MODE)
OPENER(open64, AT_FDCWD, (const char *path, int flags, ...), (path, flags, mode), READ_MODE)
OPENER(openat, at, (int at, const char *path, int flags, ...), (at, path, flags, mode), READ_MODE)
OPENER(openat64, at, (int at, const char *path, int flags, ...), (at, path, flags, mode), READ_MODE)
OPENER(__open_2, AT_FDCWD, (const char *path, int flags), (path, flags))
OPENER(__open64_2, AT_FDCWD, (const char *path, int flags), (path, flags))
OPENER(__openat_2, at, (int at, const char *path, int flags), (at, path, flags))
OPENER(__openat64_2, at, (int at, const char *path, int flags), (at, path, flags))

STREAM_OPENER(fopen, (const char *path, const char *mode), (path, mode))
STREAM_OPENER(fopen64, (const char *path, const char *mode), (path, mode))
STREAM_OPENER(freopen, (const char *path, const char *mode, FILE *file), (path, mode, file))
STREAM_OPENER(freopen64, (const char *path, const char *mode, FILE *file), (path, mode, file))

REDIRECTED(int, chdir, (const char *path), (path))
REDIRECTED(int, scandir,
	   (const char *path, struct dirent ***list, int (*keep)(const struct dirent *),
	    int (*compare)(const struct dirent **, const struct dirent **)),
	   (path, list, keep, compare))
REDIRECTED(int, scandir64,
	   (const char *path, struct dirent64 ***list, int (*keep)(const struct dirent64 *),
	    int (*compare)(const struct dirent64 **, const struct dirent64 **)),
	   (path, list, keep, compare))
REDIRECTED_AT(at, int, scandirat,
	      (int at, const char *path, struct dirent ***list, int (*keep)(const struct dirent *),
	       int (*compare)(const struct dirent **, const struct dirent **)),
	      (at, path, list, keep, compare))
REDIRECTED_AT(at, int, scandirat64,
	      (int at, const char *path, struct dirent64 ***list,
	       int (*keep)(const struct dirent64 *),
	       int (*compare)(const struct dirent64 **, const struct dirent64 **)),
	      (at, path, list, keep, compare))

REDIRECTED(int, statfs, (const char *path, struct statfs *out), (path, out))
REDIRECTED(int, statfs64, (const char *path, struct statfs64 *out), (path, out))
REDIRECTED(int, statvfs, (const char *path, struct statvfs *out), (path, out))
REDIRECTED(int, statvfs64, (const char *path, struct statvfs64 *out), (path, out))
REDIRECTED(long, pathconf, (const char *path, int name), (path, name))
REDIRECTED(int, inotify_add_watch, (int fd, const char *path, uint32_t mask), (fd, path, mask))

REDIRECTED(int, access, (const char *path, int mode), (path, mode))
REDIRECTED(int, eaccess, (const char *path, int mode), (path, mode))
REDIRECTED(int, euidaccess, (const char *path, int mode), (path, mode))
REDIRECTED_AT(at, int, faccessat, (int at, const char *path, int mode, int flags),
	      (at, path, mode, flags))

REDIRECTED(ssize_t, readlink, (const char *path, char *text, size_t size), (path, text, size))
REDIRECTED_AT(at, ssize_t, readlinkat, (int at, const char *path, char *text, size_t size),
	   (at, path, text, size))
REDIRECTED(ssize_t, __readlink_chk, (const char *path, char *text, size_t size, size_t limit),
	   (path, text, size, limit))
REDIRECTED_AT(at, ssize_t, __readlinkat_chk,
	   (int at, const char *path, char *text, size_t size, size_t limit),
	   (at, path, text, size, limit))

REDIRECTED(ssize_t, getxattr, (const char *path, const char *key, void *value, size_t size),
	   (path, key, value, size))
REDIRECTED(ssize_t, lgetxattr, (const char *path, const char *key, void *value, size_t size),
	   (path, key, value, size))
REDIRECTED(ssize_t, listxattr, (const char *path, char *keys, size_t size), (path, keys, size))
REDIRECTED(ssize_t, llistxattr, (const char *path, char *keys, size_t size), (path, keys, size))

REDIRECTED(int, stat, (const char *path, struct stat *out), (path, out))
REDIRECTED(int, stat64, (const char *path, struct stat64 *out), (path, out))
REDIRECTED(int, lstat, (const char *path, struct stat *out), (path, out))
REDIRECTED(int, lstat64, (const char *path, struct stat64 *out), (path, out))
REDIRECTED_AT(at, int, fstatat, (int at, const char *path, struct stat *out, int flags),
	   (at, path, out, flags))
REDIRECTED_AT(at, int, fstatat64, (int at, const char *path, struct stat64 *out, int flags),
	   (at, path, out, flags))
REDIRECTED_AT(at, int, statx,
	      (int at, const char *path, int flags, unsigned int mask, struct statx *out),
	   (at, path, flags, mask, out))

static_assert(sizeof(struct stat) == sizeof(struct stat64), "there is one layout of struct stat");

SYNONYM(fstat64, (int fd, struct stat64 *out), fstat(fd, (struct stat *)out))

/* Programs built for glibc before 2.33, as conda's are, call these with a layout's number. */
#define LAYOUT int layout __attribute__((unused))
SYNONYM(__xstat, (LAYOUT, const char *path, struct stat *out), stat(path, out))
SYNONYM(__xstat64, (LAYOUT, const char *path, struct stat *out), stat(path, out))
SYNONYM(__lxstat, (LAYOUT, const char *path, struct stat *out), lstat(path, out))
SYNONYM(__lxstat64, (LAYOUT, const char *path, struct stat *out), lstat(path, out))
SYNONYM(__fxstat, (LAYOUT, int fd, struct stat *out), fstat(fd, out))
SYNONYM(__fxstat64, (LAYOUT, int fd, struct stat *out), fstat(fd, out))
SYNONYM(__fxstatat, (LAYOUT, int at, const char *path, struct stat *out, int flags),
	fstatat(at, path, out, flags))
SYNONYM(__fxstatat64, (LAYOUT, int at, const char *path, struct stat *out, int flags),
	fstatat(at, path, out, flags))
/* clang-format on */
/* NOLINTEND(readability-redundant-declaration) */

HOOK DIR *opendir(const char *path)
{
	PATH_BUFFER(buffer);

	/* This is where libibverbs looks for devices if it cannot use netlink. */
	if (path_is(path, "/sys/class/infiniband_verbs") && this_host())
		devices_load_plugin();

	DIR *folder = redirect(AT_FDCWD, &path, &buffer) ? NEXT(opendir)(path) : NULL;

	if (!folder)
		explain_shortage(__builtin_return_address(0));
	return folder;
}

/*
 * dlsym may return the oldest version of realpath, which cannot allocate its result. So
 * canonicalize_file_name is called if the caller has no buffer.
 */
static char *resolve(const char *path, char *resolved)
{
	PATH_BUFFER(buffer);
	const char *actual = path;

	if (!redirect(AT_FDCWD, &actual, &buffer))
		return NULL;
	if (actual == path) {
		char *result = resolved ? NEXT(realpath)(path, resolved)
					: NEXT(canonicalize_file_name)(path);

		return result && *path != '/' ? redirect_reverse(result) : result;
	}

	char *canonical = redirect_resolve(actual);

	if (!canonical || !resolved)
		return canonical;
	snprintf(resolved, PATH_MAX, "%s", canonical);
	free(canonical);
	return resolved;
}

HOOK char *realpath(const char *path, char *resolved)
{
	return resolve(path, resolved);
}

HOOK char *canonicalize_file_name(const char *path)
{
	return resolve(path, NULL);
}

HOOK char *__realpath_chk(const char *path, char *resolved, size_t size);

char *__realpath_chk(const char *path, char *resolved, size_t size)
{
	return size < PATH_MAX ? NEXT(__realpath_chk)(path, resolved, size)
			       : resolve(path, resolved);
}

HOOK char *getcwd(char *path, size_t size)
{
	return redirect_reverse(NEXT(getcwd)(path, size));
}
