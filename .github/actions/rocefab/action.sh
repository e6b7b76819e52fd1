#!/usr/bin/env bash
# The steps of action.yml.
#
# Usage: action.sh install   builds this checkout, and offers it to the job's later steps
#        action.sh run       runs the script $INPUT_RUN under rocefab $INPUT_SUBCOMMAND $INPUT_OPTIONS
set -euo pipefail

checkout=$(realpath "$(dirname "$0")/../../..")
prefix=$RUNNER_TEMP/rocefab

fail() {
	echo "rocefab's action: $*" >&2
	exit 125
}

install_rocefab() {
	# A job may use the action several times.
	[[ ! -e $prefix ]] || return 0
	"$checkout/tests/setup.sh" build
	# The job's CC, CFLAGS and BUILD are for its own code.
	env --ignore-environment PATH="$PATH" make --silent --jobs "$(nproc)" --directory "$checkout" all
	env --chdir="$checkout" .packaging/install.sh install "$prefix" build
	echo "$prefix/bin" >>"$GITHUB_PATH"
	echo "PYTHONPATH=$prefix/share/rocefab/pytest${PYTHONPATH:+:$PYTHONPATH}" >>"$GITHUB_ENV"
}

# Fills the array `options`. xargs honours quotes and backslashes, and expands nothing. It would take a
# backslash at the end of a line for a quoted newline, so those lines are joined first.
split_options() {
	mapfile -d '' options < <(xargs --no-run-if-empty printf '%s\0' <<<"${INPUT_OPTIONS//$'\\\n'/}")
	wait $! || fail "the input 'options' has a quote that is not closed on its line"
}

run_script() {
	local options outputs results

	if [[ -z $INPUT_RUN ]]; then
		[[ -z $INPUT_OPTIONS && $INPUT_SUBCOMMAND == run ]] ||
			fail "the inputs 'options' and 'subcommand' need a script in 'run'"
		return
	fi
	split_options
	results=$(mktemp --directory "$RUNNER_TEMP/rocefab-XXXXXXXX")
	case $INPUT_SUBCOMMAND in
	run)
		outputs=(--pcap "$results/capture.pcapng" --pcap-snap 512 --report "$results/report.html"
			--stats "$results/stats.json")
		;;
	sweep | explore) outputs=(--junit "$results/junit.xml") ;;
	*) fail "the input 'subcommand' must be run, sweep or explore" ;;
	esac
	printf 'results=%s\nartifact=%s\n' "$results" "${results##*/}" >>"$GITHUB_OUTPUT"
	exec "$prefix/bin/rocefab" "$INPUT_SUBCOMMAND" "${outputs[@]}" "${options[@]}" -- \
		bash -e -o pipefail -c "$INPUT_RUN"
}

case ${1-} in
install) install_rocefab ;;
run) run_script ;;
*) fail "usage: action.sh install|run" ;;
esac
