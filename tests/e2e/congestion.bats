#!/usr/bin/env bats
# Real programs in a congested fabric. A busy machine can only lengthen a time, and so every bound
# on one is from below.

load helpers

# Each client alone can fill h1's link, so it does not matter how far apart they start.
@test "three ib_write_bw clients into one host are paused, and lose nothing" {
	cat >net.yaml <<-EOF
		generate: {star: {hosts: 4, host_links: {rate: 1Gbps, delay: 5us}}}
		links: [{endpoints: [h1, s1], rate: 200Mbps}]
		switches: {s1: {buffer: 200KB, pfc: {priorities: [3]}}}
	EOF
	expect 0 rocefab run -t net.yaml --stats stats.json --pcap run.pcap -- sh -ec '
		for host in h2 h3 h4; do
			ib_write_bw -F -n 30 --tclass 104 -p $1 & pids="$pids $!"
			rocefab wait h1:$1
			rocefab exec $host -- ib_write_bw -F -n 30 --tclass 104 -p $1 h1 & pids="$pids $!"
			shift
		done
		for pid in $pids; do wait $pid; done' sh "$(free_port)" "$(free_port)" "$(free_port)"
	assert_undisturbed
	assert_stats stats.json '[.ports[] | select(.paused_s > 0).from] == ["h2", "h3", "h4"]'
	fields run.pcap macc macc.opcode macc.cbfc.enbv macc.cbfc.pause_time.c3 >pauses
	assert_equal "$(sort -u pauses)" $'0x0101\t0x0008\t0\n0x0101\t0x0008\t65535'
	assert_stats stats.json ".totals.pause_frames == $(wc -l <pauses)"
}

# latency_us COLUMN RESULTS
latency_us() {
	awk -v column="$1" '$1 == 2 && $2 == 30 { value = $column } END { printf "%d", value }' \
		<<<"$2"
}

# The queue for h1 stays above 2 x 45 KB, or 7.2 ms. ib_send_lat gives half of a round trip.
@test "a background incast raises the latency of ib_send_lat" {
	cat >net.yaml <<-EOF
		generate: {star: {hosts: 4, host_links: {rate: 100Mbps}}}
		switches: {s1: {pfc: {xoff: 50KB}}}
	EOF
	expect_pair 0 "ib_send_lat -F -n 30 -p $(free_port)" -t net.yaml
	local quickest
	quickest=$(latency_us 3 "$output")
	echo 'flows: [{pattern: incast, from: h3..h4, to: h1, size: 10GB}]' >>net.yaml
	expect_pair 0 "ib_send_lat -F -n 30 -p $(free_port)" -t net.yaml
	((quickest > 0 && quickest < 3600 && $(latency_us 5 "$output") >= 3600))
	assert_stats stats.json '.totals.drops == 0' 'all(.flows[]; .delivered_bytes > 0)'
}

# write_through_bottleneck RATE CONGESTION_CONTROL [OPTION...]: 6.5 MB into a link of 10 Gb/s.
write_through_bottleneck() {
	cat >net.yaml <<-EOF
		generate: {star: {hosts: 2, host_links: {rate: $1, delay: 1us}}}
		links: [{endpoints: [h1, s1], rate: 10Gbps}]
		defaults: {host: {congestion_control: $2}, switch: {ecn: true}}
	EOF
	expect_pair 0 "ib_write_bw -F -n 100 --report_gbits -p $(free_port)" -t net.yaml \
		--slowdown 150 "${@:3}"
	assert_undisturbed
}

QUEUE='[.ports[] | select(.from == "s1").max_queue_bytes] | max'

@test "--slowdown lets a real sender congest a fast link, whose own times stay as they are" {
	# So fast that the queue grows even if the sender seldom has a processor.
	write_through_bottleneck 400Gbps none --pcap run.pcap
	assert_stats stats.json "$QUEUE > 1.5e6" '.totals.ecn_marks > 0' '.totals.cnps == 0' \
		'.hosts.h1.np_ecn_marked_roce_packets == .totals.ecn_marks'
	awk '$1 == 65536 { found = 1; fast += $4 > 10 / 150 } END { exit fast || !found }' <<<"$output"

	# A full frame takes 83.6 ns at 400 Gb/s.
	fields run.pcap 'infiniband.bth.opcode == 7' frame.time_delta_displayed | sort -g >gaps
	awk '{ gap[NR] = $1 } END { exit !(gap[100] > 82.5e-9 && gap[100] < 84.5e-9) }' gaps
}

@test "DCQCN slows that sender, and keeps the queue short" {
	write_through_bottleneck 40Gbps dcqcn
	assert_stats stats.json "$QUEUE < 1e6" '.totals.cnps > 0' \
		'.hosts.h2.rp_cnp_handled == .hosts.h1.np_cnp_sent'
}

@test "lossy.yaml" {
	expect_pair 0 "ib_read_bw -F -n 300 -p $(free_port)" -t "$ROOT/topologies/lossy.yaml"
	assert_recovered
	assert_stats stats.json '.totals | .drops / .frames | . > 0.007 and . < 0.013' \
		'.totals | .retransmitted_packets / .frames > 0.45'
}
