/* A region keeps the pages that it was given, whatever the program does to their mapping. */
#include "tests/verbs/pinning.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/shm.h>
#include <sys/wait.h>

SUITE(pinning);

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define WRITABLE  (PROT_READ | PROT_WRITE)

static uint8_t *map_file(int fd, size_t length, int flags)
{
	must(ftruncate(fd, (off_t)length));

	void *pages = mmap(NULL, length, WRITABLE, flags, fd, 0);

	return made(pages == MAP_FAILED ? NULL : pages);
}

static uint8_t *new_pages_of_kind(size_t length, int sharing)
{
	return sharing ? map_file(memfd_create("test", 0), length, sharing) : new_pages(length);
}

#define for_each_kind(sharing) for_each(int, sharing, 0, MAP_PRIVATE, MAP_SHARED)

Test(pinning, unmapped_pages_stay_and_new_ones_at_their_address_are_not_touched)
{
	connect_pair(WITH(0));
	for_each_kind(sharing) {
		uint8_t *bytes = new_pages_of_kind(4 * PAGE, sharing);
		struct ibv_mr *mr = register_old(bytes, 4 * PAGE);

		trying("sharing %d", sharing);
		must(munmap(bytes, 4 * PAGE));
		expect_old_pages(mr, 0);
		map_new(bytes, 4 * PAGE);
		expect_old_pages(mr, 2 * PAGE - 100);
		expect_all(bytes, 4 * PAGE, NEW);
	}
}

Test(pinning, one_message_can_span_pages_that_were_unmapped_and_pages_that_were_not)
{
	uint8_t *bytes = new_pages(5 * PAGE);
	struct ibv_mr *mr = register_old(bytes + 8, 5 * PAGE - 8);

	connect_pair(WITH(0));
	must(munmap(bytes + PAGE, PAGE));
	must(munmap(bytes + 3 * PAGE, PAGE));
	map_new(bytes + PAGE, PAGE);
	map_new(bytes + 3 * PAGE, PAGE);
	expect_old_pages(mr, PAGE - 1008);
	expect_old_pages(mr, 4 * PAGE - 1008);
	expect_all(bytes + PAGE - 1000, 1000, WRITTEN);
	expect_all(bytes + PAGE, PAGE, NEW);
	expect_all(bytes + 3 * PAGE, PAGE, NEW);
	expect_all(bytes + 4 * PAGE, SAMPLE_BYTES - 1000, WRITTEN);
}

Test(pinning, mapping_over_the_pages_or_discarding_them_leaves_the_region_its_own)
{
	connect_pair(WITH(0));
	for (int way = 0; way < 3; way++) {
		uint8_t *bytes = new_pages(PAGE);
		struct ibv_mr *mr = register_old(bytes, PAGE);

		trying("way %d", way);
		if (way == 0)
			expect_equal(mmap(bytes, PAGE, WRITABLE, ANONYMOUS | MAP_FIXED, -1, 0),
				     bytes);
		else if (way == 1)
			expect_equal(mremap(new_pages(PAGE), PAGE, PAGE,
					    MREMAP_MAYMOVE | MREMAP_FIXED, bytes),
				     bytes);
		else
			must(madvise(bytes, PAGE, MADV_DONTNEED));
		expect_old_pages(mr, 0);
		expect_zeros(bytes, PAGE);
	}
}

Test(pinning, advice_that_takes_no_page_away_leaves_the_region_and_the_program_together)
{
	connect_pair(WITH(0));
	for_each(int, advice, MADV_FREE, MADV_DONTNEED) {
		uint8_t *bytes = new_pages_of_kind(PAGE, advice == MADV_FREE ? 0 : MAP_SHARED);
		struct ibv_mr *mr = register_old(bytes, PAGE);

		must(madvise(bytes, PAGE, advice));
		madvise(bytes, PAGE, MADV_PAGEOUT); /* which reclaims what MADV_FREE allows */
		expect_old_pages(mr, 0);
		expect_all(bytes, SAMPLE_BYTES, WRITTEN);
	}
}

