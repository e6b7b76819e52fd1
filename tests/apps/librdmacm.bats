#!/usr/bin/env bats
# The slower of librdmacm's programs, and socket programs under its librspreload.

load ../e2e/programs

@test "rdma_server and rdma_client, so many times that some meet loss" {
	with_and_without_loss_sparing_acks check_repeated_pair
}

check_repeated_pair() {
	cat >script <<-'END'
		for port in $(seq 7001 7250); do
			rdma_server -p "$port" &
			rocefab wait "h1:$port"
			rocefab exec h2 -- rdma_client -s h1 -p "$port"
			wait $!
		done
	END
	expect 0 rocefab run -t cable.yaml "${network[@]}" -- sh -e script
	assert_stats stats.json '.totals.queue_pairs == 500' 'all(.queue_pairs[]; .rx_packets > 0)'
}

check_mckey() {
	cat >script <<-'END'
		for host in h2 h3; do
			rocefab exec $host -- stdbuf -oL mckey -m 239.1.1.1 -b $host -C 20 >$host.log &
			receivers="$receivers $!"
			until grep -qs 'joined dgid' $host.log; do sleep 0.02; done
		done
		mckey -m 239.1.1.1 -b h1 -C 20 -s
		for receiver in $receivers; do wait "$receiver"; done
	END
	expect 0 rocefab run -t star.yaml "${network[@]}" -- sh -e script
	assert_stats stats.json '.totals.frames == 20' '[.hosts.h2, .hosts.h3, .hosts.h4 | .rx_packets] == [20, 20, 0]'
}

@test "mckey reaches the members of its group alone" {
	without_loss check_mckey
}

# Prints the assignment that makes a command's TCP sockets rsockets.
rsockets() {
	echo "LD_PRELOAD=\$LD_PRELOAD:$(echo /usr/lib/*/rsocket/librspreload.so)"
}

@test "iperf 2 under librspreload" {
	with_and_without_loss_sparing_acks check_pair "$(rsockets) iperf -s -B h1 -P 1" \
		"$(rsockets) iperf -c h1 -n 16M" "$(received h1 '16 << 20')"
}

check_netcat() {
	check_pair "$(rsockets) nc.traditional -l -s h1 -p 5000 >copy" \
		"$(rsockets) nc.traditional -q 0 h1 5000 <original" "$(received h1 '8 << 20')"
	cmp original copy
	rm copy
}

@test "netcat under librspreload, whose socket must have a number below 16" {
	head -c 8M /dev/urandom >original
	with_and_without_loss_sparing_acks check_netcat
}
