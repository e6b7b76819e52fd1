#!/usr/bin/env bash
# Usage: tests/on-arm64.sh SYSROOT PROGRAM [ARGUMENT...]
#
# Criterion executes its program anew for each test, so the kernel itself must hand arm64 programs to
# QEMU. From Linux 6.7 a user namespace can ask for that, with no root and no change to the machine.
set -euo pipefail

if [[ $1 != --inside ]]; then
	QEMU_LD_PREFIX=$1 exec unshare --map-root-user --mount "$0" --inside "${@:2}"
fi

formats=/proc/sys/fs/binfmt_misc
if ! mount -t binfmt_misc none $formats; then
	echo "$0: this needs Linux 6.7 or later, with user namespaces" >&2
	exit 1
fi
# An ELF header has its machine at offset 18, and arm64 is 183.
printf ':arm64:M:18:%s::%s:' '\xb7\x00' "$(command -v qemu-aarch64)" >$formats/register
exec "${@:2}"
