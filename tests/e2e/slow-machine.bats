#!/usr/bin/env bats
# Promise 4: a stopped process costs no retry, and a dead one is told from it.

load helpers

setup() {
	common_setup
	drop_privileges
}

# The held transfer posts to a server that has been killed.
assert_retry_exceeded() {
	kill -KILL "$server"
	eventually is_gone "$server"
	rm -f client.held
	expect_exit 1 "$pid"
	assert_contains "$(<output)" "says 'transport retry counter exceeded'"
	assert_stats stats.json '.hosts.h2.req_transport_retries_exceeded == 1' \
		'.hosts.h2.local_ack_timeout_err >= 7'
}

# A transfer's retries would run out in 34 ms.
@test "a peer stopped for 3 s costs no retransmission on the direct path" {
	start_held_transfer 'mix --qps 4'
	stop_for 3 "$server"
	assert_path direct
}

@test "a peer stopped for 3 s costs no retransmission on the switched path" {
	start_held_transfer 'mix --qps 4' --delay 50us
	stop_for 3 "$server"
	assert_path switched
}

@test "a stopped simulator costs no retransmission" {
	start_held_transfer 'mix --qps 4' --delay 50us
	stop_for 0.3 "$pid"
}

@test "nor does stopping the client, server or simulator with frames under way" {
	local network process
	for network in '--delay=0' '--delay=200us'; do
		start_held_transfer 'mix --qps 4 --rounds 60' "$network"
		rm client.held
		for _ in {1..5}; do
			for process in "$pid" "$server" "$client"; do
				kill -STOP "$process" 2>/dev/null || continue
				sleep 0.05
				kill -CONT "$process" 2>/dev/null || continue
				sleep 0.005
			done
		done
		expect_exit 0 "$pid"
		assert_undisturbed
	done
}

# Several rounds, since the last one's duplicate may find the server gone.
@test "time in the simulated network does count" {
	expect_transfer 'mix --operation write --size 8 --depth 1 --rounds 6 --ack-timeout 12' --delay 20ms
	assert_stats stats.json '.totals.drops == 0' '.hosts.h2.local_ack_timeout_err > 0' \
		'.hosts.h1.duplicate_request > 0'
}

@test "a stopped process does not hold up its neighbour on the same host" {
	local flood neighbour network
	for network in '--delay=0' '--delay=10us'; do
		flood="transfer mix --operation write --size 1048576 --rounds 1 --port $(free_port)"
		neighbour="transfer mix --qps 4 --port $(free_port)"
		start rocefab run "$network" --socket-buffer 208KiB --stats stats.json -- sh -ec "
			$flood & server=\$!
			rocefab wait h1
			rocefab exec h2 -- $flood --hold held h1 & client=\$!
			until test -s held; do sleep 0.01; done
			kill -STOP \$server
			rm held
			sleep 0.3

			$neighbour &
			rocefab wait h1
			rocefab exec h2 -- $neighbour h1
			wait \$!

			kill -CONT \$server
			wait \$server
			wait \$client"
		expect_exit 0 "$pid"
		assert_undisturbed
		assert_stats stats.json '.totals.pause_frames == 0' '.totals.queue_pairs == 10'
	done
}

@test "a dead peer gives retry-exceeded on the direct path" {
	start_held_transfer mix
	assert_retry_exceeded
}

@test "a dead peer gives retry-exceeded on the switched path" {
	start_held_transfer mix --delay 50us
	assert_retry_exceeded
	assert_stats stats.json '.hosts.h1.unknown_qp > 0'
}

@test "a peer that dies while it is stopped gives retry-exceeded" {
	start_held_transfer mix
	kill -STOP "$server"
	eventually is_stopped "$server"
	rm client.held
	sleep 0.2
	assert_retry_exceeded
}

@test "a dead peer whose forked child lives on gives retry-exceeded" {
	start_held_transfer heir
	assert_retry_exceeded
}
