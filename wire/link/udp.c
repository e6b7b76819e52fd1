/*
 * The link over two connected UDP sockets on loopback. A batch is one datagram.
 *
 * A socket drops what overflows its buffer, so each end keeps a running total of what the kernel
 * charges for the datagrams that it has sent, and hears in every header how much of that the other
 * end has consumed. The total doubles as a sequence number, because loopback can reorder when a
 * sender moves between processors.
 */
#include <errno.h>
#include <linux/sock_diag.h>
#include <stdlib.h>
#include <string.h>

#include "wire/base/list.h"
#include "wire/link/link.h"
#include "wire/link/raw.h"
#include "wire/packet/packet.h"

struct header {
	uint64_t secret;
	uint64_t offset;   /* the charge for all the sender's earlier datagrams */
	uint64_t consumed; /* the charge for all that the sender has received */
};

enum {
	/* The kernel rounds a datagram and its tail room up to a power of two, and adds an sk_buff.
	 */
	KERNEL_TAIL_BYTES = 512,
	KERNEL_SKB_BYTES = 320,

	MAX_DATAGRAM_BYTES = 65536 - KERNEL_TAIL_BYTES,
	MIN_DATAGRAM_BYTES = 8192 - KERNEL_TAIL_BYTES,

	/* Datagrams that only return credit need none. No more than this can be under way. */
	MAX_CREDIT_DATAGRAMS = 8,
	MAX_SPARES = 2,
};

_Static_assert(sizeof(struct header) + sizeof(struct envelope) + MAX_FRAME_BYTES <=
		       MIN_DATAGRAM_BYTES,
	       "a datagram holds any frame");

struct datagram {
	struct list node;
	size_t size;
	union {
		struct header header;
		uint8_t bytes[MAX_DATAGRAM_BYTES];
	};
};

struct link {
	int fd;
	int error;
	uint64_t secret;
	size_t datagram_bytes;
	uint64_t capacity;

	struct datagram *open; /* being filled */
	struct list backlog;
	uint64_t backlog_charge;
	uint64_t sent;
	uint64_t peer_consumed;

	struct datagram *reading;
	size_t read_at;
	struct list early; /* datagrams that overtook another */
	uint64_t consumed;
	uint64_t reported;

	struct list spares;
	unsigned int spare_count;
};

static uint64_t charge(size_t datagram_bytes)
{
	int bits = 64 - __builtin_clzll(datagram_bytes + KERNEL_TAIL_BYTES - 1);

	return (UINT64_C(1) << bits) + KERNEL_SKB_BYTES;
}

/* With one more datagram, this is still half the capacity. Replies may use the other half. */
static uint64_t bulk_capacity(const struct link *link)
{
	return link->capacity * 3 / 8;
}

static size_t record_bytes(size_t frame_bytes)
{
	return sizeof(struct envelope) + roundup(frame_bytes, _Alignof(struct envelope));
}

static struct envelope *record_at(struct datagram *datagram, size_t offset)
{
	return (struct envelope *)(void *)(datagram->bytes + offset);
}

static struct datagram *new_datagram(struct link *link)
{
	struct datagram *datagram = list_pop(&link->spares, struct datagram, node);

	if (datagram)
		link->spare_count--;
	else
		datagram = calloc(1, sizeof(*datagram));
	if (datagram)
		datagram->size = sizeof(struct header);
	else
		link->error = ENOMEM;
	return datagram;
}

static void recycle(struct link *link, struct datagram *datagram)
{
	if (link->spare_count == MAX_SPARES) {
		free(datagram);
		return;
	}
	list_append(&link->spares, &datagram->node);
	link->spare_count++;
}

/* Opening and closing. */

static int bound_socket(size_t buffer_bytes, struct sockaddr_in *address)
{
	int fd = raw_socket(AF_INET, SOCK_DGRAM);
	int buffer = (int)MIN(buffer_bytes, INT32_MAX);
	socklen_t size = sizeof(*address);

	*address = (struct sockaddr_in){ .sin_family = AF_INET,
					 .sin_addr = { htonl(INADDR_LOOPBACK) } };
	if (fd >= 0 && (setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &buffer, sizeof(buffer)) ||
			raw_bind(fd, address, size) || raw_getsockname(fd, address, &size))) {
		raw_close(fd);
		return -1;
	}
	return fd;
}