Test(pinning, a_call_that_fails_changes_nothing)
{
	int sealed = memfd_create("test", MFD_ALLOW_SEALING);
	uint8_t *buffers[] = { new_pages(PAGE), map_file(sealed, PAGE, MAP_SHARED) };

	connect_pair(WITH(0));
	must(fcntl(sealed, F_ADD_SEALS, F_SEAL_SHRINK));
	for_each(uint8_t *, bytes, buffers[0], buffers[1]) {
		struct ibv_mr *mr = register_old(bytes, PAGE);

		expect_equal(mmap(bytes, PAGE, WRITABLE, MAP_SHARED | MAP_FIXED, -1, 0),
			     MAP_FAILED);
		expect_equal(errno, EBADF);
		expect_equal(munmap(bytes + 1, PAGE), -1);
		expect_equal(ftruncate(sealed, 0), -1);
		expect_equal(errno, EPERM);
		expect_all(bytes, PAGE, OLD);
		write_sample(mr, 0);
		expect_all(bytes, SAMPLE_BYTES, WRITTEN);
	}
}

Test(pinning, a_region_follows_pages_that_mremap_moves_and_keeps_those_that_it_drops)
{
	uint8_t *bytes = new_pages(2 * PAGE);
	uint8_t *moved = new_pages(PAGE);
	struct ibv_mr *mr = register_old(bytes, 2 * PAGE);

	connect_pair(WITH(0));
	expect_equal(mremap(bytes, 2 * PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, moved), moved);
	map_new(bytes, 2 * PAGE);
	expect_old_pages(mr, 0);
	expect_old_pages(mr, PAGE);
	expect_all(moved, SAMPLE_BYTES, WRITTEN);
	expect_all(bytes, 2 * PAGE, NEW);

	must(munmap(moved, PAGE));
	expect_equal(region_holds(mr, 0, WRITTEN), true);
}

Test(pinning, protection_does_not_stop_the_device_and_the_program_sees_what_it_wrote)
{
	connect_pair(WITH(0));
	for_each_kind(sharing) {
		for_each(int, protection, PROT_READ, PROT_NONE) {
			uint8_t *bytes = new_pages_of_kind(3 * PAGE, sharing);
			struct ibv_mr *mr = register_old(bytes, 3 * PAGE);

			trying("sharing %d, protection %d", sharing, protection);
			must(mprotect(bytes + PAGE, 2 * PAGE, protection));
			expect_old_pages(mr, PAGE - 1001);
			perform(&a, IBV_WC_SUCCESS, IBV_WR_ATOMIC_FETCH_AND_ADD, 3, part(&a, 0, 8),
				.remote = range(mr, 2 * PAGE, 8),
				.compare_add = 0x0101010101010101);
			must(mprotect(bytes, 3 * PAGE, PROT_READ));
			expect_all(a.bytes, 8, OLD);
			expect_all(bytes + PAGE - 1001, SAMPLE_BYTES, WRITTEN);
			expect_all(bytes + 2 * PAGE, 8, OLD + 1);
		}
	}
}

Test(pinning, shared_pages_stay_shared_after_they_are_unmapped_or_detached)
{
	int segment = shmget(IPC_PRIVATE, 2 * PAGE, 0600);
	uint8_t *bytes = shmat(segment, NULL, 0);
	uint8_t *other_view = shmat(segment, NULL, 0);

	must(shmctl(segment, IPC_RMID, NULL));
	connect_pair(WITH(0));

	struct ibv_mr *mr = register_old(bytes, 2 * PAGE);

	must(mprotect(bytes + PAGE, PAGE, PROT_READ)); /* which splits the mapping */
	must(shmdt(bytes));
	map_new(bytes, 2 * PAGE);
	expect_old_pages(mr, PAGE - 1000);
	expect_all(other_view + PAGE - 1000, SAMPLE_BYTES, WRITTEN);
	expect_all(bytes, 2 * PAGE, NEW);
}

