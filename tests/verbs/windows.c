/* Memory windows: type 1 is bound by a verb, and type 2 by a request, to one queue pair. */
#include "tests/verbs/fixture.h"

SUITE(windows);

enum {
	START = 1024,
	LENGTH = 512,
	BIND_ID = 77,
};

#define for_each_type(type) for_each(enum ibv_mw_type, type, IBV_MW_TYPE_1, IBV_MW_TYPE_2)

static struct ibv_mw_bind_info over(struct ibv_mr *mr, unsigned int access)
{
	return (struct ibv_mw_bind_info){ mr, (uintptr_t)mr->addr + START, LENGTH, access };
}

/* Binds through b. The window then holds its new key. */
static enum ibv_wc_status try_bind(struct ibv_mw *window, struct ibv_mw_bind_info info)
{
	struct ibv_mw_bind verb = { BIND_ID, IBV_SEND_SIGNALED, info };
	struct ibv_send_wr wr = {
		.wr_id = BIND_ID,
		.opcode = IBV_WR_BIND_MW,
		.send_flags = IBV_SEND_SIGNALED,
		.bind_mw = { window, ibv_inc_rkey(window->rkey), info },
	};
	struct ibv_send_wr *bad;

	if (window->type == IBV_MW_TYPE_1) {
		must(ibv_bind_mw(b.qp, window, &verb));
	} else {
		must(ibv_post_send(b.qp, &wr, &bad));
		window->rkey = wr.bind_mw.rkey;
	}

	struct ibv_wc wc = next_completion(b.cq);

	expect_equal(wc.wr_id, BIND_ID);
	if (wc.status == IBV_WC_SUCCESS)
		expect_equal(wc.opcode, IBV_WC_BIND_MW);
	return wc.status;
}

/* Connects afresh, and opens a window on b's buffer. */
static struct ibv_mw *open_window(enum ibv_mw_type type, unsigned int access)
{
	struct ibv_mw *window = made(ibv_alloc_mw(pd, type));

