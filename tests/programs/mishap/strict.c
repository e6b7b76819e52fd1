/* What --strict finds, and what it must leave alone. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/programs/mishap/mishap.h"

/* Many times, since the process may lose the processor between two of its statements. */
static void changed_at_once(void)
{
	connect_pair(WITH(0));
	for (size_t i = 0; i < 50; i++) {
		post(&a, IBV_WR_RDMA_WRITE, 7, part(&a, 0, 64), .remote = part(&b, 64 * i, 64));
		a.bytes[63]++;
		expect_success(a.cq, 7);
	}
	tidy_up();
}

static void published_counter(void)
{
	connect_pair(WITH(0));
	for (int i = 0; i < 10; i++) {
		a.bytes[0]++;
		post(&a, IBV_WR_RDMA_WRITE, 7, part(&a, 0, 8), .remote = part(&b, 0, 8));
	}
	for (int i = 0; i < 10; i++)
		expect_success(a.cq, 7);
	tidy_up();
}

/* UCX does this after a fence, where it has registered memory with and without relaxed ordering. */
static void published_by_other_key(void)
{
	connect_pair(WITH(0));

	struct ibv_mr *mr = new_mr(b.bytes, 8, FULL_ACCESS);

	for (int i = 0; i < 10; i++) {
		post(&a, IBV_WR_RDMA_WRITE, 7, part(&a, 0, 8), .remote = part(&b, 0, 8));
		a.bytes[0]++;
	}
	post(&a, IBV_WR_RDMA_WRITE, 7, part(&a, 0, 8), .remote = range(mr, 0, 8));
	for (int i = 0; i < 11; i++)
		expect_success(a.cq, 7);
	must(ibv_dereg_mr(mr));
	tidy_up();
}

/* Both regions start at address 0, so no write to the second replaces one to the first. */
static void changed_at_same_offset(void)
{
	connect_pair(WITH(0));

	struct ibv_mr *first = new_mr(b.bytes, 64, FULL_ACCESS | IBV_ACCESS_ZERO_BASED);
	struct ibv_mr *second = new_mr(b.bytes + 64, 64, FULL_ACCESS | IBV_ACCESS_ZERO_BASED);

	for (uint64_t i = 0; i < 50; i++) {
		post(&a, IBV_WR_RDMA_WRITE, 7, part(&a, 0, 1), .remote = { i, 1, first->rkey });
		a.bytes[0]++;
		expect_success(a.cq, 7);
		post(&a, IBV_WR_RDMA_WRITE, 7, part(&a, 0, 1), .remote = { i, 1, second->rkey });
		expect_success(a.cq, 7);
	}
	must(ibv_dereg_mr(first));
	must(ibv_dereg_mr(second));
	tidy_up();
}

/* Returns when the first frame of a's request has left, and been answered if it is to be. */
static void let_it_leave(void)
{
	/* --strict withholds each request briefly, and releases this one after a's. */
	perform(&b, IBV_WC_SUCCESS, IBV_WR_RDMA_WRITE, .local = part(&b, BUFFER_BYTES - 1, 1),
		.remote = part(&a, BUFFER_BYTES - 1, 1));
	settle();
}

static void changed_before_repeat(void)
{
	connect_pair(WITH(0));
	post_send(&a, 7, 64);
	let_it_leave();
	a.bytes[0]++;
	settle(); /* a try that was already on its way */
	post_receive(&b, 1);
	expect_success(a.cq, 7);
	tidy_up();
}

/*
 * The test's topology drops the first ACK, and there is no ACK timer. So the first send cannot
 * complete until the ACK of the second covers it.
 */
static void changed_after_arrival(void)
{
	create_pair(WITH(0), WITH(0));
	a.attr.timeout = 0;
	connect_ends(&a, &b);
	post_receive(&b, 1);
	post_receive(&b, 2);
	post_send(&a, 7, 64);
	expect_success(b.cq, 1);
	expect_no_completion(a.cq);
	a.bytes[0]++;
	post_send(&a, 8, 64);
	expect_success(a.cq, 7);
	expect_success(a.cq, 8);
	tidy_up();
}

/* The ACK is lost, by the test's topology, so the changed buffer is sent again and discarded. */
static void changed_after_reply(void)
{
	create_pair(WITH(0), WITH(0));
	a.attr.timeout = 12;
	connect_ends(&a, &b);
	must(try_receive(&a, 2, part(&a, MTU, MTU)));
	post_receive(&b, 1);
	post_send(&a, 7, 64);
	expect_success(b.cq, 1);
	post_send(&b, 8, 64);

	struct ibv_wc first = next_completion(a.cq);

	a.bytes[0]++;
	expect_equal(first.wr_id + next_completion(a.cq).wr_id, 2 + 7);
	tidy_up();
}

