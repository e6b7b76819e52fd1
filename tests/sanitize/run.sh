#!/usr/bin/env bash
# Usage: tests/sanitize/run.sh BUILD_FOLDER COMMAND...
#
# Runs COMMAND, and fails if a sanitizer reported in any process, whatever became of that process's
# exit status and standard error. The reports stay in BUILD_FOLDER/reports.
set -euo pipefail

build=$1
shift

# Some tests run as nobody, to whom the checkout may be closed.
shared=$(mktemp -d /tmp/rocefab-sanitize.XXXXXX)
trap 'rm -rf "$shared"' EXIT
chmod 755 "$shared"
install -d -m 1777 "$shared/reports"
install -m 644 "$(dirname "$0")"/*.supp "$build/start.so" "$shared"

SANITIZER_PRELOAD=$(ldd "$shared/start.so" | awk '/lib[at]san/ { print $3 }'):$shared/start.so
export SANITIZER_PRELOAD

# Stock programs leak, so only ours are asked. %b is a program's name.
for program in "$build"/rocefab "$build"/tests/*; do
	install -m 644 <(echo detect_leaks=1) "$shared/${program##*/}.options"
done

log="log_path=$shared/reports/report log_exe_name=1"
export ASAN_OPTIONS="$log handle_sigill=1 handle_sigtrap=1 verify_asan_link_order=0 detect_leaks=0 \
	suppressions=$shared/asan.supp include_if_exists=$shared/%b.options"
# A device's thread is joined when the device is closed, which stock programs often leave undone.
export TSAN_OPTIONS="$log suppressions=$shared/tsan.supp die_after_fork=0 atexit_sleep_ms=0 \
	report_thread_leaks=0"

# The runtimes need address randomisation off on kernels that have 32 bits of it.
status=0
setarch --addr-no-randomize "$@" || status=$?

# This is no finding: in a forked child, LeakSanitizer misses the parent's threads.
find "$shared/reports" -type f -exec sed -i '/Running thread [0-9]* was not suspended/d' {} +
find "$shared/reports" -type f -empty -delete

rm -rf "$build/reports"
cp -r "$shared/reports" "$build"
if [[ $(ls "$build/reports") ]]; then
	tail --verbose --lines=+1 "$build"/reports/* >&2
	echo "$0: there are reports, in $build/reports" >&2
	exit 1
fi
exit "$status"
