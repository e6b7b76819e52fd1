#!/usr/bin/env bats
# --strict. The scenes are in tests/programs/mishap/strict.c.

load helpers

# write_fault MATCH ACTION
write_fault() {
	echo "{hosts: [h1, h2], links: [{endpoints: [h1, h2]}], faults: [{match: {$1}, do: $2}]}" >net.yaml
}

# finds ERRORS WARNINGS SCENE TEXT [OPTION...]: the scene succeeds, so only an error fails the run.
finds() {
	expect $(($1 > 0)) rocefab run --strict --stats stats.json "${@:5}" -- mishap "$3"
	assert_stats stats.json ".totals | [.strict_errors, .strict_warnings] == [$1, $2]"
	assert_contains "$errors" "$4"
}

@test "a send buffer that changes before the peer has it is an error" {
	expect 0 rocefab run -- mishap changed-at-once
	assert_equal "$errors" ''
	expect 1 rocefab run --strict --quiet -- mishap changed-at-once
	assert_contains "$errors" 'h1 qp 17: strict error: the buffer of a write of 64 bytes (wr_id 7) at 0x'
	expect 1 rocefab run --strict --quiet -- mishap changed-at-same-offset
	assert_contains "$errors" 'strict error: the buffer of a write of 1 byte'
	finds 1 1 changed-before-repeat 'was changed before its completion, and then had to be sent again'
}

@test "a change that cannot matter is a warning, or nothing" {
	write_fault 'opcode: ack, nth: 1' drop
	finds 0 1 changed-after-arrival 'strict warning: the buffer of a send' -t net.yaml
	assert_stats stats.json '.drops.fault == 1' '.totals.retransmitted_packets == 0'
	finds 0 0 changed-after-reply '' -t net.yaml
	assert_stats stats.json '.totals.retransmitted_packets > 0'
	finds 0 1 published-counter 'a later write replaced it'
	finds 0 1 published-by-other-key 'a later write replaced it'
	finds 0 0 legal-changes ''
	finds 0 0 teardown ''
}

# The responder must answer each read before the next comes, which only virtual time ensures.
# bats test_tags=no-asan,no-tsan
@test "more reads at once than the peer allows is a warning, even if they all succeed" {
	[[ $HOSTTYPE == x86_64 ]] || skip 'virtual time needs x86-64'
	local slow=(--time virtual --rate 100Mbps --delay 1ms)
	finds 0 1 reads-beyond-limit "3 reads and atomics were outstanding at once, but its peer's max_dest_rd_atomic is 2" \
		"${slow[@]}"
	assert_stats stats.json '.hosts.h1.rx_read_requests == 3'
	finds 0 0 reads-within-limit '' "${slow[@]}"
	assert_stats stats.json '.hosts.h1.rx_read_requests == 3'
}

@test "a region that is deregistered while in use is reported" {
	finds 1 0 deregistered-under-request 'deregistered before the completion of a send of 64 bytes'
	write_fault 'opcode: rdma_write_last' drop
	finds 1 0 deregistered-under-peer "deregistered in the middle of the peer's write" -t net.yaml
	finds 0 1 deregistered-under-idle-receive 'deregistered under a posted receive (wr_id 5)'
	finds 1 1 deregistered-under-receive 'h1 qp 18: strict error: a receive of 64 bytes (wr_id 5): lkey'
}

@test "traffic that meets pages which the program has given up is explained once, and is an error" {
	expect 0 rocefab run --stats stats.json -- mishap unmapped-target
	assert_undisturbed
	assert_equal "$(grep -c 'h1 qp 18: the device wrote to 0x.* unmapped while still registered' <<<"$errors")" 1
	finds 1 0 unmapped-target 'h1 qp 18: strict error: the device wrote to 0x'
	finds 1 0 unmapped-source 'h1 qp 17: strict error: the device read 0x'
	finds 0 1 remapped-target 'moved with mremap while still registered'
	finds 0 0 unmapped-unused ''
	assert_equal "$errors" ''
}

# A sanitizer maps pages of its own into the hole that this leaves.
# bats test_tags=no-asan,no-tsan
@test "traffic that meets unmapped pages which rocefab could not keep is an error" {
	finds 1 0 unmapped-unseen 'h1 qp 18: strict error: a write of 64 bytes: rkey'
	assert_contains "$errors" 'a NIC would have used the old pages'
}

@test "a small CQ and leaks are warnings" {
	finds 0 1 small-cq 'its CQ holds 15 completions, but the queues that feed it can make 32'
	finds 0 1 leak 'h1: strict warning: leaked at exit: 1 protection domain, 2 regions, 2 CQs, 2 queue'
	finds 0 1 leak '' --quiet
	assert_equal "$errors" ''
}

@test "an object that leaks after a refused destroy is named, and so is a late receive" {
	finds 0 2 refused-destroy 'a destroy was refused with EBUSY, and its CQ has leaked'
	finds 0 0 retried-destroy ''
	finds 0 1 late-receive 'h1 qp 18: strict warning: a receive came too late'
}

@test "a write passes an earlier one only under --strict, in a region with relaxed ordering" {
	finds 0 0 relaxed-ordering ''
	assert_equal "$output" early
	expect 0 rocefab run -- mishap relaxed-ordering
	assert_equal "$output" 'in order'
}

# As above: the program unmaps a region.
# bats test_tags=no-asan,no-tsan
@test "the command's own failure comes first, and down judges a lasting fabric" {
	expect 7 rocefab run --strict -- sh -c 'mishap unmapped-source; exit 7'
	expect 0 rocefab up --strict
	(eval "$(rocefab env)" && mishap unmapped-source) || true
	expect 1 rocefab down
	assert_contains "$errors" '--strict found 1 error'
}

@test "perftest and rping pass" {
	expect_pair 0 'ib_write_lat -s 8192 -F -n 20' --strict
	expect_pair 0 'ib_send_bw -b -s 8192 -F -n 200' --strict
	expect 0 rocefab pair --strict 'rping -s -a h1 -C 50 -V' 'rping -c -a h1 -C 50 -V'
}
