#!/usr/bin/env bats
# --slowdown stretches timers by the wall clock. A lower bound holds on any machine.

load helpers

@test "the ACK and RNR timers stretch on both paths, and the statistics keep the fabric's time" {
	local network ack_us rnr_us start_us
	for network in --delay={0,1us}; do
		start_us=${EPOCHREALTIME/[.,]/}
		expect 0 rocefab run --slowdown 40 "$network" --stats stats.json -- stopwatch
		{ read -r ack_us && read -r rnr_us; } <<<"$output"
		((ack_us >= 40 * 4 * 1048))
		((rnr_us >= 40 * 3 * 1280))
		assert_stats stats.json '.totals.frames == 12' '.totals.retransmitted_packets == 6' \
			'.hosts.h1.local_ack_timeout_err == 4' '.hosts.h1.rnr_nak_retry_err == 4' \
			'.time.duration_s > 0' \
			".time.duration_s * 1e6 <= $((${EPOCHREALTIME/[.,]/} - start_us)) / 40"
	done
}

@test "the connection manager's timers stretch" {
	cat >net.yaml <<-END
		cm: {packet_lifetime: 6, response_timeout: 8, retries: 2}
		hosts: [h1, h2]
		links: [{endpoints: [h1, h2], loss: 100%}]
	END
	local start_us=${EPOCHREALTIME/[.,]/}
	expect 0 rocefab run -t net.yaml --slowdown 100 --stats stats.json -- cm_peer dial h2
	assert_equal "$output" 'UNREACHABLE -110'
	# Three tries of 4.096 us x (2^8 + 2 x 2^6).
	((${EPOCHREALTIME/[.,]/} - start_us >= 100 * 3 * 1572))
	assert_stats stats.json '.hosts.h1.cm_messages_sent == 3' '.hosts.h1.cm_messages_repeated == 2' \
		'.drops.loss == 3'
}

@test "the wait for a late listener is the machine's, and does not stretch" {
	expect 0 rocefab run --slowdown 1000 --pcap out.pcap -- cm_peer dial h1
	assert_equal "$output" 'REJECTED 8'
	assert_equal "$(fields out.pcap 'frame.number == 2' frame.time_delta | cut -c-7)" 0.00025
}
