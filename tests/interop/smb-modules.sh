#!/usr/bin/env bash
# Usage, from the top of the checkout: tests/interop/smb-modules.sh KERNEL FOLDER
#
# Debian builds the kernel's SMB client and server without SMB Direct. This script builds those two
# modules again with that option, from Debian's unchanged source. KERNEL is an unpacked package of
# Linux 6.12. FOLDER gets cifs.ko, ksmbd.ko and the server's tools. Nothing is installed.
set -euo pipefail
unset MAKEFLAGS # The options and variables of our build are not for the kernel's.

release=$(ls "$1/lib/modules")
abi=${release%-amd64}
source=linux-source-$(cut -d. -f1,2 <<<"$release")
version=$(apt-cache show --no-all-versions "linux-headers-$release" | sed -n 's/^Version: //p')
folder=$(realpath -m "$2")
work=$folder/work
headers=$work/usr/src/linux-headers-$release
common=$work/usr/src/linux-headers-$abi-common

tests/setup.sh --unpack ksmbd-tools "$folder"
tests/setup.sh --unpack \
	"$source=$version linux-headers-$release linux-headers-$abi-common linux-kbuild-$abi" "$work"
cd "$work"
tar --extract --file "usr/src/$source.tar.xz" --strip-components=1 \
	"$source"/{fs/smb,fs/nls,scripts/asn1_compiler.c}

# Both modules have ASN.1 grammars, and Debian's kbuild package lacks the compiler for them.
gcc -idirafter "$common/include" -o "$headers/scripts/asn1_compiler" scripts/asn1_compiler.c

# The Makefile in $headers only includes the common one, by the path that it has once installed.
options=(CONFIG_CIFS_SMB_DIRECT CONFIG_SMB_SERVER_SMBDIRECT)
make --silent --jobs "$(nproc)" -C "$headers" -f "$common/Makefile" M="$work/fs/smb" \
	"${options[@]/%/=y}" KCFLAGS="-g0 ${options[*]/#/-D}" CONFIG_DEBUG_INFO_BTF_MODULES= modules
cp fs/smb/client/cifs.ko fs/smb/server/ksmbd.ko "$folder"
rm -r "$work"
