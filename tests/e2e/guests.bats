#!/usr/bin/env bats
# Guests, for which outsider.py stands in. tests/interop has real ones, in QEMU.

load helpers

setup() {
	common_setup
	drop_privileges
	cp "$ROOT/tests/e2e/outsider.py" .
	cat >guests.yaml <<-END
		cm: {response_timeout: 10, packet_lifetime: 8, retries: 1}
		defaults: {switch: {buffer: 256KB, pfc: true}}
		generate: {star: {hosts: 2}}
		hosts:
		  h1: {address: 192.0.2.1}
		  g1: {address: 192.0.2.11, guest: true}
		  g2: {address: 192.0.2.12, guest: true}
		links: [{endpoints: [g1, s1]}, {endpoints: [g2, s1]}]
	END
}

mock_guest() {
	expect 0 rocefab run -t guests.yaml --stats stats.json -- python3 outsider.py "$1"
}

@test "a guest's ARP is answered for hosts and carried to guests, and its padding is ignored" {
	mock_guest arp
}

@test "a guest that is paused is held back, and loses nothing" {
	mock_guest pause
	assert_stats stats.json '.totals.drops == 0'
}

@test "garbage from a guest is counted or named, and it can connect again" {
	mock_guest garbage
	assert_equal "$(grep -c 'guest g1 sent a frame of 9000 bytes; set its MTU' <<<"$errors")" 1
	assert_contains "$errors" "guest g1 sent something other than QEMU's stream of frames"
}

@test "a guest that dies is named, and unreachable" {
	mock_guest death
	assert_contains "$errors" 'guest g1 has gone'
	assert_contains "$output" UNREACHABLE
}