static void legal_changes(void)
{
	connect_pair(WITH(0));
	post(&a, IBV_WR_RDMA_WRITE, 1, part(&a, 0, 64), .remote = part(&b, 0, 64),
	     .flags = IBV_SEND_INLINE);
	a.bytes[0]++;
	expect_success(a.cq, 1);
	post(&a, IBV_WR_RDMA_READ, 2, part(&a, 0, 64), .remote = part(&b, 0, 64));
	post(&a, IBV_WR_RDMA_WRITE, 3, part(&a, 0, 64), .remote = part(&b, 64, 64),
	     .flags = IBV_SEND_FENCE);
	expect_success(a.cq, 2);
	expect_success(a.cq, 3);
	a.bytes[0]++;
	expect_same(b.bytes, b.bytes + 64, 64);
	tidy_up();
}

static void read_at_once(uint8_t allowed)
{
	create_pair(WITH(0), WITH(0));
	a.attr.max_rd_atomic = 4;
	b.attr.max_dest_rd_atomic = allowed;
	connect_ends(&a, &b);
	for (uint64_t id = 0; id < 3; id++)
		post(&a, IBV_WR_RDMA_READ, id, part(&a, 0, 8), .remote = part(&b, 0, 8));
	for (uint64_t id = 0; id < 3; id++)
		expect_success(a.cq, id);
	tidy_up();
}

static void reads_within_limit(void)
{
	read_at_once(3);
}

static void reads_beyond_limit(void)
{
	read_at_once(2);
}

static void deregistered_under_request(void)
{
	connect_pair(WITH(0));

	struct ibv_mr *mr = new_mr(a.bytes, 64, 0);

	post(&a, IBV_WR_SEND, 7, range(mr, 0, 64)); /* which finds no receive */
	must(ibv_dereg_mr(mr));
	tidy_up();
}

/* The last packet is lost, by the test's topology. */
static void deregistered_under_peer(void)
{
	connect_pair(WITH(0));

	struct ibv_mr *mr = new_mr(b.bytes, BUFFER_BYTES, FULL_ACCESS);

	post(&a, IBV_WR_RDMA_WRITE, 7, part(&a, 0, MTU + 1), .remote = range(mr, 0, MTU + 1));
	let_it_leave();
	must(ibv_dereg_mr(mr));
	tidy_up();
}

static void receive_loses_its_region(void)
{
	connect_pair(WITH(0));

	struct ibv_mr *mr = new_mr(b.bytes, 64, IBV_ACCESS_LOCAL_WRITE);

	must(try_receive(&b, 5, range(mr, 0, 64)));
	must(ibv_dereg_mr(mr));
}

static void deregistered_under_idle_receive(void)
{
	receive_loses_its_region();
	tidy_up();
}

static void deregistered_under_receive(void)
{
	receive_loses_its_region();
	perform(&a, IBV_WC_REM_OP_ERR, IBV_WR_SEND, 7, part(&a, 0, 64));
	tidy_up();
}

static void unmapped_target(void)
{
	connect_pair(WITH(0));
	must(munmap(b.bytes, MTU));
	for (int i = 0; i < 2; i++)
		perform(&a, IBV_WC_SUCCESS, IBV_WR_RDMA_WRITE, 7, part(&a, 0, 64),
			.remote = part(&b, 0, 64));
	tidy_up();
}

static void unmapped_unseen(void)
{
	connect_pair(WITH(0));
	must((int)syscall(SYS_munmap, b.bytes, (size_t)getpagesize()));
	perform(&a, IBV_WC_REM_ACCESS_ERR, IBV_WR_RDMA_WRITE, 7, part(&a, 0, 64),
		.remote = part(&b, 0, 64));
	tidy_up();
}

/* Registration caches do this all the time. */
static void unmapped_unused(void)
{
	connect_pair(WITH(0));
	must(munmap(b.bytes + BUFFER_BYTES / 2, BUFFER_BYTES / 2));
	must(mprotect(b.bytes, MTU, PROT_READ));
	perform(&a, IBV_WC_SUCCESS, IBV_WR_RDMA_WRITE, 7, part(&a, 0, 64),
		.remote = part(&b, 0, 64));
	tidy_up();
}

