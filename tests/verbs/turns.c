/* Queue pairs that share a link take turns on it. */
#include "tests/verbs/fixture.h"

SUITE(turns);

enum {
	BULK_DEPTH = 64,
	BULK = 1,
	SMALL,
};

static void post_bulk(void)
{
	post(&a, IBV_WR_RDMA_WRITE, .id = BULK, .local = part(&a, 0, BUFFER_BYTES),
	     .remote = part(&b, 0, BUFFER_BYTES));
}

Test(turns, a_queue_pair_that_always_has_more_to_send_lets_another_have_its_turn)
{
	struct ibv_cq *cq = new_cq(2 * BULK_DEPTH);
	struct end other;

	connect_pair(WITH(.cq = cq, .cap.max_send_wr = BULK_DEPTH));
	create(&other, WITH(.cq = cq));
	bring_up(&other, IBV_QPS_RTS);
	for (int i = 0; i < BULK_DEPTH; i++)
		post_bulk();
	post(&other, IBV_WR_RDMA_WRITE, .id = SMALL, .local = part(&other, 0, 8),
	     .remote = part(&other, 8, 8));

	/* All the first ones may have completed before that was posted. */
	for (int ahead = 0; next_completion(cq).wr_id == BULK; ahead++) {
		cr_assert_lt(ahead, 2 * BULK_DEPTH);
		post_bulk();
	}
}
