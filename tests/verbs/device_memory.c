/* Memory on the device, which is reached by copying or through a zero-based region. */
#include <sys/wait.h>
#include <unistd.h>

#include "tests/verbs/fixture.h"

SUITE(device_memory);

enum {
	ACCESS = IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS | IBV_ACCESS_ZERO_BASED
};

static struct ibv_dm *allocate(size_t length)
{
	return ibv_alloc_dm(context, &(struct ibv_alloc_dm_attr){ .length = length });
}

Test(device_memory, is_copied_within_its_bounds)
{
	struct ibv_dm *memory = made(allocate(MTU));
	uint8_t in[256];
	uint8_t out[256];

	fill(in, sizeof(in));
	must(ibv_memcpy_to_dm(memory, MTU - sizeof(in), in, sizeof(in)));
	must(ibv_memcpy_from_dm(out, memory, MTU - sizeof(out), sizeof(out)));
	expect_same(in, out, sizeof(in));
	for_each(uint64_t, offset, MTU - sizeof(in) + 4, UINT64_MAX - 3) {
		refused(ibv_memcpy_to_dm(memory, offset, in, sizeof(in)), EFAULT);
		refused(ibv_memcpy_from_dm(out, memory, offset, sizeof(out)), EFAULT);
	}
}

Test(device_memory, is_copied_in_whole_words)
{
	struct ibv_dm *memory = made(allocate(MTU));
	uint8_t bytes[8] = { 0 };

	for (size_t odd = 1; odd < 4; odd++) {
		refused(ibv_memcpy_to_dm(memory, odd, bytes, 4), EINVAL);
		refused(ibv_memcpy_to_dm(memory, 4, bytes, odd), EINVAL);
		refused(ibv_memcpy_from_dm(bytes, memory, odd, 4), EINVAL);
		refused(ibv_memcpy_from_dm(bytes, memory, 4, odd), EINVAL);
	}
}

Test(device_memory, can_be_allocated_by_a_forked_child)
{
	pid_t child = fork();
	int status;

	if (child == 0) {
		struct ibv_dm *memory = allocate(MTU);

		_exit(memory ? ibv_free_dm(memory) : errno);
	}
	expect_equal(waitpid(child, &status, 0), child);
	expect_equal(status, 0);
}

Test(device_memory, is_the_target_and_the_source_of_traffic)
{
	struct ibv_dm *memory = made(allocate(MTU));
	struct ibv_mr *mr = made(ibv_reg_dm_mr(pd, memory, 1024, 512, ACCESS));
	uint8_t out[256];

	connect_pair(WITH(0));
	perform(&a, IBV_WC_SUCCESS, IBV_WR_RDMA_WRITE, .local = part(&a, 0, 256),
		.remote = { 256, 0, mr->rkey });
	must(ibv_memcpy_from_dm(out, memory, 1024 + 256, 256));
	expect_same(out, a.bytes, 256);

	post_receive(&b, 1);
	perform(&a, IBV_WC_SUCCESS, IBV_WR_SEND, .local = { 256, 256, mr->lkey });
	expect_success(b.cq, 1);
	expect_same(b.bytes, a.bytes, 256);
	perform(&a, IBV_WC_REM_ACCESS_ERR, IBV_WR_RDMA_WRITE, .local = part(&a, 0, 256),
		.remote = { 257, 0, mr->rkey });
}

Test(device_memory, its_regions_are_zero_based_and_inside_it)
{
	struct ibv_dm *memory = made(allocate(MTU));

	made(ibv_reg_dm_mr(pd, memory, 0, 0, ACCESS));
	not_made(ibv_reg_dm_mr(pd, memory, 0, MTU, ACCESS & ~IBV_ACCESS_ZERO_BASED), EINVAL);
	not_made(ibv_reg_dm_mr(pd, memory, 0, MTU, ACCESS & ~IBV_ACCESS_LOCAL_WRITE), EINVAL);
	not_made(ibv_reg_dm_mr(pd, memory, 4, MTU, ACCESS), EINVAL);
	not_made(ibv_reg_dm_mr(pd, memory, UINT64_MAX - 3, 8, ACCESS), EINVAL);
}

Test(device_memory, is_busy_while_registered)
{
	struct ibv_dm *memory = made(allocate(MTU));
	struct ibv_mr *mr = made(ibv_reg_dm_mr(pd, memory, 0, MTU, ACCESS));

	refused(ibv_free_dm(memory), EBUSY);
	must(ibv_dereg_mr(mr));
	must(ibv_free_dm(memory));
}

Test(device_memory, runs_out_at_the_advertised_size)
{
	struct ibv_device_attr_ex attr;

	must(ibv_query_device_ex(context, NULL, &attr));
	not_made(allocate(0), EINVAL);
	cr_assert_null(allocate(attr.max_dm_size + 1));

	struct ibv_dm *all = made(allocate(attr.max_dm_size));

	not_made(allocate(64), ENOMEM);
	must(ibv_free_dm(all));
	made(allocate(64));
}
