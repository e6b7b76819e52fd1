#!/usr/bin/env bats
# sweep, shrink and explore find real bugs: those of tests/bugs, and those of the guide's programs.

load helpers

setup() {
	common_setup
	cp "$ROOT/tests/guide/both-sides.sh" .
}

# is_reduced NAME FAULTS SYMPTOM [OPTION...]
# A sweep with those options finds the bug of tests/bugs/NAME.c, shrink leaves that many faults, and
# the file reproduces the symptom every time.
is_reduced() {
	local command=(./both-sides.sh "bug-$1") options=("${@:4}") seed
	expect 1 rocefab sweep --time virtual --seeds 1..8 --reruns 0 "${options[@]}" -- "${command[@]}"
	[[ $output != *'8 of 8 seeds failed'* ]] || fail 'no seed passes'
	seed=$(sed -n "s/^seed \([0-9]*\) | .*$3.*/\1/p" <<<"$errors" | head -n 1)

	expect 0 rocefab shrink --out bug.yaml --seed "$seed" "${options[@]}" -- "${command[@]}"
	assert_contains "$output" "it fails with $2 of"
	for _ in {1..20}; do
		expect 1 rocefab run --faults bug.yaml --stats stats.json -- "${command[@]}"
		assert_contains "$errors" "$3"
	done
	assert_stats stats.json ".totals.drops == $2" '.time.exact'
}

@test "a retry count of 1 takes two faults" {
	is_reduced one_retry 2 'retry counter exceeded' --loss 10%
}

@test "a buffer that is reused after a deadline takes three faults" {
	is_reduced deadline 3 'holds' --loss 25%
}

@test "a leak of receives takes three faults" {
	is_reduced leak 3 'got no answer' --loss 15%
}

@test "a forgotten gap takes two faults" {
	is_reduced gap 2 'never arrived' --loss 10%
}

@test "a post outside its lock takes one order of threads" {
	is_reduced ticket 0 'message 1 holds 2'
}

@test "a lost wake-up takes one order of threads" {
	is_reduced wakeup 0 'the time limit has passed'
}

# explores STATUS NAME CC_FLAG [OPTION...]: builds one of the guide's programs, and explores it.
explores() {
	cc "$3" -o "$2" "$ROOT/tests/guide/$2.c" -lrdmacm -libverbs
	TIME_LIMIT=$((TIME_LIMIT * 5 / 3)) expect "$1" rocefab explore "${@:4}" -- ./both-sides.sh "./$2"
}

@test "explore finds the lost ACK that breaks goodbye, and passes its mended form" {
	explores 1 goodbye -UMENDED
	assert_contains "$output" "when h1's ACK of h2's 1st send was lost"
	assert_contains "$output" $'\n1 of '
	explores 0 goodbye -DMENDED
}

# A sample keeps this short. `make bench` explores the mended form in full.
@test "explore finds that retries never retries, and passes its mended form" {
	explores 1 retries -UMENDED --runs 30
	assert_contains "$output" "a queue pair failed: retry count exceeded"
	explores 0 retries -DMENDED --runs 30
}

@test "explore tells hangs apart by their last words" {
	cc -DMENDED -o goodbye "$ROOT/tests/guide/goodbye.c" -lrdmacm -libverbs
	expect 1 rocefab explore --runs 12 -- \
		sh -c 'trap "echo ended" TERM; ./both-sides.sh ./goodbye || { sleep 1000 & wait; }'
	assert_contains "$output" 'cause 2, in '
	assert_contains "$output" 'it hangs, after "goodbye: '
	[[ $errors == *'| ended'* && $output != *'after "ended"'* ]]
}
