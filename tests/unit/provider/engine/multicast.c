#include "tests/unit/provider/engine/fixture.h"

TestSuite(engine_multicast, .fini = stop, .timeout = 60);

static const struct engine_options datagrams = { .service = SERVICE_UD };

static struct in6_addr group_number(uint32_t number)
{
	return ip_from_ipv4((struct in_addr){ htonl(0xef000000 + number) });
}

static int join(struct test_qp *qp, uint32_t number)
{
	struct in6_addr group = group_number(number);

	return endpoint_join(&qp->endpoint, &group);
}

static int leave(struct test_qp *qp, uint32_t number)
{
	struct in6_addr group = group_number(number);

	return endpoint_leave(&qp->endpoint, &group);
}

static void send_to_group(uint32_t number)
{
	requester->endpoint.qp.attributes.path.destination = group_number(number);
	requester->endpoint.qp.attributes.dest_qpn = MULTICAST_QPN;
	post(requester, IBV_WR_SEND, 8);
	forward(&a);
}

Test(engine_multicast, one_frame_reaches_each_member_of_its_group_once)
{
	start(datagrams);
	open_connection(SERVICE_UD);
	open_connection(SERVICE_UD);
	for (int i = 0; i < 6; i++) {
		cr_assert_eq(join(&b.qps[i % 3], i % 3 == 2 ? 2 : 1), 0);
		post_receive(&b.qps[i % 3]);
	}
	send_to_group(1);
	cr_expect(b.qps[0].received == 1 && b.qps[1].received == 1 && b.qps[2].received == 0);
	cr_expect_eq(b.shared->process.unknown_qp, 0);
	send_to_group(3);
	cr_expect_eq(b.shared->process.unknown_qp, 1);
}

Test(engine_multicast, the_process_leaves_a_group_with_its_last_member)
{
	start(datagrams);
	open_connection(SERVICE_UD);
	cr_assert(join(&b.qps[0], 1) == 0 && join(&b.qps[1], 1) == 0 && join(&b.qps[1], 2) == 0);
	cr_expect_eq(leave(&b.qps[0], 2), EINVAL);
	cr_expect_eq(leave(&b.qps[0], 1), 0);
	cr_expect_eq(b.requests[CONTROL_LEAVE], 0);
	cr_expect(!endpoint_is_member(&b.qps[0].endpoint) &&
		  endpoint_is_member(&b.qps[1].endpoint));
	endpoint_leave_all(&b.qps[1].endpoint);
	cr_expect_eq(b.requests[CONTROL_LEAVE], 2);
	cr_expect_not(endpoint_is_member(&b.qps[1].endpoint));
}

Test(engine_multicast, a_join_that_rocefab_refuses_leaves_no_membership)
{
	start(datagrams);
	b.refusal = EPIPE;
	cr_expect_eq(join(responder, 1), EPIPE);
	cr_expect_not(endpoint_is_member(&responder->endpoint));
}

Test(engine_multicast, memberships_are_limited)
{
	start(datagrams);
	for (uint32_t number = 0; number < MAX_MEMBERSHIPS; number++)
		cr_assert_eq(join(responder, number), 0);
	cr_expect_eq(join(responder, MAX_MEMBERSHIPS), ENOMEM);
	cr_expect_eq(leave(responder, 0), 0);
	cr_expect_eq(join(responder, MAX_MEMBERSHIPS), 0);
}
