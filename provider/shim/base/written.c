#include "provider/shim/base/hook.h"

#include "provider/shim/base/written.h"

#include <stdlib.h>
#include <string.h>

#include "provider/shim/base/path.h"
#include "wire/base/decimal.h"
#include "wire/control/names.h"
#include "wire/control/written.h"
#include "wire/os/raw.h"

static uint32_t own_tag; /* 0 if there is no table */
static char table_path[64];

__attribute__((constructor)) static void find_table(void)
{
	const char *value = getenv(WRITTEN_VARIABLE);
	char *path;
	unsigned long tag = value ? strtoul(value, &path, 10) : 0;

	if (tag && memccpy(table_path, path, '\0', sizeof(table_path)))
		own_tag = tag % WRITTEN_TAGS;
}

static bool is_under(const char *path, const char *folder)
{
	return strncmp(path, folder, strlen(folder)) == 0;
}

/* Devices and the kernel's files, such as /dev/null, hold nothing that another run would read. */
static bool can_hold_data(const char *path)
{
	return is_under(path, "/dev/shm/") ||
	       !(is_under(path, "/dev/") || is_under(path, "/proc/") || is_under(path, "/sys/"));
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
	for (; *text; text++)
		hash = hash_mix(hash, (unsigned char)*text);
	return hash;
}

/*
 * A folder is known by its path, since another folder may soon have the inode of one that is gone.
 */
static uint64_t hash_folder(int at)
{
	char *folder = raw_map_private(0, PATH_MAX, PROT_READ | PROT_WRITE);
	char digits[DECIMAL_BYTES];
	PATH_BUFFER(buffer);

	if (!folder)
		return 0;
	syscall(SYS_readlinkat, AT_FDCWD,
		at == AT_FDCWD ? "/proc/thread-self/cwd"
			       : PATH_JOIN(&buffer, OWN_DESCRIPTORS, decimal(digits, (uint64_t)at)),
		folder, PATH_MAX - 1L);

	uint64_t hash = hash_text(hash_text(0, folder), "/");

	raw_unmap(folder, PATH_MAX);
	return hash;
}

/* The table is mapped only briefly, so the program's own mappings lie where they do in a replay. */
void written_note(int at, const char *path)
{
	if (!own_tag || !path || !can_hold_data(path))
		return;

	int error = errno;
	uint64_t hash = hash_text(*path == '/' ? 0 : hash_folder(at), path);
	int fd = raw_open(table_path, O_RDWR);
	struct written_table *table = fd < 0 ? NULL : raw_map(fd, sizeof(*table));

	raw_close(fd);
	if (table && written_enter(table, hash, own_tag) &&
	    !atomic_exchange(&table->has_clash, true))
		memccpy(table->clash, path, '\0', sizeof(table->clash) - 1);
	raw_unmap(table, sizeof(*table));
	errno = error;
}
