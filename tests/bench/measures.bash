# The commands that rows are made of. Each prints one number, or fails.

# What goes before every program that is measured.
launcher=(timeout --foreground 60)

# bare latency|bandwidth
bare() {
	"${launcher[@]}" bare-udp "$1"
}

# perftest COLUMN 'PROGRAM [ARGUMENTS]' ITERATIONS [ROCEFAB_OPTION...]: from the client's result.
perftest() {
	local command
	command="$2 -F -n $3 -p $(free_port)"
	"${launcher[@]}" rocefab pair "${@:4}" "$command >/dev/null" "$command h1" </dev/null |
		awk -v column="$1" 'header { print $column; header = 0; found = 1 }
			/#bytes/ { header = 1 } END { exit !found }'
}

# latency 'PROGRAM [ARGUMENTS]' ITERATIONS [ROCEFAB_OPTION...]: the median, in microseconds.
latency() {
	perftest 5 "$@"
}

# bandwidth 'PROGRAM [ARGUMENTS]' ITERATIONS [ROCEFAB_OPTION...]: the average, in Gb/s.
bandwidth() {
	# perftest's own Gb/s has only two decimals, so this takes its MiB/s.
	perftest 4 "$@" | awk '{ print $1 * 2 ^ 20 * 8 / 1e9 }'
}

# one_core MEASURE...: with every process on the first processor that this one may use.
one_core() {
	local first
	first=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
	local launcher=("${launcher[@]}" taskset --cpu-list "$first")
	"$@"
}
