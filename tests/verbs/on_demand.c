/* On-demand paging: a region follows the address space, and a hole is an error, never a crash. */
#include <sys/mman.h>
#include <unistd.h>

#include "tests/verbs/fixture.h"

SUITE(on_demand);

enum {
	ACCESS = IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS | IBV_ACCESS_ON_DEMAND
};

#define for_each_kind(implicit) for_each(bool, implicit, false, true)

static struct ibv_mr *cover(uint8_t *bytes, size_t length, bool implicit)
{
	return implicit ? new_mr(NULL, SIZE_MAX, ACCESS) : new_mr(bytes, length, ACCESS);
}

/* Connects afresh, and gives 8 bytes of a region that have the protection, or none for -1. */
static struct ibv_sge spoiled(bool implicit, int protection)
{
	size_t page = (size_t)getpagesize();
	uint8_t *bytes = new_pages(3 * page);
	struct ibv_mr *mr = cover(bytes, 3 * page, implicit);

	connect_pair(WITH(0));
	trying("implicit %d, protection %d", implicit, protection);
	must(protection < 0 ? munmap(bytes + page, page)
			    : mprotect(bytes + page, page, protection));
	return (struct ibv_sge){ (uintptr_t)bytes + page, 8, mr->lkey };
}

Test(on_demand, is_advertised)
{
	const uint32_t datagram = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV;
	const uint32_t reliable = datagram | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ |
				  IBV_ODP_SUPPORT_ATOMIC | IBV_ODP_SUPPORT_SRQ_RECV;
	struct ibv_device_attr_ex attr;

	must(ibv_query_device_ex(context, NULL, &attr));
	expect_equal(attr.odp_caps.general_caps, IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT);
	expect_equal(attr.odp_caps.per_transport_caps.rc_odp_caps & reliable, reliable);
	expect_equal(attr.odp_caps.per_transport_caps.ud_odp_caps & datagram, datagram);
}

static void use_on_demand(struct end *end, bool implicit)
{
	static struct ibv_mr views[2];
	struct ibv_mr *view = &views[end == &b];

	/* `part` wants a region that starts at the buffer, which an implicit one does not. */
	*view = *cover(end->bytes, BUFFER_BYTES, implicit);
	view->addr = end->bytes;
	end->mr = view;
}

Test(on_demand, carries_every_operation)
{
	for_each_kind(implicit)
		for_each(enum ibv_qp_type, type, IBV_QPT_UD, IBV_QPT_UC, IBV_QPT_RC) {
			connect_pair(WITH(.type = type));
			use_on_demand(&a, implicit);
			use_on_demand(&b, implicit);
			exchange(&a, &b, MTU);
			if (type != IBV_QPT_RC)
				continue;
			perform(&a, IBV_WC_SUCCESS, IBV_WR_RDMA_WRITE, .local = part(&a, 0, 10000),
				.remote = part(&b, 20000, 0));
			perform(&a, IBV_WC_SUCCESS, IBV_WR_RDMA_READ,
				.local = part(&a, 30000, 10000), .remote = part(&b, 20000, 0));
			expect_same(a.bytes + 30000, a.bytes, 10000);
			perform(&a, IBV_WC_SUCCESS, IBV_WR_ATOMIC_FETCH_AND_ADD,
				.local = part(&a, 0, 8), .remote = part(&b, 40000, 0),
				.compare_add = 7);
			expect_same(b.bytes + 40000, &(uint64_t){ 7 }, 8);
		}
}

Test(on_demand, pages_may_be_mapped_after_registering)
{
	uint8_t *bytes = new_pages(MTU);

	connect_pair(WITH(0));
	must(mprotect(bytes, MTU, PROT_NONE));

	struct ibv_mr *mr = new_mr(bytes, MTU, ACCESS);

	cr_assert(mmap(bytes, MTU, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		       -1, 0) == bytes);
	perform(&a, IBV_WC_SUCCESS, IBV_WR_RDMA_WRITE, .local = part(&a, 0, MTU),
		.remote = range(mr, 0, 0));
	expect_same(bytes, a.bytes, MTU);
}

Test(on_demand, a_bad_page_fails_the_operation_that_meets_it)
{
	for_each_kind(implicit)
		for_each(enum ibv_wr_opcode, opcode, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
			 IBV_WR_ATOMIC_FETCH_AND_ADD)
			for_each(int, protection, -1, PROT_NONE, PROT_READ) {
				bool readable = protection == PROT_READ;
				struct ibv_sge bad = spoiled(implicit, protection);

				perform(&a,
					readable && opcode == IBV_WR_RDMA_READ
						? IBV_WC_SUCCESS
						: IBV_WC_REM_ACCESS_ERR,
					opcode, .local = part(&a, 0, 8), .remote = bad);
				bad = spoiled(implicit, protection);
				perform(&a,
					readable && opcode == IBV_WR_RDMA_WRITE
						? IBV_WC_SUCCESS
						: IBV_WC_LOC_PROT_ERR,
					opcode, .local = bad, .remote = part(&b, 0, 0));
			}
}

Test(on_demand, a_hole_fails_a_receive)
{
	for_each_kind(implicit) {
		struct ibv_sge bad = spoiled(implicit, -1);

		must(try_receive(&b, 1, bad));
		perform(&a, IBV_WC_REM_OP_ERR, IBV_WR_SEND, .local = part(&a, 0, 8));
		expect_completion(b.cq, 1, IBV_WC_LOC_PROT_ERR);
	}
}

Test(on_demand, a_hole_fails_a_message_in_its_middle)
{
	for_each(enum ibv_wr_opcode, opcode, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ) {
		struct ibv_sge bad = spoiled(false, -1);

		bad.addr -= MTU;
		perform(&a, IBV_WC_REM_ACCESS_ERR, opcode, .local = part(&a, 0, 3 * MTU),
			.remote = bad);
	}
}

static int advise(enum ibv_advise_mr_advice advice, uint32_t flags, struct ibv_sge where)
{
	return ibv_advise_mr(pd, advice, flags, &where, 1);
}

Test(on_demand, advice_is_checked_against_the_region)
{
	const uint32_t flush = IBV_ADVISE_MR_FLAG_FLUSH;
	uint8_t *bytes = new_pages(MTU);
	struct ibv_mr *mr = new_mr(bytes, MTU, ACCESS);
	struct ibv_mr *read_only = new_mr(bytes, MTU, IBV_ACCESS_ON_DEMAND);

	for_each(enum ibv_advise_mr_advice, advice, IBV_ADVISE_MR_ADVICE_PREFETCH,
		 IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT) {
		must(advise(advice, 0, range(mr, 0, MTU)));
		must(advise(advice, flush, range(mr, 0, MTU)));
		refused(advise(advice, flush, range(mr, 1, MTU)), EFAULT);
		refused(advise(advice, flush << 1, range(mr, 0, MTU)), EINVAL);
	}
	refused(advise(IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, flush, range(read_only, 0, MTU)),
		EPERM);
	refused(advise(IBV_ADVISE_MR_ADVICE_PREFETCH, flush, range(new_mr(bytes, MTU, 0), 0, MTU)),
		EINVAL);
	refused(advise(IBV_ADVISE_MR_ADVICE_PREFETCH, flush, spoiled(false, -1)), EFAULT);
}
