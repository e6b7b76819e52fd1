#!/usr/bin/env bats
# rocefab sweep.

load helpers

SEED='seed=$(rocefab stats --json | jq .seed)'

@test "a sweep runs each seed once, and is quiet about those that pass" {
	expect 0 rocefab sweep --seeds 3..5 --jobs 1 --hosts 3 --host h3 -- \
		sh -c "$SEED"'; echo noise; echo $seed $ROCEFAB_HOST >>runs'
	assert_equal "$output$errors" '0 of 3 seeds failed'
	assert_equal "$(<runs)" $'3 h3\n4 h3\n5 h3'
	assert_nothing_left
}

@test "a sweep passes on, once, what rocefab said of the runs that passed" {
	expect 0 rocefab sweep --seeds 4..6 --loss 5% --fault '{match: {opcode: ack}, do: drop}' -- true
	assert_equal "$output" '0 of 3 seeds failed'
	assert_contains "$errors" 'the impairments met no frame' \
		'this fault never matched, so it tested nothing [seed 4, and 2 more]'
	assert_equal "$(wc -l <<<"$errors")" 2

	expect 0 rocefab sweep -t "$ROOT/topologies/incast.yaml" --until 100us \
		--vary defaults.host.congestion_control=dcqcn,hpcc --vary defaults.switch.ecn=true,false
	[[ $errors == 'rocefab: DCQCN never acted, because no switch has ecn ['*'=dcqcn, '*'ecn=false]' ]]
	expect 0 rocefab sweep -t "$ROOT/tests/imports/config.txt" --seeds 1..2
	assert_equal "$(grep -c 'does not model' <<<"$errors")" 1
}

@test "a sweep tells a failure that repeats on every rerun from one that does not" {
	expect 1 rocefab sweep --seeds 1..3 --reruns 2 -- sh -c "$SEED"'
		case $seed in 1) seq 30; exit 7 ;; 3) ! mkdir once ;; esac'
	assert_contains "$output" 'seed 1 failed with status 7, and failed again in 2 of 2 reruns'
	assert_contains "$output" 'seed 3 failed with status 1, and failed again in 0 of 2 reruns'
	assert_contains "$output" '2 of 3 seeds failed: 1 3'
	assert_equal "$errors" "$(seq -f 'seed 1 | %g' 21 30)"
}

@test "the command that a sweep prints replays the failure, whatever its arguments contain" {
	local words=("it's" '$(touch pwned)' '`touch pwned`' '' 'a  b' $'two\nlines' '*' '~' "\\")
	expect 1 rocefab sweep --seeds 9 --reruns 0 --expect 'seed != 9' --expect 'seed > 0' -- \
		sh -c 'printf "<%s>" "$@"' sh "${words[@]}"
	expect 1 sh -c "$(sed '1d;$d' <<<"$output")"
	assert_equal "$output" "$(printf '<%s>' "${words[@]}")"
	assert_contains "$errors" 'not met: seed is 9'
	[[ ! -e pwned ]]
}

@test "a sweep finds the seeds that lose a message, and keeps each seed's statistics" {
	echo '{generate: {star: {hosts: 2}}, cm: {packet_lifetime: 8, response_timeout: 14, retries: 0},
		faults: [{match: {cm: req, probability: 50%}, do: drop}]}' >net.yaml
	expect 1 rocefab sweep --seeds 5..9 --reruns 1 -t net.yaml --stats s.json \
		--expect 'drops.fault == 0' -- cm_peer dial h2
	local losers
	losers=$(jq -j 'select(.drops.fault > 0) | " \(.seed)"' s-[5-9].json)
	[[ $output == *[1-4]" of 5 seeds failed:$losers" && $output != *'in 0 of 1'* ]]
}

@test "a run that hangs is ended at its time limit, with all that it started" {
	expect 1 rocefab sweep --seeds 1..1 --timeout 200ms --reruns 1 -- sh -c 'setsid sleep 600 & sleep 600'
	assert_contains "$output" 'seed 1 timed out after 200 ms, and failed again in 1 of 1 reruns'
	assert_nothing_left
}

@test "a signal ends the sweep and its run, and blames no seed" {
	start rocefab sweep --seeds 1..1000 -- sh -c 'touch started; sleep 600' >report
	eventually test -e started
	kill -INT "$pid"
	expect_exit 130 "$pid"
	assert_equal "$(<report)" '0 of 0 seeds failed'
	assert_nothing_left
}

# refused CAUSE OPTION...
refused() {
	expect 125 rocefab sweep "${@:2}" -- touch started
	assert_contains "$errors" "$1"
	[[ ! -e started && ! -s $scratch/.output ]]
}

@test "a mistake is named once, and fails no seed" {
	refused 'takes --seeds A..B'
	refused 'no --seed' --seeds 1..2 --seed 3
	refused 'the lower first' --seeds 5..1
	refused 'the lower first' --seeds 1..
	refused '--timeout 5' --seeds 1..2 --timeout 5
	refused '--loss' --seeds 1..2 --loss 150%
	refused "no host is named 'h3'" --seeds 1..2 --host h3
	refused 'cannot write the statistics' --seeds 1..2 --stats missing/s.json
	refused '--stats -: a sweep drops what its runs print' --seeds 1..2 --stats -
	refused 'name a file' --seeds 1..2 --pcap /dev/stdout
	refused 'totals.dorps' --seeds 1..2 --expect 'totals.dorps == 0'
	expect 127 rocefab sweep --seeds 1..1000 -- no-such-program
	assert_contains "$errors" 'no-such-program'
}

