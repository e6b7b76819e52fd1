#include "tests/unit/simulator/host/fixture.h"

TestSuite(host_multicast, .fini = stop_cluster, .timeout = 60);

#define GROUP ip_from_ipv4((struct in_addr){ htonl(0xef000001) })

static struct program *member_on(const char *host)
{
	struct program *program = program_on(host, 0);

	cr_assert_eq(call_about(program, CONTROL_JOIN, GROUP), 0);
	return program;
}

static void start_sender(const char *text)
{
	start_pair(text, (struct test_options){ .service = SERVICE_UD });
	connect_to(requester, GROUP, MULTICAST_QPN);
}

static void send_to_group(void)
{
	send_requests(requester, 1, 8);
	run_for(MS(1));
}

Test(host_multicast, each_member_process_gets_one_copy_and_each_nic_one_frame)
{
	start_sender(STAR);

	struct program *members[] = { member_on("h2"), member_on("h2"), member_on("h3") };

	cr_assert_eq(call_about(members[0], CONTROL_JOIN, GROUP), 0);
	send_to_group();
	for (size_t i = 0; i < ARRAY_SIZE(members); i++)
		expect_exactly(inbox_of(members[i])->count, 1);
	expect_exactly(records_for(responder, RECORD_FRAME), 0);
	expect_exactly(host_counters("h2").rx_packets, 1);
}

Test(host_multicast, a_process_that_leaves_or_dies_is_no_member)
{
	start_sender(STAR);

	struct program *leaver = member_on("h2"), *mortal = member_on("h2");
	struct program *stayer = member_on("h3");

	cr_expect_eq(call_about(leaver, CONTROL_LEAVE, GROUP), 0);
	exit_program(mortal);
	send_to_group();
	expect_exactly(host_counters("h2").rx_packets, 0);
	expect_exactly(inbox_of(stayer)->count, 1);
	cr_expect_eq(call_about(stayer, CONTROL_LEAVE, GROUP), 0);
	cr_expect_eq(call_about(stayer, CONTROL_LEAVE, GROUP), EINVAL);
}

Test(host_multicast, a_frame_whose_member_left_meanwhile_is_counted)
{
	start_sender(STAR);

	struct program *member = member_on("h3");

	send_requests(requester, 1, 8);
	turn();
	cr_assert_eq(call_about(member, CONTROL_LEAVE, GROUP), 0);
	run_for(MS(1));
	expect_exactly(inbox_of(member)->count, 0);
	expect_exactly(host_counters("h3").unknown_qp, 1);
}
