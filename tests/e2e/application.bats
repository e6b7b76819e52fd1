#!/usr/bin/env bats
# Promise 7: the device does no harm to the process that uses it.

load helpers

setup() {
	common_setup
	drop_privileges
}

@test "it installs no handler, changes no mask and takes no signal" {
	expect_transfer 'signals --rounds 2'
	assert_undisturbed
}

@test "its descriptors outlive neither an exec nor the device" {
	expect_transfer 'descriptors --rounds 2'
	assert_path direct
}

# TSan cannot start a thread in the child of a process that has threads.
# bats test_tags=no-tsan
@test "a forked child cannot use or spoil its parent's objects, and can make its own" {
	local network
	for network in '--delay=0' '--delay=10us'; do
		expect_transfer 'fork --rounds 2' "$network"
		assert_equal "$(grep -c 'are right' <<<"$output")" 4
		assert_undisturbed
	done
}

# A sanitizer changes what the provider imports.
# bats test_tags=no-asan,no-tsan
@test "the provider cannot exit, abort or install a handler" {
	nm --dynamic --undefined-only --format=just-symbols "$BUILD/librocefab-provider.so" >imports
	grep -q '^pthread_create@' imports
	assert_equal "$(grep -E '^(_?exit|abort|v?errx?|__assert_fail|signal|sigaction)@' imports)" ''
}

# The context switches and processor time of rocefab and the server.
activity() {
	grep -h ctxt_switches /proc/{"$pid","$server"}/task/*/status
	cut -d ' ' -f 14,15 /proc/{"$pid","$server"}/stat
}

is_idle() {
	local before
	before=$(activity)
	sleep 0.3
	[[ $(activity) == "$before" ]]
}

# TSan has a thread of its own, which wakes ten times a second.
# bats test_tags=no-tsan
@test "while a program sleeps, neither it nor rocefab is woken" {
	start_held_transfer 'mix --operation write' --delay 10us
	eventually is_idle
	# The dead are idle too.
	rm client.held
	expect_exit 0 "$pid"
}
