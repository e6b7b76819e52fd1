#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/sock_diag.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "tests/unit/wire/random.h"
#include "wire/link/link.h"
#include "wire/packet/packet.h"

#define SECRET UINT64_C(0x5ec2e7)

enum {
	PATIENCE_MS = 20000
};

/* Numbers its records, and expects the other end's in order. */
struct station {
	struct link *link;
	uint32_t sent;
	uint32_t received;
};

static struct station near;
static struct station far;

static void open_both(size_t buffer_bytes)
{
	struct link_end ends[2];

	cr_assert(link_create(&(struct link_options){ LINK_UDP, buffer_bytes }, false, ends));
	near = (struct station){ .link = link_open(ends[0], SECRET) };
	far = (struct station){ .link = link_open(ends[1], SECRET) };
	cr_assert(near.link && far.link);
}

static void open_smallest(void)
{
	open_both(LINK_MIN_BUFFER_BYTES);
}

static void close_both(void)
{
	link_close(near.link);
	if (far.link)
		link_close(far.link);
}

TestSuite(udp, .init = open_smallest, .fini = close_both, .timeout = 60);

static void put(struct station *station, uint32_t size)
{
	struct envelope *record = link_reserve(station->link, size);

	*record = (struct envelope){ .qpn = station->sent++, .frame_bytes = (uint16_t)size };
	memset(record->frame, (int)(record->qpn % 256), size);
	link_commit(station->link);
}

static bool is_intact(const struct envelope *record)
{
	size_t size = record->frame_bytes;

	return !size || (record->frame[0] == record->qpn % 256 &&
			 memcmp(record->frame, record->frame + 1, size - 1) == 0);
}

/* Reads up to that many batches. */
static void take(struct station *station, uint32_t batches)
{
	while (batches-- && link_receive(station->link))
		for (const struct envelope *record; (record = link_next(station->link));)
			cr_assert(record->qpn == station->received++ && is_intact(record));
	link_flush(station->link);
}

static void await(const struct station *station)
{
	struct pollfd fd = { .fd = link_fd(station->link), .events = POLLIN };

	cr_assert_eq(poll(&fd, 1, PATIENCE_MS), 1);
}

static void expect_no_loss(const struct station *station)
{
	uint32_t memory[SK_MEMINFO_VARS];
	socklen_t size = sizeof(memory);

	cr_assert_eq(getsockopt(link_fd(station->link), SOL_SOCKET, SO_MEMINFO, memory, &size), 0);
	cr_assert_eq(memory[SK_MEMINFO_DROPS], 0);
	cr_assert_eq(link_error(station->link), 0);
}

static void drain(void)
{
	struct pollfd fds[] = { { .fd = link_fd(near.link), .events = POLLIN },
				{ .fd = link_fd(far.link), .events = POLLIN } };

	for (;;) {
		take(&near, UINT32_MAX);
		take(&far, UINT32_MAX);
		expect_no_loss(&near);
		expect_no_loss(&far);
		if (far.received == near.sent && near.received == far.sent)
			return;
		cr_assert_gt(poll(fds, 2, PATIENCE_MS), 0, "the link is stuck");
	}
}

/* Sizes on both sides of each step in what the kernel charges for a datagram. */
Test(udp, a_stalled_reader_loses_nothing_whatever_the_size_of_datagrams)
{
	for (uint32_t size = 0; size <= MAX_FRAME_BYTES; size += size < 1700 ? 24 : 120) {
		for (int i = 0; i < 100; i++) {
			put(&near, size);
			link_flush(near.link);
		}
		cr_assert_not(link_has_room(near.link));
		drain();
	}
}

static void act_at_random(struct random *random, struct station *station)
{
	uint32_t limit = random_chance(random, 50) ? 100 : MAX_FRAME_BYTES + 1;
	bool heeds_room = random_chance(random, 90);

	for (uint32_t n = random_below(random, 30);
	     n && (!heeds_room || link_has_room(station->link)); n--)
		put(station, random_below(random, limit));
	take(station, random_chance(random, 50) ? 0 : random_below(random, 6));
}

Test(udp, two_fitful_ends_keep_order_with_any_buffer)
{
	static const size_t buffers[] = { LINK_MIN_BUFFER_BYTES, 50 * KIB, 208 * KIB,
					  LINK_DEFAULT_BUFFER_BYTES };

	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++) {
		struct random random = { .seed = i };

		close_both();
		open_both(buffers[i]);
		for (int step = 0; step < 3000; step++)
			act_at_random(&random, random_chance(&random, step % 600 < 300 ? 95 : 30)
						       ? &near
						       : &far);
		drain();
		cr_expect(near.sent > 1000 && far.sent > 1000);
	}
}

