#!/usr/bin/env bats
# Two machines, as network namespaces on one Ethernet cable, with a rocefab in each.

load helpers

A=198.51.100.1 B=198.51.100.2

setup_file() {
	make_namespace
	for_the_file "${as_user[@]}" unshare --net sleep infinity
	export OTHER=$pid
	eventually is_asleep "$OTHER"
	"${as_user[@]}" ip link add eth0 type veth peer name eth0 netns "$OTHER"
	plug_in "$NAMESPACE" "$A"
	plug_in "$OTHER" "$B"
}

plug_in() {
	enter "$1"
	"${as_user[@]}" ip -batch - <<-END
		address add $2/24 dev eth0
		link set lo up
		link set eth0 up
	END
}

assert_wire_is_clean() {
	assert_stats "$1" '.wire | .sent > 0 and .received > 0' \
		'.wire | .send_errors + .not_allowed + .malformed + .bad_icrc == 0'
}

# check_perftest COMMAND: it succeeds, with the server on A and the client on B.
check_perftest() {
	enter "$NAMESPACE"
	start rocefab run --wire "$A" --allow "$B" --stats a.json -- \
		sh -c "$1 & rocefab wait h1 && touch listening && wait \$!" >server 2>&1
	eventually rm listening 2>/dev/null
	enter "$OTHER"
	expect 0 rocefab run --wire "$B" --allow "$A" --stats b.json -- sh -c "$1 $A"
	expect_exit 0 "$pid" || fail "$(<server)"
	assert_wire_is_clean a.json
	assert_wire_is_clean b.json
}

@test "the active MTU follows the interface's" {
	local sizes
	for sizes in 9000:4096 4200:4096 4100:2048 600:256 1500:1024; do
		expect 0 ip link set eth0 mtu "${sizes%:*}"
		expect 0 rocefab run --wire "$A" --allow "$B" -- ibv_devinfo
		assert_contains "$(grep active_mtu <<<"$output")" "${sizes#*:}"
	done
}

@test "perftest: bandwidth" {
	local operation
	for operation in send write read; do
		check_perftest "ib_${operation}_bw -F -u 18 -n 200"
		assert_stats a.json '.hosts.h1 | .rx_bytes + .tx_bytes > 200 * 65536'
	done
	check_perftest 'ib_atomic_bw -F -u 18 -n 200'
	assert_stats a.json '.hosts.h1.rx_atomic_requests == 200'
}

@test "perftest: latency, and through rdma_cm" {
	check_perftest 'ib_send_lat -F -u 18 -n 100'
	check_perftest 'ib_write_bw -F -u 18 -n 200 -R'
	assert_stats a.json '.hosts.h1.rx_write_requests == 200'
}

# mpirun's agent does what ssh would: it starts a command on B, here inside a rocefab of B's own.
@test "MPI: mpirun starts two ranks on each side" {
	cat >agent <<-END
		#!/bin/sh
		shift
		mkdir b
		exec env -i PATH='$PATH' HOME="\$HOME" TMPDIR='$scratch/b' \\
			nsenter --target $OTHER --net \\
			rocefab run -t b.yaml --wire $B --allow $A --stats b.json -- sh -c "\$*"
	END
	chmod +x agent
	echo '{hosts: [b, outside], links: [{endpoints: [b, outside]}]}' >b.yaml
	expect 0 rocefab run --wire "$A" --allow "$B" --stats a.json -- \
		mpirun.openmpi --allow-run-as-root --host "h1:2,$B:2" --mca plm_rsh_agent "$PWD/agent" \
		--leave-session-attached --mca mpi_yield_when_idle 1 \
		--mca pml ucx --mca pml_ucx_devices any --mca btl self -x UCX_TLS=rc_v,self collectives
	assert_equal "$(grep '^rank' <<<"$output" | sort)" \
		"$(printf 'rank %d of 4 on %s: 48 collectives are right\n' 0 h1 1 h1 2 b 3 b)"
	assert_wire_is_clean a.json
	assert_stats a.json '.hosts.h2.rx_bytes > 4 * 1048576'
}
