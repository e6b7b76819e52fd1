#!/usr/bin/env bats
# The commands of the guides work as typed. tests/apps/docs.bats has the slower ones, with the console
# blocks of getting-started.md, and guide.bats has those of testing.md.

load docs

# Prints PAGE|FIRST LINE for each block of commands, whether or not its fence names a shell.
blocks_of_commands() {
	(cd "$ROOT/docs" && awk '
		/^ *```/ { inside = !inside; first = inside; fence = $1; next }
		first && FILENAME fence !~ /^(testing|getting-started).md```console/ &&
			(fence ~ /sh|console/ || fence == "```" && /^(\$|rocefab|make) /) {
			print FILENAME "|" $0
		}
		{ first = 0 }' [[:alnum:]]*.md)
}

@test "every block of commands is run by a test, or cannot be" {
	local page start
	{
		sed -En "s/^\s*(expect_)?block ([^ ]+\.md) '([^']+)'.*/\2|\3/p" "$ROOT"/tests/{e2e,apps}/docs.bats
		grep '^[^#]' "$ROOT/tests/guide/not-run.txt"
	} >claims
	blocks_of_commands >unclaimed
	[[ -s unclaimed ]]
	while IFS='|' read -r page start; do
		block "$page" "$start" >lines
		grep -vxF "$page|$(head -n 1 lines)" unclaimed >rest || true
		mv rest unclaimed
	done <claims
	assert_equal "$(<unclaimed)" ''
}

@test "CONTRIBUTING.md: the example of a test passes" {
	echo "load '$ROOT/tests/e2e/helpers'" >example.bats
	block CONTRIBUTING.md '@test' >>example.bats
	# shellcheck disable=SC2034 # for expect: the checkout may be closed to nobody
	as_user=()
	expect 0 "$BATS_ROOT/bin/bats" --tap example.bats
	assert_contains "$output" 'ok 1'
}

@test "captures.md: a lost frame has a comment" {
	add_statistics
	expect_block captures.md 'rocefab pair'
	assert_stats stats.json '.drops.loss > 0'
	assert_contains "$output" ': loss'
}

# TSan does not see openat, so it takes a reused descriptor number for a race. Its report stops the
# leader for longer than the followers wait.
# bats test_tags=no-tsan
@test "cluster.md: TCP and RDMA both see the leader cut off" {
	cp "$ROOT"/tests/guide/{replica.c,link.h,cut-leader.sh} .
	expect_block cluster.md 'cc -pthread' env LC_ALL=C
	assert_equal "$output" "$(sed -n '/^== all is well/,/^```/{/^```/!p}' "$ROOT/docs/cluster.md")"
	assert_stats stats.json 'every(.hosts[]; .socket_tx_bytes > 0 and .rx_bytes > 0)' \
		'.drops.link_down > 0' '.hosts.h1.req_transport_retries_exceeded == 2'
}

# bats test_tags=no-asan,no-tsan
@test "virtual-time.md: 400 Gb/s" {
	[[ $(uname -m) == x86_64 ]] || skip 'virtual time is for x86-64'
	expect_block virtual-time.md 'rocefab pair'
	assert_contains "$output" ' 391.'
}

@test "trace.md: the first example" {
	add_statistics
	expect_block trace.md 'rocefab pair'
	assert_stats stats.json '.drops.loss > 0'
	assert_contains "$output" ' h2 17 state RESET -> INIT'
}

@test "command-line.md: the first examples" {
	printf 'test:\n\tibv_devices >devices\n' >Makefile
	expect_block command-line.md 'rocefab run -- ibv_devinfo' env -u MAKEFLAGS
	assert_contains "$output" 'PORT_ACTIVE'
	assert_contains "$(<devices)" rocefab0
	# The loss drew sequence NAKs.
	[[ $(fields out.pcap 'infiniband.aeth.syndrome == 0x60' frame.number) ]]
}

@test "command-line.md: live commands" {
	expect_block command-line.md 'rocefab link' rocefab run --hosts 3 --stats stats.json --
	assert_stats stats.json '[.links[] | select(.up | not).endpoints | sort] | index([["h1", "s1"]]) != null'
}

@test "command-line.md: expectations" {
	printf '1\n0 1 3 100 100000 0\n' >flows.txt
	expect_block command-line.md 'rocefab sim'
}

@test "rdma-cm.md: rping" {
	add_statistics
	expect_block rdma-cm.md 'rocefab pair'
	assert_stats stats.json '.hosts.h2.rx_write_requests == 3'
	assert_contains "$(fields out.pcap infiniband.cm.req frame.number)" 1
}

@test "report.md: a report" {
	install -D -m 644 -t tests/browser "$ROOT/tests/browser/incast.yaml"
	expect_block report.md 'rocefab sim'
	assert_contains "$(<incast.html)" '<svg'
}

@test "importing.md: a config.txt, and a file of sizes" {
	install -D -m 644 -t tests/imports "$ROOT"/tests/imports/*
	expect_block importing.md 'rocefab sim -t tests/imports/config.txt'
	assert_contains "$output" '2 of 3 flows finished'
	expect_block importing.md 'rocefab sim -t tests/imports/topology.txt'
	assert_contains "$output" '100 KB to 300 KB'
}

@test "command-line.md: a sweep of simulations" {
	expect_block command-line.md 'rocefab sweep -t topologies/incast'
	assert_contains "$output" '0 of 6 runs failed'
	expect_block command-line.md 'rocefab sweep -t topologies/dcqcn'
	assert_contains "$(<both.html)" '<title>s-hpcc.json'
}