bool link_create(size_t buffer_bytes, bool looped, int fds[2])
{
	struct sockaddr_in addresses[2];
	int ends = looped ? 1 : 2;
	bool made = true;

	fds[0] = fds[1] = -1;
	for (int i = 0; i < ends && made; i++) {
		fds[i] = bound_socket(buffer_bytes, &addresses[i]);
		made = fds[i] >= 0;
	}
	for (int i = 0; i < ends && made; i++)
		made = raw_connect(fds[i], &addresses[ends - 1 - i], sizeof(addresses[0])) == 0;
	if (!made) {
		raw_close(fds[0]);
		raw_close(fds[1]);
	}
	return made;
}

/* Both ends have the same buffer, so each sizes its sending by its own. */
static bool measure(struct link *link)
{
	int buffer_bytes = 0;
	int mtu = 0;

	if (raw_getsockopt(link->fd, SOL_SOCKET, SO_RCVBUF, &buffer_bytes, sizeof(int)) ||
	    raw_getsockopt(link->fd, IPPROTO_IP, IP_MTU, &mtu, sizeof(int)))
		return false;
	/* The kernel reports twice what it was asked for. */
	if ((size_t)buffer_bytes < 2 * LINK_MIN_BUFFER_BYTES) {
		errno = ENOBUFS;
		return false;
	}
	/* It may be a quarter of the buffer behind in forgetting what has been read. */
	link->capacity = (uint64_t)buffer_bytes * 3 / 4 -
			 MAX_CREDIT_DATAGRAMS * charge(sizeof(struct header));
	link->datagram_bytes = MAX_DATAGRAM_BYTES;
	while (link->datagram_bytes > MIN_DATAGRAM_BYTES &&
	       (charge(link->datagram_bytes) > link->capacity / 8 ||
		link->datagram_bytes > (size_t)mtu))
		link->datagram_bytes = (link->datagram_bytes - KERNEL_TAIL_BYTES) / 2;
	return true;
}

struct link *link_open(int fd, uint64_t secret)
{
	struct link *link = calloc(1, sizeof(*link));

	if (!link) {
		raw_close(fd);
		return NULL;
	}
	link->fd = fd;
	link->secret = secret;
	list_init(&link->backlog);
	list_init(&link->early);
	list_init(&link->spares);
	link->open = new_datagram(link);
	link->reading = new_datagram(link);
	link->read_at = sizeof(struct header);
	if (link->error || !measure(link)) {
		link_close(link);
		return NULL;
	}
	return link;
}

static void free_all(struct list *datagrams)
{
	list_for_each(struct datagram, datagram, datagrams, node)
		free(datagram);
}

void link_close(struct link *link)
{
	raw_close(link->fd);
	free_all(&link->backlog);
	free_all(&link->early);
	free_all(&link->spares);
	free(link->open);
	free(link->reading);
	free(link);
}

int link_fd(const struct link *link)
{
	return link->fd;
}

int link_error(const struct link *link)
{
	return link->error;
}

/* Sending. */

bool link_has_room(const struct link *link)
{
	return link->sent - link->peer_consumed + link->backlog_charge < bulk_capacity(link);
}

static bool has_credit(const struct link *link, const struct datagram *datagram)
{
	return link->sent - link->peer_consumed + charge(datagram->size) <= link->capacity;
}

/* The open datagram counts once a flush would have to leave it behind. */
size_t link_backlog_bytes(const struct link *link)
{
	bool stuck = link->open->size > sizeof(struct header) && !has_credit(link, link->open);

	return link->backlog_charge + (stuck ? charge(link->open->size) : 0);
}

static void transmit(struct link *link, struct header *header, size_t size)
{
	ssize_t result;

	*header = (struct header){ link->secret, link->sent, link->consumed };
	do
		result = raw_send(link->fd, header, size, 0);
	while (result < 0 && errno == EINTR);
	/* That the other end has gone is the control socket's news to break. */
	if (result < 0 && errno != ECONNREFUSED)
		link->error = errno;
	link->sent += charge(size);
	link->reported = link->consumed;
}

