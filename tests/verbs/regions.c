/* Memory regions: their keys, bounds and rights, the addresses they go by, and changing them. */
#include <sys/mman.h>
#include <unistd.h>

#include "tests/verbs/fixture.h"

SUITE(regions);

#define for_each_remote_operation(opcode)                                                          \
	for_each(enum ibv_wr_opcode, opcode, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,                  \
		 IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_ATOMIC_CMP_AND_SWP)

static unsigned int right_for(enum ibv_wr_opcode opcode)
{
	if (opcode == IBV_WR_RDMA_WRITE)
		return IBV_ACCESS_REMOTE_WRITE;
	return opcode == IBV_WR_RDMA_READ ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_ATOMIC;
}

/* The outcome of an operation on 8 bytes, over a fresh connection. */
static enum ibv_wc_status reach(enum ibv_wr_opcode opcode, struct ibv_sge remote)
{
	connect_pair(WITH(0));
	trying("opcode %d", opcode);
	post(&a, opcode, .local = part(&a, 0, 8), .remote = remote, .compare_add = 1, .swap = 1);
	return next_completion(a.cq).status;
}

Test(regions, each_remote_operation_needs_its_own_right)
{
	uint8_t *bytes = new_pages(MTU);

	for_each_remote_operation(opcode) {
		struct ibv_mr *only =
			new_mr(bytes, MTU, IBV_ACCESS_LOCAL_WRITE | right_for(opcode));
		struct ibv_mr *others = new_mr(bytes, MTU, FULL_ACCESS & ~right_for(opcode));

		expect_equal(reach(opcode, range(others, 8, 0)), IBV_WC_REM_ACCESS_ERR);
		expect_equal(reach(opcode, range(only, 0, 0)), IBV_WC_SUCCESS);
		expect_zeros(bytes + 8, 8);
	}
}

Test(regions, remote_operations_stay_inside_the_bounds)
{
	uint8_t *bytes = new_pages(MTU);
	struct ibv_mr *mr = new_mr(bytes + 9, 30, FULL_ACCESS);

	for_each_remote_operation(opcode) {
		for_each(uint64_t, address, (uintptr_t)bytes + 8, (uintptr_t)bytes + 32,
			 UINT64_MAX - 7)
			expect_equal(reach(opcode, (struct ibv_sge){ address, 0, mr->rkey }),
				     IBV_WC_REM_ACCESS_ERR);
		expect_zeros(bytes, MTU);
	}
}

Test(regions, a_key_is_good_only_in_its_domain_and_while_it_lives)
{
	uint8_t *bytes = new_pages(MTU);
	struct ibv_mr *gone = new_mr(bytes, MTU, FULL_ACCESS);
	struct ibv_sge stale = range(gone, 0, 8);

	must(ibv_dereg_mr(gone));
	new_mr(bytes, MTU, FULL_ACCESS);

	struct ibv_pd *other = made(ibv_alloc_pd(context));
	struct ibv_sge foreign = range(made(ibv_reg_mr(other, bytes, MTU, FULL_ACCESS)), 0, 8);

	for_each(struct ibv_sge, bad, stale, foreign, { (uintptr_t)bytes, 8, 0 }) {
		for_each_remote_operation(opcode)
			expect_equal(reach(opcode, bad), IBV_WC_REM_ACCESS_ERR);
		for_each_service(type) {
			connect_pair(WITH(.type = type));
			perform(&a, IBV_WC_LOC_PROT_ERR, IBV_WR_SEND, .local = bad);
		}
	}
}

Test(regions, what_the_device_writes_locally_needs_the_right)
{
	uint8_t *bytes = new_pages(MTU);
	struct ibv_sge read_only = range(new_mr(bytes, MTU, 0), 0, 8);

	connect_pair(WITH(0));
	perform(&b, IBV_WC_LOC_PROT_ERR, IBV_WR_RDMA_READ, .local = read_only,
		.remote = part(&a, 0, 0));

	connect_pair(WITH(0));
	must(try_receive(&b, 1, read_only));
	perform(&a, IBV_WC_REM_OP_ERR, IBV_WR_SEND, .local = part(&a, 0, 8));
	expect_completion(b.cq, 1, IBV_WC_LOC_PROT_ERR);
	expect_zeros(bytes, 8);
}

Test(regions, an_iova_replaces_the_address_for_both_keys)
{
	const uint64_t iova = 0x7700000000;
	uint8_t *bytes = new_pages(MTU);
	struct ibv_mr *mr = made(ibv_reg_mr_iova(pd, bytes, MTU, iova, FULL_ACCESS));

	expect_equal(reach(IBV_WR_RDMA_WRITE, (struct ibv_sge){ iova + 64, 0, mr->rkey }),
		     IBV_WC_SUCCESS);
	expect_same(bytes + 64, a.bytes, 8);
	perform(&a, IBV_WC_SUCCESS, IBV_WR_RDMA_WRITE, .local = { iova + 64, 8, mr->lkey },
		.remote = part(&b, 0, 0));
	expect_same(b.bytes, a.bytes, 8);
	expect_equal(reach(IBV_WR_RDMA_WRITE, range(mr, 0, 0)), IBV_WC_REM_ACCESS_ERR);
}

Test(regions, a_zero_based_region_goes_by_offsets)
{
	uint8_t *bytes = new_pages(MTU);

	for_each(struct ibv_mr *, mr, new_mr(bytes, MTU, FULL_ACCESS | IBV_ACCESS_ZERO_BASED),
		 made(ibv_reg_mr_iova(pd, bytes, MTU, 0, FULL_ACCESS))) {
		memset(bytes, 0, MTU);
		expect_equal(reach(IBV_WR_RDMA_WRITE, (struct ibv_sge){ MTU - 8, 0, mr->rkey }),
			     IBV_WC_SUCCESS);
		expect_same(bytes + MTU - 8, a.bytes, 8);
		expect_equal(reach(IBV_WR_RDMA_WRITE, (struct ibv_sge){ MTU - 7, 0, mr->rkey }),
			     IBV_WC_REM_ACCESS_ERR);
	}
}