static void remapped_target(void)
{
	connect_pair(WITH(0));
	made(mremap(b.bytes, BUFFER_BYTES, BUFFER_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED,
		    new_pages(BUFFER_BYTES)));
	perform(&a, IBV_WC_SUCCESS, IBV_WR_RDMA_WRITE, 7, part(&a, 0, 64),
		.remote = part(&b, 0, 64));
	tidy_up();
}

static void unmapped_source(void)
{
	connect_pair(WITH(0));
	must(munmap(a.bytes, MTU));
	perform(&a, IBV_WC_SUCCESS, IBV_WR_RDMA_WRITE, 7, part(&a, 0, 64),
		.remote = part(&b, 0, 64));
	tidy_up();
}

static void small_cq(void)
{
	create_pair(WITH(.cq = new_cq(DEPTH - 1)), WITH(0));
	tidy_up();
}

static void leak(void)
{
	create_pair(WITH(0), WITH(0));
	exit(EXIT_SUCCESS);
}

static void refused_destroy(void)
{
	create_pair(WITH(0), WITH(0));
	refused(ibv_destroy_cq(a.cq), EBUSY);
	must(ibv_destroy_qp(a.qp));
}

static void retried_destroy(void)
{
	create_pair(WITH(0), WITH(0));
	refused(ibv_destroy_cq(a.cq), EBUSY);
	tidy_up();
}

static void late_receive(void)
{
	connect_pair(WITH(0));
	post_send(&a, 1, 8);
	sleep_ms(50);
	post_receive(&b, 2);
	expect_success(b.cq, 2);
	expect_success(a.cq, 1);
	tidy_up();
}

/*
 * Writes a word and then a flag, to a region that has `access`. Returns whether polling ever shows
 * the flag without the word. The word is always there by the completion.
 */
static bool flag_passes_data(unsigned int access)
{
	uint32_t *from = (uint32_t *)new_pages(MTU), *to = (uint32_t *)new_pages(MTU);
	struct ibv_mr *source = new_mr(from, MTU, 0), *target = new_mr(to, MTU, access);
	bool passed = false;

	for (uint32_t round = 1; round <= 100; round++) {
		from[0] = from[1] = round;
		for_each(size_t, offset, 0, 4)
			post(&a, IBV_WR_RDMA_WRITE, offset, range(source, offset, 4),
			     .remote = range(target, offset, 4), .flags = IBV_SEND_INLINE);
		while (__atomic_load_n(&to[1], __ATOMIC_ACQUIRE) != round)
			ibv_poll_cq(b.cq, 1, &(struct ibv_wc){ 0 });
		passed |= __atomic_load_n(&to[0], __ATOMIC_ACQUIRE) != round;
		expect_success(a.cq, 0);
		expect_equal(to[0], round);
		expect_success(a.cq, 4);
	}
	must(ibv_dereg_mr(source));
	must(ibv_dereg_mr(target));
	return passed;
}

static void relaxed_ordering(void)
{
	connect_pair(WITH(0));
	expect_equal(flag_passes_data(FULL_ACCESS), false);
	puts(flag_passes_data(FULL_ACCESS | IBV_ACCESS_RELAXED_ORDERING) ? "early" : "in order");
	tidy_up();
}

const struct scene strict_scenes[] = {
	{ "changed-at-once", changed_at_once },
	{ "published-counter", published_counter },
	{ "published-by-other-key", published_by_other_key },
	{ "changed-at-same-offset", changed_at_same_offset },
	{ "changed-before-repeat", changed_before_repeat },
	{ "changed-after-arrival", changed_after_arrival },
	{ "changed-after-reply", changed_after_reply },
	{ "legal-changes", legal_changes },
	{ "reads-within-limit", reads_within_limit },
	{ "reads-beyond-limit", reads_beyond_limit },
	{ "deregistered-under-request", deregistered_under_request },
	{ "deregistered-under-peer", deregistered_under_peer },
	{ "deregistered-under-idle-receive", deregistered_under_idle_receive },
	{ "deregistered-under-receive", deregistered_under_receive },
	{ "unmapped-target", unmapped_target },
	{ "unmapped-unseen", unmapped_unseen },
	{ "unmapped-unused", unmapped_unused },
	{ "remapped-target", remapped_target },
	{ "unmapped-source", unmapped_source },
	{ "small-cq", small_cq },
	{ "leak", leak },
	{ "refused-destroy", refused_destroy },
	{ "retried-destroy", retried_destroy },
	{ "late-receive", late_receive },
	{ "relaxed-ordering", relaxed_ordering },
	{ 0 },
};
