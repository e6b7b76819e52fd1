#!/usr/bin/env bash
# Usage: tests/soak/run.sh SECONDS [SEED]
#
# Shares the time among four runs of phase.sh: on each path, and on each link.
set -euo pipefail

seconds=$(($1 / 4))
seed=${2:-1}
here=$(cd "$(dirname "$0")" && pwd)

# shellcheck source=tests/e2e/helpers.bash
source "$here/../e2e/helpers.bash"

# phase PATH LINK OPTION...
phase() {
	echo "== The $1 path, on $2"
	mkdir -p "$BUILD/soak/$1-$2"
	cd "$BUILD/soak/$1-$2"
	PATH=$BUILD/tests:$PATH timeout --foreground --verbose --kill-after=10 \
		$((seconds + 5 * TIME_LIMIT)) "$BUILD/rocefab" run --link "$2" --seed "$seed" --quiet \
		--stats stats.json "${@:3}" -- "$here/phase.sh" "$1" "$seconds" "$seed"
	assert_stats stats.json \
		'[.queue_pairs[] | select(.rx_packets > 0).type] | unique == ["rc", "uc", "ud"]' \
		"[.queue_pairs[] | select(.type != \"ud\" and .tx_packets > 0).path] | unique == [\"$1\"]"
	jq -r '.totals | "Passed: \(.frames) frames, of which \(.drops) were dropped"' stats.json
}

rm -rf "$BUILD/soak"
for link in shm udp; do
	phase switched $link -t "$here/network.yaml" --expect 'drops.loss > 0' \
		--expect 'totals.retransmitted_packets > 0'
	phase direct $link --hosts 3
done
