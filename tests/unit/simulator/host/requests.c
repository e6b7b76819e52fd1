#include "tests/unit/simulator/host/fixture.h"

TestSuite(host_requests, .fini = stop_cluster, .timeout = 60);

Test(host_requests, the_welcome_describes_the_device_that_the_hello_names)
{
	start_cluster(RAILS, (struct test_options){ .slowdown = 5 });

	const struct program *first = program_on("h2", 0), *second = program_on("h2", 1);
	const struct topology_node *model = &topology->nodes[node(topology, "h2")->next_nic];

	cr_expect_eq(second->welcome.welcome.nic.guid, model->guid);
	cr_expect_eq(second->welcome.welcome.nic.ipv4.s6_addr32[3], model->ipv4.s_addr);
	cr_expect_eq(first->welcome.welcome.nic.guid, node(topology, "h2")->guid);
	cr_expect_eq(first->welcome.welcome.timing.slowdown, 5);
	cr_expect_neq(first->welcome.welcome.process, FABRIC_PROCESS);
	cr_expect_neq(first->welcome.welcome.process, second->welcome.welcome.process);
}

Test(host_requests, a_bad_hello_is_refused_and_may_be_followed_by_a_good_one)
{
	struct control_packet packet = control_packet(CONTROL_HELLO);

	start_cluster(STAR, (struct test_options){ 0 });

	struct program *program = accept_program();

	cr_expect_eq(say_hello(program, "h9", 0), ENODEV);
	cr_expect_eq(say_hello(program, "s1", 0), ENODEV);
	cr_expect_eq(say_hello(program, "h1", 1), ENODEV);
	control_name_device(&packet, "h1", 0);
	packet.message.hello.version++;
	cr_expect_eq(call(program, &packet), EPROTO);
	packet = control_packet(CONTROL_HELLO);
	control_name_device(&packet, "h1", 0);
	memset(packet.message.hello.host, 'h', HOST_NAME_BYTES);
	cr_expect_eq(call(program, &packet), EPROTO);
	cr_expect_eq(say_hello(program, "h1", 0), 0);
}

Test(host_requests, only_its_owner_may_connect_or_destroy_a_queue_pair)
{
	start_pair(STAR, (struct test_options){ 0 });

	struct fake_qp borrowed = *requester;

	borrowed.program = program_on("h1", 0);
	cr_expect_eq(connect_to(&borrowed, gid_of(responder), responder->qpn), EINVAL);
	cr_expect_eq(destroy_qp(&borrowed), EINVAL);
	cr_expect_eq(destroy_qp(requester), 0);
	cr_expect_eq(destroy_qp(requester), EINVAL);
}

Test(host_requests, a_connection_gets_its_peers_mac_and_a_timer_seed_of_its_own)
{
	start_pair(STAR, (struct test_options){ 0 });
	cr_expect_arr_eq(requester->route.route.mac, node(topology, "h2")->mac, MAC_BYTES);
	cr_expect_eq(requester->route.route.process, FABRIC_PROCESS);
	cr_expect_eq(requester->route.route.max_unacked, 0);
	cr_expect_neq(requester->route.route.timer_seed, responder->route.route.timer_seed);
}

Test(host_requests, a_peer_that_does_not_exist_times_out)
{
	start_pair(STAR, (struct test_options){ .direct = true });
	cr_expect_eq(connect_to(requester, ip_from_ipv4((struct in_addr){ htonl(0xc0000201) }), 5),
		     ETIMEDOUT);
}

Test(host_requests, a_connection_to_a_guest_gets_a_window_of_packets)
{
	start_pair(STAR, (struct test_options){ 0 });
	topology->nodes[2].settings.guest = true;
	cr_assert_eq(connect_to(requester, cluster.nics[2].identity.ipv4, 5), 0);
	cr_expect_eq(requester->route.route.max_unacked, 128);
}

Test(host_requests, the_status_of_a_port_needs_no_hello)
{
	struct control_packet packet = control_packet(CONTROL_PORT_STATUS);

	start_pair(STAR, (struct test_options){ 0 });
	send_requests(requester, 3, 8);
	run_for(STEP_PS);
	change(CHANGE_LINK_DOWN, "h1", "s1");
	control_name_device(&packet, "h1", 0);
	cr_assert_eq(call(accept_program(), &packet), 0);
	cr_expect(packet.message.port.down && packet.message.port.times_down == 1);
	expect_exactly(packet.message.port.counters.tx_packets, 3);
	control_name_device(&packet, "h9", 0);
	cr_expect_eq(call(accept_program(), &packet), ENODEV);
}
