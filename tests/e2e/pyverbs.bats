#!/usr/bin/env bats
# rdma-core's own test suite, from the python3-pyverbs package, unmodified.

load helpers

SUITE=usr/share/doc/rdma-core/tests

# The suite is packaged as documentation, which slim container images do not install.
unpack_suite() {
	local root=/
	if [[ ! -e /$SUITE/__init__.py ]]; then
		root=package
		apt-get -qq download python3-pyverbs
		dpkg-deb --extract python3-pyverbs_*.deb "$root"
	fi
	cp -r "$root/$SUITE" tests
	gunzip --recursive tests
}

# The suite forks, and TSan cannot start a thread in the child of a process that has threads.
# bats test_tags=no-tsan
@test "rdma-core's suite has no failure, and every pinned test passes" {
	unpack_suite
	cp "$BATS_TEST_DIRNAME/pyverbs-runner.py" .
	drop_privileges
	TIME_LIMIT=$((TIME_LIMIT * 5 / 3)) expect 0 rocefab run --stats stats.json -- \
		/usr/bin/python3 pyverbs-runner.py tests

	assert_equal "$(grep '^fail ' <<<"$output")" ''
	# Another release of the suite may lack a pinned test, but not many.
	pinned=$(grep -wFf "$BATS_TEST_DIRNAME/pyverbs-passes.txt" <<<"$output")
	assert_equal "$(grep -v '^pass ' <<<"$pinned")" ''
	(($(wc -l <<<"$pinned") >= 130))
	assert_stats stats.json '[.queue_pairs[] | select(.rx_packets > 0).type] | unique ==
		["rc", "ud", "xrc"]'
}