Test(regions, optional_flags_are_accepted)
{
	struct ibv_mr *mr = new_mr(new_pages(MTU), MTU, FULL_ACCESS | IBV_ACCESS_RELAXED_ORDERING);

	expect_equal(reach(IBV_WR_RDMA_WRITE, range(mr, 0, 0)), IBV_WC_SUCCESS);
}

Test(regions, reregistering_changes_the_address)
{
	uint8_t *old_bytes = new_pages(MTU);
	uint8_t *new_bytes = new_pages(BUFFER_BYTES);
	struct ibv_mr *mr = new_mr(old_bytes, MTU, FULL_ACCESS);

	must(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, new_bytes, BUFFER_BYTES, 0));
	expect_equal(reach(IBV_WR_RDMA_WRITE, range(mr, 10000, 0)), IBV_WC_SUCCESS);
	expect_same(new_bytes + 10000, a.bytes, 8);
	expect_equal(
		reach(IBV_WR_RDMA_WRITE, (struct ibv_sge){ (uintptr_t)old_bytes, 0, mr->rkey }),
		IBV_WC_REM_ACCESS_ERR);
}

Test(regions, reregistering_changes_the_rights)
{
	struct ibv_mr *mr = new_mr(new_pages(MTU), MTU, IBV_ACCESS_REMOTE_READ);

	must(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
			  IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE));
	expect_equal(reach(IBV_WR_RDMA_WRITE, range(mr, 0, 0)), IBV_WC_SUCCESS);
	expect_equal(reach(IBV_WR_RDMA_READ, range(mr, 0, 0)), IBV_WC_REM_ACCESS_ERR);
}

Test(regions, reregistering_changes_the_domain)
{
	struct ibv_pd *first = made(ibv_alloc_pd(context));
	struct ibv_pd *second = made(ibv_alloc_pd(context));
	struct ibv_mr *mr = made(ibv_reg_mr(first, new_pages(MTU), MTU, FULL_ACCESS));

	must(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_PD, second, NULL, 0, 0));
	must(ibv_dealloc_pd(first));
	refused(ibv_dealloc_pd(second), EBUSY);
	expect_equal(reach(IBV_WR_RDMA_WRITE, range(mr, 0, 0)), IBV_WC_REM_ACCESS_ERR);
	must(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_PD, pd, NULL, 0, 0));
	expect_equal(reach(IBV_WR_RDMA_WRITE, range(mr, 0, 0)), IBV_WC_SUCCESS);
}

Test(regions, reregistering_makes_the_checks_of_registering)
{
	uint8_t *hole = new_pages(MTU);
	struct ibv_mr *mr = new_mr(new_pages(MTU), MTU, FULL_ACCESS);

	cr_assert(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
			       IBV_ACCESS_REMOTE_WRITE) != 0);
	expect_equal(errno, EINVAL);
	must(munmap(hole, MTU));
	cr_assert(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, hole, MTU, 0) != 0);
	expect_equal(errno, EFAULT);
	must(ibv_dereg_mr(mr));
}

Test(regions, remote_writing_needs_local_writing)
{
	uint8_t *bytes = new_pages(MTU);

	for_each(unsigned int, access, IBV_ACCESS_REMOTE_WRITE, IBV_ACCESS_REMOTE_ATOMIC,
		 REMOTE_ACCESS, FULL_ACCESS | 1U << 15) {
		trying("access %#x", access);
		not_made(ibv_reg_mr(pd, bytes, MTU, access), EINVAL);
	}
}

Test(regions, every_page_must_be_mapped)
{
	size_t page = (size_t)getpagesize();

	for (size_t hole = 0; hole < 3; hole++) {
		uint8_t *bytes = new_pages(3 * page);

		trying("page %zu unmapped", hole);
		must(munmap(bytes + hole * page, page));
		not_made(ibv_reg_mr(pd, bytes + page - 1, page + 2, 0), EFAULT);
	}
	not_made(ibv_reg_mr(pd, NULL, page, 0), EFAULT);
}

Test(regions, every_page_must_allow_what_the_region_does)
{
	size_t page = (size_t)getpagesize();
	uint8_t *bytes = new_pages(3 * page);

	must(mprotect(bytes + page, page, PROT_READ));
	new_mr(bytes, 3 * page, IBV_ACCESS_REMOTE_READ);
	not_made(ibv_reg_mr(pd, bytes, 3 * page, IBV_ACCESS_LOCAL_WRITE), EFAULT);
	must(mprotect(bytes + page, page, PROT_NONE));
	not_made(ibv_reg_mr(pd, bytes, 3 * page, 0), EFAULT);
}

Test(regions, a_range_may_not_wrap)
{
	not_made(ibv_reg_mr(pd, new_pages(MTU), SIZE_MAX - 1, 0), EINVAL);
}

Test(regions, a_gigabyte_is_registered_untouched_and_may_be_unmapped_first)
{
	const size_t length = 1 << 30;
	uint8_t *bytes = new_pages(length);
	struct ibv_mr *mr = new_mr(bytes, length, FULL_ACCESS);
	unsigned char resident;

	must(mincore(bytes + length / 2, 1, &resident));
	expect_equal(resident & 1, 0);
	expect_equal(reach(IBV_WR_RDMA_WRITE, range(mr, length - 8, 0)), IBV_WC_SUCCESS);
	must(munmap(bytes, length));
	must(ibv_dereg_mr(mr));
}