Test(udp, bulk_data_leaves_room_for_replies)
{
	while (link_has_room(near.link))
		put(&near, MAX_FRAME_BYTES);
	for (int i = 0; i < 8; i++) {
		put(&near, 64);
		link_flush(near.link);
	}
	cr_expect_eq(link_backlog_bytes(near.link), 0);
	drain();
}

Test(udp, with_no_backlog_all_that_was_flushed_outlives_its_sender)
{
	uint32_t gone = 0;

	while (!link_backlog_bytes(far.link)) {
		gone = far.sent;
		put(&far, 64);
		link_flush(far.link);
	}
	link_close(far.link);
	far.link = NULL;
	while (near.received < gone) {
		await(&near);
		take(&near, 1);
	}
	cr_expect_eq(link_error(near.link), 0);
}

Test(udp, records_travel_in_batches_and_only_if_committed)
{
	put(&near, 100);
	link_reserve(near.link, 100)->qpn = 99;
	link_send(near.link, &(struct envelope){ .qpn = near.sent++ });
	put(&near, 1);
	cr_expect_not(link_receive(far.link));
	link_flush(near.link);
	await(&far);
	take(&far, 1);
	cr_expect_eq(far.received, 3);
}

struct datagram {
	size_t size;
	uint8_t bytes[256];
};

/* Takes one record's datagram from the far end's socket before its link sees it. */
static struct datagram intercept(void)
{
	struct datagram datagram;

	put(&near, 64);
	link_flush(near.link);
	await(&far);
	datagram.size = (size_t)recv(link_fd(far.link), datagram.bytes, sizeof(datagram.bytes), 0);
	return datagram;
}

static void replay(const struct datagram *datagram, size_t size)
{
	cr_assert_eq(send(link_fd(near.link), datagram->bytes, size, 0), (ssize_t)size);
	await(&far);
	take(&far, UINT32_MAX);
}

Test(udp, a_datagram_without_the_secret_or_a_whole_header_is_discarded)
{
	struct datagram datagram = intercept();

	datagram.bytes[0] ^= 1;
	replay(&datagram, datagram.size);
	datagram.bytes[0] ^= 1;
	replay(&datagram, 0);
	replay(&datagram, 23);
	cr_expect(far.received == 0 && link_error(far.link) == 0);
	replay(&datagram, datagram.size);
	cr_expect_eq(far.received, 1);
}

Test(udp, a_record_that_is_cut_short_is_discarded_and_is_an_error)
{
	static const size_t cuts[] = { 1, 65 }; /* into the frame, and into its envelope */

	for (size_t i = 0; i < ARRAY_SIZE(cuts); i++) {
		close_both();
		open_smallest();

		struct datagram datagram = intercept();

		replay(&datagram, datagram.size - cuts[i]);
		cr_expect(far.received == 0 && link_error(far.link) == EPROTO);
	}
}

Test(udp, datagrams_that_overtake_are_put_back_in_order)
{
	struct datagram datagrams[3];

	for (int i = 0; i < 3; i++)
		datagrams[i] = intercept();
	replay(&datagrams[2], datagrams[2].size);
	replay(&datagrams[1], datagrams[1].size);
	cr_expect_eq(far.received, 0);
	replay(&datagrams[0], datagrams[0].size);
	cr_expect_eq(far.received, 3);
	replay(&datagrams[1], datagrams[1].size);
	cr_expect(far.received == 3 && link_error(far.link) == 0);
}

Test(udp, a_looped_link_receives_what_it_sends)
{
	struct station self = { 0 };
	struct link_end ends[2];

	cr_assert(link_create(&(struct link_options){ LINK_UDP, LINK_MIN_BUFFER_BYTES }, true,
			      ends) &&
		  ends[1].fds[0] == -1);
	self.link = link_open(ends[0], SECRET);
	for (int i = 0; i < 500; i++)
		put(&self, 1000);
	while (self.received < self.sent) {
		await(&self);
		take(&self, 1);
	}
	expect_no_loss(&self);
	link_close(self.link);
}

Test(udp, its_sockets_are_on_loopback_and_close_on_exec)
{
	struct sockaddr_in address = { 0 };
	socklen_t size = sizeof(address);

	cr_assert_eq(getsockname(link_fd(near.link), &address, &size), 0);
	cr_expect_eq(address.sin_addr.s_addr, htonl(INADDR_LOOPBACK));
	cr_expect_eq(fcntl(link_fd(near.link), F_GETFD), FD_CLOEXEC);
}

Test(udp, too_small_a_buffer_is_refused)
{
	struct link_end ends[2];

	cr_assert(link_create(&(struct link_options){ LINK_UDP, LINK_MIN_BUFFER_BYTES / 2 }, true,
			      ends));
	cr_expect(!link_open(ends[0], SECRET) && errno == ENOBUFS);
	cr_expect_eq(fcntl(ends[0].fds[0], F_GETFD), -1);
}