Test(pinning, pages_outlast_their_place_in_a_file)
{
	connect_pair(WITH(0));
	for (int way = 0; way < 7; way++) {
		int fd = memfd_create("test", 0);
		uint8_t *bytes = map_file(fd, 2 * PAGE, MAP_SHARED);
		struct ibv_mr *mr = register_old(bytes, 2 * PAGE);
		char path[32];

		trying("way %d", way);
		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
		if (way == 0)
			must(ftruncate(fd, (off_t)PAGE));
		else if (way == 1)
			must(truncate(path, 0));
		else if (way == 2)
			must(close(open(path, O_RDWR | O_TRUNC)));
		else if (way == 3)
			must(fclose(made(fopen(path, "w"))));
		else if (way == 4)
			must(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
				       2 * (off_t)PAGE));
		else if (way == 5)
			must(madvise(bytes, 2 * PAGE, MADV_REMOVE));
		else
			must(munmap(bytes, 2 * PAGE) || ftruncate(fd, 0));
		bytes = map_file(fd, 2 * PAGE, MAP_SHARED);
		expect_old_pages(mr, PAGE);
		expect_zeros(bytes + PAGE, PAGE);
	}
}

Test(pinning, local_buffers_and_windows_keep_their_pages_too)
{
	uint8_t *bytes = new_pages(3 * PAGE);
	struct ibv_mr *mr = register_old(bytes, 3 * PAGE);
	struct ibv_mw *window = made(ibv_alloc_mw(pd, IBV_MW_TYPE_1));
	struct ibv_mw_bind bind = { .wr_id = 5,
				    .send_flags = IBV_SEND_SIGNALED,
				    .bind_info = { mr, (uintptr_t)bytes, 3 * PAGE,
						   REMOTE_ACCESS } };

	connect_pair(WITH(0));
	must(ibv_bind_mw(b.qp, window, &bind));
	expect_success(b.cq, 5);
	must(munmap(bytes, 3 * PAGE));
	map_new(bytes, 3 * PAGE);

	perform(&a, IBV_WC_SUCCESS, IBV_WR_RDMA_WRITE, 1, range(mr, 0, 64),
		.remote = part(&b, 0, 64));
	expect_all(b.bytes, 64, OLD);

	memset(a.bytes, WRITTEN, SAMPLE_BYTES);
	must(try_receive(&b, 2, range(mr, PAGE, SAMPLE_BYTES)));
	perform(&a, IBV_WC_SUCCESS, IBV_WR_SEND, 3, part(&a, 0, SAMPLE_BYTES));
	expect_success(b.cq, 2);
	expect_equal(region_holds(mr, PAGE, WRITTEN), true);

	expect_old_pages(
		(&(struct ibv_mr){ .addr = bytes, .lkey = window->rkey, .rkey = window->rkey }),
		2 * PAGE);
	expect_all(bytes, 3 * PAGE, NEW);
}

static size_t mapped_pages(void)
{
	FILE *file = made(fopen("/proc/self/statm", "r"));
	char line[128];

	made(fgets(line, sizeof(line), file));
	fclose(file);
	return strtoul(line, NULL, 10);
}

Test(pinning, overlapping_regions_share_the_old_pages_until_the_last_is_deregistered)
{
	const size_t length = 1024 * PAGE;
	uint8_t *bytes = new_pages(length);
	struct ibv_mr *whole = register_old(bytes, length);
	struct ibv_mr *half = register_old(bytes + length / 2, length / 2);

	connect_pair(WITH(0));
	must(munmap(bytes, length));

	struct ibv_mr *fresh = new_mr(map_new(bytes, length), length, FULL_ACCESS);

	write_sample(whole, length / 2);
	expect_equal(region_holds(fresh, length / 2, NEW), true);

	size_t before = mapped_pages();

	must(ibv_dereg_mr(whole));
	expect_equal(region_holds(half, 0, WRITTEN), true);
	expect_equal(before - mapped_pages(), 512);
	must(ibv_dereg_mr(half));
	expect_equal(before - mapped_pages(), 1024);
}

