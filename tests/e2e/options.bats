#!/usr/bin/env bats
# Options and topology files: which of them wins, and that a mistake is named and starts nothing.

load helpers

setup() {
	common_setup
	drop_privileges
}

# refused CAUSE OPTION...
refused() {
	expect 125 rocefab run "${@:2}" -- touch started
	assert_contains "$errors" "$1"
	assert_equal "$output" ''
	[[ ! -e started ]]
	assert_nothing_left
}

@test "an unknown option or subcommand gets a suggestion" {
	refused 'unknown option --los; did you mean --loss?' --los 1%
	refused 'unknown option -loss; did you mean --loss?' -loss 1%
	refused 'unknown option --topo; did you mean --topology?' --topo topologies/lossy.yaml
	refused 'unknown option -topology; did you mean --topology?' -topology topologies/lossy.yaml
	refused '--timeout is not an option of this subcommand' --timeout 1s
	expect 125 rocefab sweep --timeo 1s
	assert_contains "$errors" 'did you mean --timeout?'
	expect 125 rocefab sweep -timeout 1s
	assert_contains "$errors" 'did you mean --timeout?'
	expect 125 rocefab --loss 1% run -- true
	assert_contains "$errors" 'a subcommand comes first'
	expect 125 rocefab piar
	assert_contains "$errors" "unknown subcommand 'piar'; did you mean 'pair'?"
}

@test "a bad value names its option" {
	refused '--loss' --loss 150%
	refused '--delay' --delay 50
	assert_contains "$errors" us
	refused '--rate' --rate 100MB/s
	refused '--seed many' --seed many
	refused '--hosts 0' --hosts 0
	refused '--hosts 99999999999' --hosts 99999999999
	refused "--link: 'tcp' is no kind of link; choose shm or udp" --link tcp
	refused 'must be from 32KiB to 1GiB' --socket-buffer 1KiB
	refused 'must be at least 1MiB' --frame-memory 0
	refused "no host is named 'h3'" --host h3
	refused '--pcap needs a value' --pcap --stats stats.json
	refused '--spare-acks takes no value' --spare-acks=no
	refused 'choose one' --hosts 3 -t topologies/lossy.yaml
}

@test "missing and surplus operands are refused with the usage" {
	expect 125 rocefab run --
	assert_contains "$errors" 'no COMMAND to run'
	expect 125 rocefab run --strict true -- false
	assert_contains "$errors" '--strict takes no value'
	expect 0 rocefab run --strict true
	expect 125 rocefab pair true
	assert_contains "$errors" "Usage: rocefab pair [OPTIONS] 'SERVER' 'CLIENT'"
	expect 125 rocefab pair true ib_send_bw h1
	assert_contains "$errors" "too many arguments, from 'h1' on"
	expect 125 rocefab
	assert_contains "$errors" 'Usage: rocefab SUBCOMMAND'
}

@test "an output file that cannot be written, or would overwrite another, costs no run" {
	refused 'cannot write the capture missing/out.pcap' --pcap missing/out.pcap
	refused 'cannot write the statistics missing/stats.json' --stats missing/stats.json
	refused '--stats would overwrite the file of --pcap' --pcap out --stats out
	refused '--stats would overwrite the file of --topology' \
		-t topologies/lossy.yaml --stats ./topologies/lossy.yaml
	cmp topologies/lossy.yaml "$ROOT/topologies/lossy.yaml"
}

@test "what is meant for a closed stream lands in no file" {
	echo '{generate: {star: {hosts: 2}}, flows: [{from: h1, to: h2, size: 1KB}],
		faults: [{match: {cm: req}, do: drop}]}' | tr -d '\t\n' >net.yaml
	expect 0 sh -c 'rocefab sim -t net.yaml --stats stats.json 2>&-'
	assert_stats stats.json '.faults[0].matches == 0'
	expect 125 sh -c 'rocefab sweep --seeds 1 true >&-'
	assert_equal "$errors" 'rocefab: standard output: Bad file descriptor'
	expect 0 sh -c 'rocefab run -- sh -c "! [ -e /dev/fd/0 ] && ! [ -e /dev/fd/2 ]" <&- 2>&-'
}

@test "a refused command leaves no new file, and an old one as it was" {
	expect 0 rocefab run --report old.html -- true
	cp old.html before
	refused 'cannot write the capture' --stats new.json --report old.html --pcap missing/x
	[[ ! -e new.json ]]
	cmp old.html before
	ln -s new.json link.json
	expect 125 rocefab sim -t topologies/incast.yaml --stats link.json --report missing/x
	[[ ! -e new.json && -L link.json ]]
}

@test "a bad topology gives FILE:LINE and the cause" {
	printf '%s\n' 'hosts: [h1, h2]' 'links:' '  - endpoints: [h1, h2]' '    dealy: 5us' >bad.yaml
	refused "did you mean 'delay'?" -t bad.yaml --stats stats.json
	[[ $errors == "bad.yaml:4: unknown key 'dealy'"* && ! -e stats.json ]]
	expect 125 rocefab pair -t bad.yaml 'touch started' true
	[[ $errors == bad.yaml:4:* && ! -e started ]]
	expect 2 rocefab check bad.yaml
	[[ $errors == bad.yaml:4:* ]]
	expect 2 rocefab check missing.yaml
	assert_contains "$errors" 'missing.yaml'
}

@test "options override the file" {
	expect 0 rocefab run -t topologies/lossy.yaml --stats stats.json -- true
	assert_stats stats.json '.schema == 1' '.seed == 7' '.totals.frames == 0'
	expect 0 rocefab run -ttopologies/lossy.yaml --seed=9 --stats stats.json -- true
	assert_stats stats.json '.seed == 9'
	expect 0 rocefab run --seed 0xffffffffffffffff --stats stats.json -- true
	assert_stats stats.json '.seed == "18446744073709551615"'
}
