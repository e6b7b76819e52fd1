#!/usr/bin/env bash
# Usage: tests/soak/run.sh SECONDS [SEED]
#
# A steady pair, h2 to h1, checks every byte of every RC operation for the whole time. Beside it,
# short-lived pairs go from h3 to h1. Each meets a fate that is drawn at random, while one path
# between the leaves is cut. After each, the fabric and the steady pair are measured.
set -euo pipefail

seconds=$1
seed=${2:-1}
here=$(cd "$(dirname "$0")" && pwd)

# shellcheck source=tests/e2e/helpers.bash
source "$here/../e2e/helpers.bash"

if [[ ! ${SOAK_INSIDE-} ]]; then
	rm -rf "$BUILD/soak"
	mkdir "$BUILD/soak"
	cd "$BUILD/soak"
	SOAK_INSIDE=1 PATH=$BUILD/tests:$PATH timeout --foreground --verbose --kill-after=10 \
		$((seconds + 5 * TIME_LIMIT)) "$BUILD/rocefab" run -t "$here/network.yaml" \
		--seed "$seed" --quiet --stats stats.json --expect 'drops.loss > 0' \
		--expect 'totals.retransmitted_packets > 0' -- "$here/run.sh" "$@"
	jq -r '.totals | "Passed: \(.frames) frames, of which \(.drops) were dropped"' stats.json
	exit
fi

# All that a side may say when its peer or its link has gone. A wrong byte is not among them.
EXCUSES='the peer has gone|cannot connect to h1|retry counter exceeded|bytes are right'

# start_pair NAME HOST SETTING...: sets $server and $client.
start_pair() {
	local port command
	port=$(free_port)
	command=(transfer mix --port "$port" --qps 3 --depth 16 --ack-timeout 12 "${@:3}")
	"${command[@]}" >"$1.log" 2>&1 &
	server=$!
	rocefab wait --timeout "${TIME_LIMIT}s" "h1:$port"
	rocefab exec "$2" -- "${command[@]}" h1 >"$1-client.log" 2>&1 &
	client=$!
	cut_spine_link
}

nap() {
	sleep "0.$((RANDOM % 6))$((RANDOM % 10))"
}

cut_spine_link() {
	cut=("leaf$((1 + RANDOM % 2))" "spine$((1 + RANDOM % 2))")
	nap
	rocefab link "${cut[@]}" down
}

# end PID: kills it, if it still runs.
end() {
	kill -KILL "$1" 2>/dev/null || true
	wait "$1" 2>/dev/null || true
}

# A client must notice by itself. A server that waits for a message has no way to.
meet_fate() {
	local rounds=1000000000
	[[ $1 != finish ]] || rounds=3
	start_pair brief h3 --rounds "$rounds" --mtu $((256 << RANDOM % 5))
	case $1 in
	finish)
		expect_exit 0 "$client"
		expect_exit 0 "$server"
		;;
	server_killed)
		end "$server"
		expect_exit 1 "$client"
		;;
	client_killed)
		end "$client"
		nap
		end "$server"
		;;
	unplugged)
		rocefab link h3 leaf2 down
		expect_exit 1 "$client"
		rocefab link h3 leaf2 up
		end "$server"
		;;
	esac
	rocefab link "${cut[@]}" up
	! grep -Ev "$EXCUSES" brief*.log >&2
}

# Not from `rocefab stats`, whose answer costs the fabric memory for each queue pair that has been.
writes_served() {
	cat /sys/class/infiniband/*/ports/1/hw_counters/rx_write_requests
}

# steady_has_passed WRITES
steady_has_passed() {
	if is_gone "${watched[server]}" || is_gone "${watched[client]}"; then
		echo 'The steady pair has ended' >&2
		exit 1
	fi
	(($(writes_served) > $1))
}

# The fabric keeps its largest pool of frames, and a report on each of the first 10,000 queue pairs.
measure() {
	local name process
	local -A allowed_kib=([fabric]=$((2048 + seconds)) [server]=1024 [client]=1024)
	for name in "${!watched[@]}"; do
		process=/proc/${watched[$name]}
		echo "$SECONDS $name descriptors 0 $(find "$process/fd" -mindepth 1 | wc -l)"
		echo "$SECONDS $name mappings 4 $(wc -l <"$process/maps")"
		echo "$SECONDS $name KiB ${allowed_kib[$name]} $(awk '/^RssAnon/ { print $2 }' "$process/status")"
	done >>samples
}

# A figure has grown if its least in the last quarter is above its most in the first half by more
# than its allowance. A sample is: time, process, figure, allowance, value.
judge_growth() {
	awk -v seconds="$seconds" '
		{ name = $2 " " $3; allowance[name] = $4 }
		$1 < seconds / 2 && $5 > early[name] { early[name] = $5 }
		$1 >= seconds * 3 / 4 && (!(name in late) || $5 < late[name]) { late[name] = $5 }
		END {
			for (name in allowance) {
				grown = late[name] > early[name] + allowance[name]
				printf "%-20s %7d early, %7d late%s\n", name, early[name], late[name],
					grown ? ": GROWN" : ""
				failed += grown
			}
			exit failed > 0
		}' samples | sort
}

trap 'tail ./*.log >&2; echo "Failed after $SECONDS s, with seed $seed; see $PWD" >&2' EXIT
RANDOM=$seed
fates=(finish server_killed client_killed unplugged)
declare -A counts

start_pair steady h2 --rounds 4000000000
rocefab link "${cut[@]}" up
declare -A watched=([fabric]=$PPID [server]=$server [client]=$client)

while ((SECONDS < seconds)); do
	fate=${fates[RANDOM % ${#fates[@]}]}
	meet_fate "$fate"
	counts[$fate]=$((${counts[$fate]-0} + 1))
	eventually steady_has_passed "$(writes_served)"
	measure
done

judge_growth
for fate in "${fates[@]}"; do
	echo "$fate: ${counts[$fate]-0} pairs"
done
echo "The steady pair ran for $SECONDS s"
trap - EXIT