Test(pinning, reregistering_takes_new_pages_only_with_a_new_translation)
{
	uint8_t *bytes = new_pages(PAGE);
	struct ibv_mr *mr = register_old(bytes, PAGE);

	connect_pair(WITH(0));
	must(munmap(bytes, PAGE));
	must(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
			  IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ));
	map_new(bytes, PAGE);
	expect_equal(region_holds(mr, 0, OLD), true);
	must(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, bytes, PAGE, 0));
	expect_equal(region_holds(mr, 0, NEW), true);
}

Test(pinning, what_a_child_does_to_its_copy_of_the_pages_changes_nothing)
{
	uint8_t *bytes = new_pages(PAGE);
	struct ibv_mr *mr = register_old(bytes, PAGE);
	pid_t child = fork();
	int status;

	if (child == 0)
		_exit(!all_are(bytes, PAGE, OLD) || munmap(memset(bytes, NEW, PAGE), PAGE));
	expect_equal(waitpid(child, &status, 0), child);
	expect_equal(status, 0);
	connect_pair(WITH(0));
	expect_old_pages(mr, 0);
	expect_all(bytes, SAMPLE_BYTES, WRITTEN);
}

struct race {
	uint8_t *bytes;
	_Atomic bool is_over;
};

static void *replace_each_page(void *argument)
{
	struct race *race = argument;

	for (size_t at = 0; at < BUFFER_BYTES; at += PAGE) {
		uint8_t *page =
			mmap(race->bytes + at, PAGE, WRITABLE, ANONYMOUS | MAP_FIXED, -1, 0);

		memset(page, NEW, PAGE);
	}
	race->is_over = true;
	return NULL;
}

Test(pinning, another_thread_may_replace_the_pages_in_the_middle_of_traffic)
{
	connect_pair(WITH(0));
	for (int round = 0; round < 100; round++) {
		struct race race = { .bytes = new_pages(BUFFER_BYTES) };
		struct ibv_mr *mr = register_old(race.bytes, BUFFER_BYTES);
		pthread_t thread;

		must(pthread_create(&thread, NULL, replace_each_page, &race));
		for (uint8_t value = 1; value == 1 || !race.is_over; value = 2 + value % 2) {
			memset(a.bytes, value, BUFFER_BYTES);
			post(&a, IBV_WR_RDMA_WRITE, 1, part(&a, 0, BUFFER_BYTES),
			     .remote = range(mr, 0, BUFFER_BYTES), .unsignalled = true);
			perform(&a, IBV_WC_SUCCESS, IBV_WR_RDMA_READ, 2, part(&b, 0, BUFFER_BYTES),
				.remote = range(mr, 0, BUFFER_BYTES));
			expect_all(b.bytes, BUFFER_BYTES, value);
		}
		must(pthread_join(thread, NULL));
		expect_all(race.bytes, BUFFER_BYTES, NEW);
		must(ibv_dereg_mr(mr));
		must(munmap(race.bytes, BUFFER_BYTES));
	}
}

/*
 * UCX overwrites the code that it finds in this way. An interposer looks for the next definition.
 */
Test(pinning, a_library_that_patches_memory_calls_finds_libcs_and_an_interposer_finds_the_hooks)
{
	void *libc = made(dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD));
	void *program = made(dlopen(NULL, RTLD_NOW));

	for_each(const char *, name, "munmap", "mremap", "madvise", "shmat", "shmdt", "brk", "sbrk",
		 "mmap") {
		void *hook = dlsym(program, name);

		trying("%s", name);
		expect_equal(dlsym(RTLD_DEFAULT, name) != hook, true);
		expect_equal(dlsym(RTLD_NEXT, name), hook);
	}
	expect_equal(dlsym(RTLD_DEFAULT, "brk"), dlsym(libc, "brk"));
}
