/* UC gives up on a message in silence, and goes on with the next. */
#include "tests/verbs/fixture.h"

SUITE(uc);

Test(uc, a_message_without_a_receive_is_lost)
{
	for_each(uint32_t, length, 100, 3 * MTU) {
		connect_pair(WITH(.type = IBV_QPT_UC));
		perform(&a, IBV_WC_SUCCESS, IBV_WR_SEND, .local = part(&a, 0, length));
		settle();
		exchange(&a, &b, 7);
	}
}

Test(uc, a_write_with_a_bad_key_is_lost)
{
	connect_pair(WITH(.type = IBV_QPT_UC));

	struct ibv_sge target = part(&b, MTU, 0);

	target.lkey ^= 1;
	perform(&a, IBV_WC_SUCCESS, IBV_WR_RDMA_WRITE, .local = part(&a, 0, 3 * MTU),
		.remote = target);
	exchange(&a, &b, 7);
	expect_zeros(b.bytes + 7, BUFFER_BYTES - 7);
	expect_no_event();
}

Test(uc, a_send_succeeds_with_nobody_there)
{
	connect_pair(WITH(.type = IBV_QPT_UC));
	must(ibv_destroy_qp(b.qp));
	for (int i = 0; i < 4 * DEPTH; i++)
		perform(&a, IBV_WC_SUCCESS, IBV_WR_SEND, .local = part(&a, 0, BUFFER_BYTES));
}

Test(uc, the_receiver_adopts_the_psn_of_a_first_packet)
{
	create_pair(WITH(.type = IBV_QPT_UC), WITH(.type = IBV_QPT_UC));
	a.attr.sq_psn = 12345;
	connect_ends(&a, &b);
	exchange(&a, &b, 3 * MTU);
}

Test(uc, a_receive_that_is_too_small_fails_the_receiver_alone)
{
	connect_pair(WITH(.type = IBV_QPT_UC));
	must(try_receive(&b, 1, part(&b, 0, 99)));
	perform(&a, IBV_WC_SUCCESS, IBV_WR_SEND, .local = part(&a, 0, 100));
	expect_completion(b.cq, 1, IBV_WC_LOC_LEN_ERR);
	expect_zeros(b.bytes + 99, 1);
	expect_equal(state_of(&a), IBV_QPS_RTS);
}

Test(uc, does_not_talk_to_rc)
{
	create_pair(WITH(.type = IBV_QPT_UC), WITH(.type = IBV_QPT_RC));
	connect_ends(&a, &b);
	post_receive(&b, 1);
	perform(&a, IBV_WC_SUCCESS, IBV_WR_SEND);
	expect_no_completion(b.cq);
}
