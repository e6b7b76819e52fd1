#!/usr/bin/env bats
# rocefab pair: when the client starts, when the server ends, and whose status counts.

load helpers

setup() {
	common_setup
	drop_privileges
}

@test "the server runs on the first host and the client on the last, with both outputs" {
	expect 0 rocefab pair --quiet --hosts 3 "echo \$ROCEFAB_HOST; listener 7000" \
		"echo \$ROCEFAB_HOST >&2; listener 7000 h1"
	assert_equal "$output" $'h1\nfrom 127.47.0.3'
	assert_equal "$errors" h3
}

@test "the client waits for a slow server, and is its first connection" {
	expect 0 rocefab pair 'sleep 0.3; listener 7000' 'listener 7000 h1'
	assert_equal "$output" 'from 127.47.0.2'
}

# The server's own rejection has reason 28. A request that came before its listener would get 8.
@test "the client waits for a slow server's rdma_cm listener" {
	expect 0 rocefab pair 'sleep 0.3; cm_peer reject' 'cm_peer dial h1'
	assert_equal "$output" 'REJECTED 28'
}

@test "a listener on another host, or in another run, does not start the client" {
	start rocefab run -- sh -c 'listener 7000 & rocefab wait h1 && touch listening; wait'
	eventually test -e listening
	# rocefab looks for a listener once more after the server has exited.
	expect 125 rocefab pair 'rocefab exec h2 -- listener 7000 & rocefab wait h2' 'touch started'
	assert_contains "$errors" 'SERVER exited with status 0 without listening'
	[[ ! -e started ]]
}

@test "a server that exits without listening fails the pair" {
	expect 125 rocefab pair true 'touch started'
	assert_equal "$errors" 'rocefab: SERVER exited with status 0 without listening on h1'
	expect 127 rocefab pair no-such-command 'touch started'
	[[ ! -e started ]]
}

@test "the status is the client's if that is not 0, else the server's" {
	expect 4 rocefab pair 'listener 7000; exit 3' 'listener 7000 h1; exit 4'
	expect 3 rocefab pair \
		"listener 7000; while test -e /proc/\$(cat client.pid); do sleep 0.01; done; exit 3" \
		"echo \$\$ >client.pid; listener 7000 h1"
	expect 138 rocefab pair "listener 7000; kill -USR1 \$\$" 'listener 7000 h1'
}

@test "a server that stays is ended, and does not count" {
	expect 0 rocefab pair "trap 'echo ended; exit 9' TERM; listener 7000 & wait" true
	assert_equal "$output" ended
	assert_contains "$errors" 'SERVER was still running'
	assert_nothing_left
}

@test "each side leads a process group, and only the client reads standard input" {
	local leads='test $(ps -o pgid= $$) = $$'
	expect 0 rocefab pair "$leads && sed s/^/server:/ && listener 7000 >/dev/null" \
		"$leads && sed s/^/client:/ && listener 7000 h1" <<<input
	assert_equal "$output" client:input
}

@test "a signal reaches both sides" {
	start rocefab pair "trap 'touch server' TERM; listener 7000 & wait" \
		"trap 'touch client' TERM; sleep 100 & touch ready; wait"
	eventually test -e ready
	kill "$pid"
	expect_exit 143 "$pid"
	[[ -e server && -e client ]]
	assert_nothing_left
}
