#!/usr/bin/env bats
# A libibverbs whose private ABI is unknown is used only if it passes the self-test.

load helpers

PASSED='has the unknown private ABI 99, and has passed the self-test'

# make_next [CHANGE]: `"${next[@]}" COMMAND` then loads the machine's libibverbs as ABI 99.
make_next() {
	"$ROOT/tests/next_libibverbs/make.sh" "$(gcc -print-file-name=libibverbs.so.1)" lib "$@"
	next=(env LD_LIBRARY_PATH="$scratch/lib")
	export HOME=$scratch
	unset XDG_CACHE_HOME
}

@test "a library with new slots passes once, for every process and later run, and carries traffic" {
	make_next new_slots
	drop_privileges
	expect_pair 0 "${next[*]} ibv_rc_pingpong -g 1 -n 10 -e"
	assert_equal "$errors" "rocefab: $scratch/lib/libibverbs.so.1 $PASSED"
	assert_stats stats.json '[.queue_pairs[] | select(.rx_packets >= 10)] | length == 2'
	expect 0 rocefab run -- "${next[@]}" load_verbs
	assert_equal "$output$errors" rocefab0

	make_next new_argument
	expect 1 rocefab run -- "${next[@]}" load_verbs
}

@test "a library that calls the provider otherwise is refused, with the verb and the override" {
	local change
	for change in 'new_argument:ibv_resize_cq has the wrong effect' \
		'swapped_arguments:ibv_query_srq ' 'lost_slots:cannot find where this libibverbs keeps' \
		'silent_cq_event:ibv_get_cq_event fails' 'silent_async_event:ibv_get_async_event fails'; do
		make_next "${change%%:*}"
		expect 1 rocefab run -- "${next[@]}" load_verbs
		assert_contains "$errors" "IBVERBS_PRIVATE_99 and does not pass the self-test: ${change#*:}"
		assert_contains "$errors" ROCEFAB_PRIVATE_ABI=99
		assert_contains "$errors" 'load_verbs: there is no device'
	done
	[[ ! -e .cache ]]
	expect 1 "${next[@]}" rocefab doctor
	assert_contains "$output" 'FAIL  device'
}

@test "the override accepts the version that it names without a test, and no other" {
	make_next new_argument
	expect 0 rocefab run -- "${next[@]}" ROCEFAB_PRIVATE_ABI=99 load_verbs
	assert_equal "$output$errors" rocefab0
	expect 1 rocefab run -- "${next[@]}" ROCEFAB_PRIVATE_ABI=98 load_verbs
}

@test "a pass is forgotten when any part of rocefab changes" {
	local file
	make_next
	cp "$BUILD"/rocefab{,-self-test} "$BUILD"/librocefab-*.so .
	expect 0 ./rocefab run -- "${next[@]}" load_verbs
	for file in rocefab rocefab-self-test librocefab-{provider,shim}.so; do
		touch "$file"
		expect 0 ./rocefab run -- "${next[@]}" load_verbs
		assert_contains "$errors" "$PASSED"
	done
}

@test "a known release needs no self-test, and an unknown one says that it is missing" {
	make_next
	cp "$BUILD/rocefab" "$BUILD"/librocefab-*.so .
	expect 0 ./rocefab run -- load_verbs
	expect 1 ./rocefab run -- "${next[@]}" load_verbs
	assert_contains "$errors" "$scratch/rocefab-self-test: No such file or directory"
}

# bats test_tags=no-asan,no-tsan
@test "a run in virtual time is the same whether or not it has the self-test" {
	((${#NO_WAITING[@]})) || skip 'virtual time needs x86-64'
	make_next
	expect_pair 0 "${next[*]} ibv_rc_pingpong -g 1 -n 10" --time virtual
	assert_contains "$errors" "$PASSED"
	mv stats.json first.json
	expect_pair 0 "${next[*]} ibv_rc_pingpong -g 1 -n 10" --time virtual
	assert_equal "$errors" ''
	assert_stats stats.json .time.exact ".digest == $(jq .digest first.json)"
}

@test "a process that gave up root gets a verdict only from an earlier test" {
	((EUID == 0)) || skip 'needs root'
	make_next
	drop_privileges
	local other=("${as_user[@]}" "${next[@]}" load_verbs)
	as_user=()
	expect 1 rocefab run -- "${other[@]}"
	assert_contains "$errors" "run 'rocefab doctor' once first"
	expect 0 "${next[@]}" rocefab doctor
	expect 0 rocefab run -- "${other[@]}"
}

@test "the self-test calls every verb that the provider has" {
	local verb verbs
	local -A calls=([async_event]=get_async_event [cq_event]=get_cq_event [free_context]=close_device
		[query_rt_values]=query_rt_values_ex)
	mapfile -t verbs < <(sed -n 's/.* = verb_\(.*\),/\1/p' "$ROOT/provider/verbs/ops.c")
	((${#verbs[@]} >= 50))
	for verb in "${verbs[@]}"; do
		grep -Fqr "ibv_${calls[$verb]-$verb}(" "$ROOT/provider/self_test" ||
			fail "provider/self_test does not call $verb"
	done
}