	connect_pair(WITH(0));
	trying("type %d", type);
	b.mr = new_mr(b.bytes, BUFFER_BYTES, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
	expect_equal(try_bind(window, over(b.mr, access)), IBV_WC_SUCCESS);
	return window;
}

static enum ibv_wc_status write_with(uint32_t rkey, size_t offset, uint32_t length)
{
	post(&a, IBV_WR_RDMA_WRITE, .local = part(&a, 0, length),
	     .remote = { (uintptr_t)b.bytes + offset, 0, rkey });
	return next_completion(a.cq).status;
}

Test(windows, grant_their_range_where_the_region_grants_nothing)
{
	for_each_type(type)
		for_each(size_t, outside, START - 1, START + 1) {
			uint32_t rkey = open_window(type, IBV_ACCESS_REMOTE_WRITE)->rkey;

			expect_equal(write_with(rkey, START, LENGTH), IBV_WC_SUCCESS);
			expect_same(b.bytes + START, a.bytes, LENGTH);
			expect_equal(write_with(rkey, outside, LENGTH), IBV_WC_REM_ACCESS_ERR);
		}
}

Test(windows, grant_only_their_rights)
{
	for_each_type(type) {
		uint32_t rkey = open_window(type, IBV_ACCESS_REMOTE_READ)->rkey;

		perform(&a, IBV_WC_SUCCESS, IBV_WR_RDMA_READ, .local = part(&a, 0, LENGTH),
			.remote = { (uintptr_t)b.bytes + START, 0, rkey });
		expect_zeros(a.bytes, LENGTH);
		expect_equal(write_with(rkey, START, 8), IBV_WC_REM_ACCESS_ERR);
	}
}

Test(windows, have_no_local_key)
{
	for_each_type(type) {
		uint32_t rkey = open_window(type, REMOTE_ACCESS)->rkey;

		perform(&b, IBV_WC_LOC_PROT_ERR, IBV_WR_SEND,
			.local = { (uintptr_t)b.bytes + START, 8, rkey });
	}
}

Test(windows, work_over_uc)
{
	for_each_type(type) {
		struct ibv_mw *window = made(ibv_alloc_mw(pd, type));

		connect_pair(WITH(.type = IBV_QPT_UC));
		expect_equal(try_bind(window, over(b.mr, IBV_ACCESS_REMOTE_WRITE)), IBV_WC_SUCCESS);
		expect_equal(write_with(window->rkey, START, LENGTH), IBV_WC_SUCCESS);
		exchange(&a, &b, 0);
		expect_same(b.bytes + START, a.bytes, LENGTH);
	}
}

Test(windows, keep_their_region_and_end_when_deallocated)
{
	for_each_type(type) {
		struct ibv_mw *window = open_window(type, REMOTE_ACCESS);
		uint32_t rkey = window->rkey;

		refused(ibv_dereg_mr(b.mr), EBUSY);
		must(ibv_dealloc_mw(window));
		expect_equal(write_with(rkey, START, 8), IBV_WC_REM_ACCESS_ERR);
		must(ibv_dereg_mr(b.mr));
	}
}

Test(windows, cannot_exceed_their_region)
{
	uint8_t *bytes = new_pages(MTU);

	for_each_type(type)
		for_each(struct ibv_mr *, mr, new_mr(bytes, START + LENGTH - 1, FULL_ACCESS),
			 new_mr(bytes, MTU, FULL_ACCESS & ~IBV_ACCESS_MW_BIND),
			 new_mr(bytes, MTU, IBV_ACCESS_MW_BIND)) {
			connect_pair(WITH(0));
			expect_equal(
				try_bind(made(ibv_alloc_mw(pd, type)), over(mr, REMOTE_ACCESS)),
				IBV_WC_MW_BIND_ERR);
			must(ibv_destroy_qp(b.qp));
			b.qp = NULL;
		}
}

Test(windows, type_1_is_rebound_under_a_new_key)
{
	struct ibv_mw *window = open_window(IBV_MW_TYPE_1, REMOTE_ACCESS);
	uint32_t old_key = window->rkey;

	expect_equal(try_bind(window, over(b.mr, REMOTE_ACCESS)), IBV_WC_SUCCESS);
	expect_equal(write_with(window->rkey, START, 8), IBV_WC_SUCCESS);
	expect_equal(write_with(old_key, START, 8), IBV_WC_REM_ACCESS_ERR);
}

Test(windows, type_1_is_unbound_by_an_empty_range)
{
	struct ibv_mw *window = open_window(IBV_MW_TYPE_1, REMOTE_ACCESS);

	expect_equal(try_bind(window, (struct ibv_mw_bind_info){ 0 }), IBV_WC_SUCCESS);
	must(ibv_dereg_mr(b.mr));
	expect_equal(write_with(window->rkey, START, 8), IBV_WC_REM_ACCESS_ERR);
}

Test(windows, only_type_2_belongs_to_its_queue_pair)
{
	for_each_type(type) {
		uint32_t rkey = open_window(type, REMOTE_ACCESS)->rkey;
		struct end from;
		struct end to;

		create(&from, WITH(0));
		create(&to, WITH(0));
		connect_ends(&from, &to);
		perform(&from, type == IBV_MW_TYPE_1 ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR,
			IBV_WR_RDMA_WRITE, .local = part(&a, 0, 8),
			.remote = { (uintptr_t)b.bytes + START, 0, rkey });
	}
}

Test(windows, type_2_may_be_zero_based)
{
	uint32_t rkey = open_window(IBV_MW_TYPE_2, REMOTE_ACCESS | IBV_ACCESS_ZERO_BASED)->rkey;

	perform(&a, IBV_WC_SUCCESS, IBV_WR_RDMA_WRITE, .local = part(&a, 0, 8),
		.remote = { 16, 0, rkey });
	expect_same(b.bytes + START + 16, a.bytes, 8);
}

Test(windows, type_2_is_rebound_only_after_it_is_invalidated)
{
	struct ibv_mw *window = open_window(IBV_MW_TYPE_2, REMOTE_ACCESS);

	perform(&b, IBV_WC_SUCCESS, IBV_WR_LOCAL_INV, .immediate = window->rkey);
	expect_equal(try_bind(window, over(b.mr, REMOTE_ACCESS)), IBV_WC_SUCCESS);
	expect_equal(write_with(window->rkey, START, 8), IBV_WC_SUCCESS);
	expect_equal(try_bind(window, over(b.mr, REMOTE_ACCESS)), IBV_WC_MW_BIND_ERR);
}

Test(windows, type_2_is_invalidated_locally)
{
	uint32_t rkey = open_window(IBV_MW_TYPE_2, REMOTE_ACCESS)->rkey;

	expect_equal(perform(&b, IBV_WC_SUCCESS, IBV_WR_LOCAL_INV, .immediate = rkey).opcode,
		     IBV_WC_LOCAL_INV);
	expect_equal(write_with(rkey, START, 8), IBV_WC_REM_ACCESS_ERR);
	must(ibv_dereg_mr(b.mr));
}

Test(windows, type_2_is_invalidated_by_a_send)
{
	for_each(uint32_t, length, 0, 3 * MTU) {
		uint32_t rkey = open_window(IBV_MW_TYPE_2, REMOTE_ACCESS)->rkey;

		post_receive(&b, 1);
		perform(&a, IBV_WC_SUCCESS, IBV_WR_SEND_WITH_INV, .local = part(&a, 0, length),
			.immediate = rkey);

		struct ibv_wc wc = expect_success(b.cq, 1);

		expect_equal(wc.wc_flags, IBV_WC_WITH_INV);
		expect_equal(wc.invalidated_rkey, rkey);
		expect_equal(write_with(rkey, START, 8), IBV_WC_REM_ACCESS_ERR);
	}
}

Test(windows, type_1_and_regions_cannot_be_invalidated)
{
	for_each(bool, region, false, true) {
		uint32_t rkey = open_window(IBV_MW_TYPE_1, REMOTE_ACCESS)->rkey;

		perform(&b, IBV_WC_MW_BIND_ERR, IBV_WR_LOCAL_INV,
			.immediate = region ? b.mr->rkey : rkey);

		rkey = open_window(IBV_MW_TYPE_1, REMOTE_ACCESS)->rkey;
		post_receive(&b, 1);
		perform(&a, IBV_WC_REM_ACCESS_ERR, IBV_WR_SEND_WITH_INV,
			.immediate = region ? b.mr->rkey : rkey);
	}
}

Test(windows, come_in_two_types)
{
	not_made(ibv_alloc_mw(pd, (enum ibv_mw_type)3), EINVAL);
}
