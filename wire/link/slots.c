#include "wire/link/slots.h"

#include <errno.h>
#include <sys/mman.h>

#include "wire/link/raw.h"

enum {
	MEMORY_BYTES = SLOT_COUNT * SLOT_BYTES,
	MIN_LENT_BYTES = 16 << 10, /* less is quicker to copy */
};

int slots_create(void)
{
	int fd = memfd_create("rocefab-link", MFD_CLOEXEC);

	if (fd >= 0 && ftruncate(fd, MEMORY_BYTES) != 0) {
		raw_close(fd);
		return -1;
	}
	return fd;
}

bool slots_map(struct slots *slots, int fd)
{
	*slots = (struct slots){ .fd = fd, .memory = raw_map(fd, MEMORY_BYTES) };
	return slots->memory;
}

void slots_unmap(struct slots *slots)
{
	raw_unmap(slots->memory, MEMORY_BYTES);
	raw_close(slots->fd);
}

/* The lowest, so that no more memory becomes resident than a link needs. */
static size_t next_free(const struct slots *slots, uint64_t now)
{
	for (size_t slot = 0; slot < SLOT_COUNT; slot++)
		if (slot != slots->open && slots->lent_until[slot] <= now)
			return slot;
	return slots->open;
}

/* If a signal cuts this short, the kernel holds the datagram open for the rest. */
static int lend(const struct slots *slots, int socket, size_t size)
{
	off_t offset = (off_t)(slots->open * SLOT_BYTES);
	off_t end = offset + (off_t)size;

	while (offset < end)
		if (syscall(SYS_sendfile, socket, slots->fd, &offset, end - offset) < 0 &&
		    errno != EINTR)
			return errno;
	return 0;
}

int slots_send(struct slots *slots, int socket, size_t size, struct loan loan)
{
	size_t next = size < MIN_LENT_BYTES ? slots->open : next_free(slots, loan.now);

	if (next == slots->open)
		return raw_send_datagram(socket, slots_open(slots), size);

	int error = lend(slots, socket, size);

	slots->lent_until[slots->open] = loan.until;
	slots->open = next;
	return error;
}
