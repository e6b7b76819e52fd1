#!/usr/bin/env bats
# The files, command lines and statistics keys of release 0.1 still work. The records in
# tests/releases/0.1 were printed by that release, through the functions below, and never change.

load helpers

setup() {
	common_setup
	cp -r "$ROOT"/tests/releases/0.1/* .
}

teardown() {
	rocefab down 2>/dev/null || true
	common_teardown
}

# Prints each subcommand with each of its options.
options() {
	local name
	for name in $(rocefab --help | sed -n '/^Subcommands:/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
		rocefab "$name" --help | grep -oP '^ +(-., )?--[a-z-]+' | grep -oP -- '-[a-z-]+' | sed "s/^/$name /"
	done | sort -u
}

# words SCHEMA: prints the keys of a topology file, and the words that they take.
words() {
	jq -r '.. | objects | (.properties | objects | keys[]), (.enum | arrays | .[] | strings)' "$1" | sort -u
}

# keys FILE...: prints the path and the type of each value in those statistics.
keys() {
	jq -r 'paths(type != "object" and type != "array" and type != "null") as $path |
		($path | if .[0] == "hosts" then .[1] = "*" else . end | map(strings // "*") | join(".")) +
		" " + (getpath($path) | type)' "$@" | sort -u
}

# summary FILE: how the network was understood. The flows are left out, since a seed may draw others.
summary() {
	echo "== $1"
	rocefab check "$1" | sed '1d; /^Flows/,/^$/d; s/DCQCN as in the paper/DCQCN/' | grep .
}

# results FILE: the figures of a simulation in which nothing is left to chance.
results() {
	rocefab sim -t "$1" --stats - 2>/dev/null | jq -c '[$ARGS.positional[0],
		(.totals | .frames, .drops, .pause_frames, .deadlocks), [.flows[].duration_s]]' --args "$1"
}

# assert_kept RECORD: each line of the record is on standard input.
assert_kept() {
	[[ -s $1 ]]
	assert_equal "$(grep -vxFf - "$1")" ''
}

@test "every option of 0.1 is still taken" {
	options | assert_kept options.txt
}

@test "the command lines of 0.1 exit as they did, and their statistics have its keys" {
	local status command
	export WIRE=127.$((65 + BASHPID / 256 % 63)).$((BASHPID % 256))
	while read -r -u 4 status command; do
		expect "$status" bash -o pipefail -c "$command" </dev/null
	done 4< <(grep '^[0-9]' commands.txt)
	keys ./*.json | assert_kept statistics-keys.txt
	assert_stats pair.json '.schema == 1' '.seed == 3' '.hosts.h2.rx_write_requests == 3'
	[[ -s pair.pcap && -s pair.html && -s sim.pcapng ]]
}

@test "the topologies of 0.1 mean what they did" {
	local file
	words "$ROOT/docs/topology.schema.json" | assert_kept topology-words.txt
	cd topologies
	expect 0 rocefab check dcqcn.yaml
	# The changelog has the step that keeps the DCQCN of 0.1.
	sed -i 's/congestion_control: dcqcn}/congestion_control: dcqcn, dcqcn: {form: paper}}/' dcqcn.yaml
	sed -n 's/^== //p' ../summaries.txt | while read -r file; do summary "$file"; done | diff ../summaries.txt -
	for file in deadlock every-fault incast pause-storm victim; do
		results "$file.yaml"
	done | diff ../results.txt -

	expect 0 rocefab sim -t every-flow.yaml --stats stats.json
	assert_stats stats.json '.totals.flows > 63' '.totals.flows_finished == .totals.flows'
}
