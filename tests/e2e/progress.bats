#!/usr/bin/env bats
# Promise 6: one-sided operations need no verbs call from their target.

load helpers

setup() {
	common_setup
	drop_privileges
}

@test "writes, reads and atomics complete while their target sleeps" {
	local operation
	for operation in write read fetch-add compare-swap; do
		expect_transfer "mix --operation $operation --rounds 3"
		assert_undisturbed
	done
}

@test "a sleeping target recovers from loss" {
	expect_transfer 'mix --operation read' --loss 2%
	assert_recovered
}

@test "a target that polled a moment ago and now sleeps is still served" {
	expect_transfer 'mix --depth 1 --rounds 300'
	assert_undisturbed
}

@test "the last byte of a write becomes visible last" {
	expect_transfer 'last-byte --rounds 1000'
	assert_stats stats.json '.hosts.h1.rx_write_requests == 1000'
	expect_transfer 'last-byte --rounds 200' --loss 2%
	assert_recovered
}
