# What the interoperability tests share. Each file works in a network namespace of its own, where
# `expect` and `start` run their commands, and boots its guests once.

TIME_LIMIT=${TIME_LIMIT:-120}
load ../e2e/helpers

KERNEL=${KERNEL:-$BUILD/guest/linux-image-amd64}
VM=$ROOT/tests/interop/rxe-vm.sh
export RXE_VM_LIBRARIES=$BUILD/guest/tools/usr/lib/x86_64-linux-gnu

# for_the_file COMMAND...: runs it in the background until the file's tests are over. Sets $pid.
for_the_file() {
	"$@" >>"$BATS_FILE_TMPDIR/log" 2>&1 3>&- &
	pid=$!
	echo "$pid" >>"$BATS_FILE_TMPDIR/pids"
}

teardown_file() {
	local process
	tac "$BATS_FILE_TMPDIR/pids" | while read -r process; do
		kill "$process" 2>/dev/null || true
		eventually is_gone "$process"
	done
}

is_asleep() {
	[[ $(<"/proc/$1/comm") == sleep ]]
}

# enter PID: sets $as_user, so that commands run in that process's namespace.
enter() {
	as_user=(nsenter --target "$1" --user --net --preserve-credentials)
}

# The namespace lasts as long as the process $NAMESPACE.
make_namespace() {
	PATH=$BUILD:$BUILD/tests:$BUILD/guest/tools/usr/sbin:$BUILD/guest/tools/sbin:$PATH:/usr/sbin
	for_the_file unshare --map-root-user --net sleep infinity
	export NAMESPACE=$pid
	eventually is_asleep "$NAMESPACE"
	enter "$NAMESPACE"
	"${as_user[@]}" ip link set lo up
}

setup() {
	common_setup
	enter "$NAMESPACE"
}

# boot GUEST NETDEV MTU ADDRESS/PREFIX...
boot() {
	for_the_file "${as_user[@]}" "$VM" boot "$BATS_FILE_TMPDIR/$1" "$KERNEL" "${@:2}"
}

await_boot() {
	timeout 300 "$VM" exec "$BATS_FILE_TMPDIR/$1" true || fail "$(<"$BATS_FILE_TMPDIR/log")"
}

# in_guest GUEST SCRIPT: the script succeeds there. Sets $output, with both of its streams.
in_guest() {
	expect 0 "$VM" exec "$BATS_FILE_TMPDIR/$1" "$2"
}
