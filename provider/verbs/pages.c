#include "provider/verbs/pages.h"

#include <inttypes.h>
#include <linux/futex.h>
#include <linux/mman.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* Larger regions stay untouched, so that registering gigabytes costs neither time nor memory. */
#define MAX_POPULATED_BYTES (4 * MIB)

/* Round libc, since memory allocators and UCX hook its madvise. */
bool pages_populate(uintptr_t start, size_t length, bool writable)
{
	uintptr_t offset = start % (uintptr_t)getpagesize();

	return syscall(SYS_madvise, start - offset, length + offset,
		       writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) == 0;
}

static bool listed_as_mapped(uintptr_t start, uintptr_t end, bool writable)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char *line = NULL;
	size_t size = 0;

	if (!maps) /* out of descriptors, so the slow way it is */
		return pages_populate(start, end - start, writable);
	/* "FROM-TO rwxp ...", in order of address. */
	while (start < end && getline(&line, &size, maps) > 0) {
		char *rest;
		uintptr_t from = strtoumax(line, &rest, 16);
		uintptr_t to = strtoumax(rest + 1, &rest, 16);

		if (to <= start)
			continue;
		if (from > start || rest[1] != 'r' || (writable && rest[2] != 'w'))
			break;
		start = to;
	}
	free(line);
	fclose(maps);
	return start >= end;
}

/* Populating is quick, and is proof when it works. The list of mappings has the last word. */
bool pages_are_mapped(uintptr_t start, size_t length, bool writable)
{
	return (length <= MAX_POPULATED_BYTES && pages_populate(start, length, writable)) ||
	       listed_as_mapped(start, start + length, writable);
}

static bool guarded_read(void *to, const void *memory, size_t size)
{
	struct iovec local = { to, size };
	struct iovec remote = { (void *)memory, size };

	return process_vm_readv(getpid(), &local, 1, &remote, 1, 0) == (ssize_t)size;
}

static bool guarded_write(void *memory, const void *from, size_t size)
{
	struct iovec local = { (void *)from, size };
	struct iovec remote = { memory, size };

	return process_vm_writev(getpid(), &local, 1, &remote, 1, 0) == (ssize_t)size;
}

/* The kernel atomically adds 0 to the word, or reports the fault. */
static bool is_writable(void *word)
{
	uint32_t unused = 0;

	return syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, 0, word,
		       FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_LT, 0)) >= 0;
}

const struct memory_guard pages_guard = { guarded_read, guarded_write, is_writable };
