#!/usr/bin/env bash
# Runs one fuzzer, from seeds that are taken from the repository's own examples.
# Usage, from the top of the checkout: tests/fuzz/run.sh FOLDER NAME SECONDS|short
# A short run starts afresh, and tries a fixed number of inputs from a fixed seed.
set -euo pipefail

name=$2 length=$3
fuzzer=$1/$name.fuzzer
work=$1/$name.work
if [[ $length == short ]]; then
	work=$1/$name.short
	rm -rf "$work"
fi
corpus=$work/corpus
options=(-timeout=60 -print_final_stats=1 -artifact_prefix="$work/")

# The slower fuzzers try fewer inputs than the others' 10,000, so that each takes about two seconds.
declare -A short_runs=([assignment]=2000 [channel]=2000 [cm_agent]=4000 [compare]=2000 [control]=400
	[faults]=1000 [hpcc]=2000 [import]=1000 [topology]=1000 [transport]=5000 [words]=3000)

# frames whole|mad: each captured frame is a seed, or the place in it where a MAD would be.
frames() {
	python3 - "$corpus" "$@" tests/captures/*.pcap <<'PYTHON'
import pathlib, struct, sys

corpus, part, *captures = sys.argv[1:]
for capture in map(pathlib.Path, captures):
    data, at = capture.read_bytes(), 24
    while at < len(data):
        (size,) = struct.unpack_from("<I", data, at + 8)
        frame = data[at + 16 : at + 16 + size]
        pathlib.Path(corpus, f"{capture.stem}-{at}").write_bytes(frame[-260:-4] if part == "mad" else frame)
        at += 16 + size
PYTHON
}

# texts TEXT...: each is a seed.
texts() {
	while (($#)); do
		printf %b "$1" >"$corpus/text-$#"
		shift
	done
}

mkdir -p "$corpus"
case $name in
frame)
	frames whole
	;;
cm_message)
	frames mad
	;;
topology)
	cp topologies/*.yaml "$corpus"
	awk -v to="$corpus/doc-" '/^```/ { on = /yaml/; n++; next } on { print >(to n) }' docs/topology.md
	grep -o '"[a-z_0-9]*"' docs/topology.schema.json | sort -u >"$work/words"
	options+=(-dict="$work/words")
	;;
faults)
	awk -v to="$corpus/doc-" '/^```/ { on = !on; n++; next } on { print >(to n) }' docs/finding-bugs.md
	texts '- {match: {from: [h1, h3..h4], after: 1s}, do: partition --one-way h1 h2}' \
		'- {match: {verb: reg_mr}, do: {fault: {match: {}, do: link h1 s1 loss=1%}}}'
	grep -o '"[a-z_0-9]*"' docs/topology.schema.json | sort -u >"$work/words"
	options+=(-dict="$work/words")
	;;
assignment)
	texts 'defaults.switch.pfc.priorities=[3]\nhosts.h1.drain=1G' 'flows[*].size=1B\nflows[1]=null'
	;;
compare)
	cp tests/fuzz/statistics.json "$corpus"
	options+=(-close_fd_mask=3)
	;;
words)
	texts 'ssh\n-qp22\n-o\nA=b\nssh://me@[::1]:22\n--\nls' 'partition\n--one-way\nh1,h3\nh4..h8' \
		'link\nh1\ns1\nloss=1%\nfrom=h1' 'device\nh1:0\nremove' 'pause\nh2\n5ms' \
		'fault\nadd\n{match: {to: h2..h4, after: 1s}, do: host h1 freeze}' \
		'sweep\n--seeds\n1..3\n--vary\na.b=[1,2],{c: 3}\n--vary=d=1,2\n--expect\nports[*].drops < 1'
	options+=(-close_fd_mask=2)
	;;
record)
	texts 'seed: 1\nfaults:\n  - {match: {psn: 2, attempt: 2}, do: drop}  # a write was lost\n'\
'  - {match: { cm: req, nth: 2}, do: drop}  # a REQ was lost\nevents:\n  - {at: 1s}  # later\n'
	;;
executable)
	texts '#!/usr/bin/env -S A=b sh -x\n'
	echo 'int main(void) { return 0; }' | gcc -s -Wl,-z,noseparate-code -o "$corpus/program" -xc -
	options+=(-close_fd_mask=2)
	;;
netlink)
	texts '\x00\x02\x08\x00\x01\x00abcd\x05\x00\x02\x00e'
	;;
units)
	texts 2.5Gbps '100 Mb/s' 1e3us 64KiB 0.1% 1/8 4096 true unlimited 18446744073709551615
	;;
import)
	cp tests/imports/* "$corpus"
	sed "s|FILE mix|FILE $PWD/tests/imports|" tests/imports/config.txt >"$corpus/config.txt"
	texts '4 2 3\n0 3\n0 1 100Gbps 1000ns 0.01\n3 2 40Gbps 0.001ms 0\n0 3 1Gbps 1us 0\n'
	;;
hpcc)
	cp tests/imports/*.cm "$corpus"
	texts '2\n1 2 3 100 200000000 2\n2 1 0 101 1 2.000001\n'
	;;
*)
	# These read their input as a list of steps, and need many from the start.
	options+=(-len_control=0 -max_len=2048)
	;;
esac

if [[ $length == short ]]; then
	options+=(-seed=1 -runs="${short_runs[$name]-10000}" -reload=0)
else
	options+=(-max_total_time="$length" -entropic_scale_per_exec_time=1)
fi

# Addresses are among the values that a fuzzer learns from, so they must not be random either.
if TMPDIR=$work setarch --addr-no-randomize "$fuzzer" "${options[@]}" "$corpus" >"$work/log" 2>&1; then
	echo "$name: $(sed -n 's/^Done //p' "$work/log"), $(grep -o 'cov: [0-9]*' "$work/log" | tail -1)"
else
	tail -n 80 "$work/log" >&2
	echo "$name failed. To see it again: $fuzzer FILE, with the file that is named above" >&2
	exit 1
fi
