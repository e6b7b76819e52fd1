#!/usr/bin/env bats
# What a newcomer runs first.

load helpers

@test "the demo reports its loss, and names a capture of every frame" {
	ln -s "$BUILD/rocefab" .
	expect 0 "$ROOT/tests/demo.sh" .
	mv demo.json stats.json
	assert_recovered
	assert_contains "$output" "Dropped:          $(jq .totals.drops stats.json)"
	assert_contains "$output" "Frames sent:      $(fields demo.pcap infiniband frame.number | wc -l)"
	assert_contains "$output" 'Capture:          ./demo.pcap'
}