@test "a topology from a pipe, which only one run could read, is refused" {
	expect 125 bash -c 'rocefab sweep --seeds 1..2 -t <(echo "generate: {star: {hosts: 2}}") true'
	assert_contains "$errors" 'it cannot be a pipe'
}

@test "a sweep with no command simulates each value with each seed, and gives one table" {
	local flows='flows=[{pattern: incast, to: h1, size: 100KB, timeout: 8}]'
	local options=(--hosts 3 --rate 10Gbps --set "$flows" --seeds 1..2 --vary 'defaults.link.loss=0, 5%')
	expect 1 rocefab sweep "${options[@]}" --csv --stats s.json --expect 'totals.drops == 0'
	assert_equal "$(cut -d, -f1-5 <<<"$output" | xargs)" \
		'defaults.link.loss,seed,status,totals.flows,totals.flows_finished 0,1,0,2,2 0,2,0,2,2 5%,1,1,2,2 5%,2,1,2,2'
	assert_contains "$(tail -1 <<<"$output")" ",$(jq -r '.totals | "\(.frames),\(.drops)"' s-5%-2.json),"
	assert_contains "$errors" 'defaults.link.loss=5%, seed 2 failed with status 1:'
	expect 1 sh -c "$(grep '^  ' <<<"$errors" | tail -1)"

	expect 0 rocefab sweep "${options[@]}"
	[[ $output == 'defaults.link.loss  seed  status  Flows'*$'\n5%  '*' µs '*$'\n0 of 4 runs failed' ]]
	assert_nothing_left
}

@test "a sweep varies keys for a command too, and checks every value before it runs any" {
	expect 0 rocefab sweep --vary 'seed=7,8' --vary 'defaults.link={delay: 1us, loss: 0},{}' -- \
		sh -c "$SEED"'; echo $seed >>runs'
	assert_equal "$(xargs <runs)" '7 7 8 8'
	assert_contains "$output" '8     {delay: 1us, loss: 0}  0 '
	refused "--set defaults.link.loss=lots: bad loss" --vary defaults.link.loss=0,lots
	refused 'write PATH=A,B' --vary seed
	refused 'varied twice' --vary seed=1 --vary seed=2
	expect 125 rocefab sweep --seeds 1..9 -t "$ROOT/topologies/incast.yaml" --stats missing/s.json
	assert_equal "$output$(grep -c 'cannot write the statistics' <<<"$errors")" 1
	expect 125 rocefab sweep --seeds 1..2
	assert_contains "$errors" 'no COMMAND to run, and no flows to simulate'
}

@test "--jobs runs seeds at once, and still reports them in order" {
	# Seed 1 can end only after seed 2 has begun.
	expect 1 rocefab sweep --seeds 1..2 --jobs 2 --reruns 0 -- sh -c "$SEED"'
		touch began-$seed; until [ -e began-2 ]; do sleep 0.01; done; exit $seed'
	assert_equal "$(grep -o '^seed .' <<<"$output")" $'seed 1\nseed 2'
}

@test "runs that write the same file take turns, and each gets its own verdict" {
	(($(nproc) > 1)) || skip 'one processor has one job'
	# The first two runs wait until both have written, so they always clash. Only seed 2 is bad.
	expect 1 rocefab sweep --seeds 1..4 --reruns 0 -- sh -c "$SEED"'
		echo $seed >result; echo >>wrote
		until [ $(wc -l <wrote) -ge 2 ]; do sleep 0.01; done
		[ $(cat result) != 2 ]'
	assert_contains "$output" '1 of 4 seeds failed: 2'
	assert_equal "$(grep -c 'two runs wrote result at once' <<<"$errors")" 1

	rm wrote
	expect 0 rocefab sweep --seeds 1..2 --reruns 0 -- /usr/bin/python3 -c 'import os, socket, time
with socket.socket(socket.AF_UNIX) as server:
    try:
        server.bind("server.sock")
    finally:
        print(file=open("wrote", "a"), flush=True)
    while os.path.getsize("wrote") < 2:
        time.sleep(0.01)
    os.remove("server.sock")'
	assert_contains "$errors" 'two runs wrote server.sock at once'
}

@test "runs that write files of their own, or append to one, go on at once" {
	(($(nproc) > 1)) || skip 'one processor has one job'
	expect 0 rocefab sweep --seeds 1..2 --reruns 0 -- sh -c "$SEED"'
		mkdir $seed; cd $seed; echo >result; echo >result; echo >/dev/null; echo >>../wrote
		until [ $(wc -l <../wrote) -ge 2 ]; do sleep 0.01; done'
	assert_equal "$output$errors" '0 of 2 seeds failed'
}

@test "a JUnit file has a case for each seed, and programs' output stays text in it" {
	expect 1 rocefab sweep --seeds 1..3 --reruns 0 --junit out.xml -- sh -c "$SEED"'
		printf "</failure>]]><b a=\"&amp;\">\033\377\n"; [ $seed != 2 ]'
	expect 0 python3 -c 'import xml.etree.ElementTree as tree
root = tree.parse("out.xml").getroot()
print(len(root.findall(".//testcase")), len(root.findall(".//failure")), len(root.findall(".//b")))
print("".join(root.itertext()))'
	assert_contains "$output" '3 1 0' '</failure>]]><b a="&amp;">' 'rocefab run --seed 2'
}