static void send_backlog(struct link *link)
{
	list_for_each(struct datagram, datagram, &link->backlog, node) {
		if (!has_credit(link, datagram))
			return;
		transmit(link, &datagram->header, datagram->size);
		link->backlog_charge -= charge(datagram->size);
		list_remove(&datagram->node);
		recycle(link, datagram);
	}
}

static bool send_open(struct link *link)
{
	send_backlog(link);
	if (link->open->size == sizeof(struct header))
		return true;
	if (!list_empty(&link->backlog) || !has_credit(link, link->open))
		return false;
	transmit(link, &link->open->header, link->open->size);
	link->open->size = sizeof(struct header);
	return true;
}

struct envelope *link_reserve(struct link *link, size_t max_frame_bytes)
{
	if (link->open->size + record_bytes(max_frame_bytes) > link->datagram_bytes &&
	    !send_open(link)) {
		struct datagram *next = new_datagram(link);

		if (next) {
			list_append(&link->backlog, &link->open->node);
			link->backlog_charge += charge(link->open->size);
			link->open = next;
		}
		link->open->size = sizeof(struct header);
	}
	return record_at(link->open, link->open->size);
}

void link_commit(struct link *link)
{
	link->open->size += record_bytes(record_at(link->open, link->open->size)->frame_bytes);
}

void link_send(struct link *link, const struct envelope *record)
{
	*link_reserve(link, 0) = *record;
	link_commit(link);
}

void link_flush(struct link *link)
{
	struct header header;

	send_open(link);
	if (link->consumed - link->reported >= bulk_capacity(link) / 2)
		transmit(link, &header, sizeof(header));
}

/* Receiving. */

static void start_reading(struct link *link)
{
	link->read_at = sizeof(struct header);
	// NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not see a datagram leave `early`
	link->consumed += charge(link->reading->size);
	link->peer_consumed = MIN(link->reading->header.consumed, link->sent);
}

static void set_aside(struct link *link)
{
	uint32_t memory[SK_MEMINFO_VARS] = { 0 };
	struct datagram *next = new_datagram(link);

	if (next) {
		list_append(&link->early, &link->reading->node);
		link->reading = next;
	}
	/* If the missing one was dropped after all, it is better to fail than to wait for ever. */
	raw_getsockopt(link->fd, SOL_SOCKET, SO_MEMINFO, memory, sizeof(memory));
	if (memory[SK_MEMINFO_DROPS])
		link->error = ENOBUFS;
}

bool link_receive(struct link *link)
{
	for (;;) {
		struct datagram *datagram = link->reading;
		ssize_t size =
			raw_recv(link->fd, datagram->bytes, MAX_DATAGRAM_BYTES, MSG_DONTWAIT);

		if (size < 0 && errno != ECONNREFUSED) {
			link->read_at = datagram->size;
			return false;
		}
		if (size < (ssize_t)sizeof(struct header) ||
		    datagram->header.secret != link->secret)
			continue;
		datagram->size = (size_t)size;
		if (datagram->header.offset == link->consumed) {
			start_reading(link);
			return true;
		}
		if (datagram->header.offset > link->consumed)
			set_aside(link);
	}
}

static bool resume_early(struct link *link)
{
	list_for_each(struct datagram, datagram, &link->early, node) {
		if (datagram->header.offset == link->consumed) {
			list_remove(&datagram->node);
			recycle(link, link->reading);
			link->reading = datagram;
			start_reading(link);
			return true;
		}
	}
	return false;
}

const struct envelope *link_next(struct link *link)
{
	while (link->read_at == link->reading->size)
		if (!resume_early(link))
			return NULL;

	size_t left = link->reading->size - link->read_at;
	const struct envelope *record = record_at(link->reading, link->read_at);

	if (left < sizeof(*record) || record->frame_bytes > MAX_FRAME_BYTES ||
	    left < record_bytes(record->frame_bytes)) {
		link->error = EPROTO;
		link->read_at = link->reading->size;
		return NULL;
	}
	link->read_at += record_bytes(record->frame_bytes);
	return record;
}
