#!/usr/bin/env bash
# Usage, from the top of the checkout:
#     .packaging/install.sh install PREFIX BUILD_FOLDER
#     .packaging/install.sh uninstall PREFIX
#
# The program lies beside its libraries, as it does in the build folder, and bin/ has a relative
# link to it. So no file holds the prefix, and the tree can be moved. What the pages link to is
# where it is in the checkout, as seen from share/doc/rocefab.
set -euo pipefail
shopt -s nullglob
umask 022

action=$1
prefix=$2
build=${3-}

# sh and zsh leave the tilde of PREFIX=~/.local alone.
[[ $prefix != \~/* ]] || prefix=~/${prefix#*/}

link=$prefix/bin/rocefab
gallery_link=$prefix/share/doc/rocefab/topologies
manual=$prefix/share/man/man1/rocefab.1

libraries=("$build"/librocefab-{provider,shim}.so)
[[ $(uname -m) != x86_64 ]] || libraries+=("$build/librocefab-time.so")

# each_folder COMMAND: runs COMMAND MODE FOLDER FILE... for all that is copied. A folder comes
# after those inside it, so that it is empty by its turn to be removed.
each_folder() {
	"$1" 755 lib/rocefab "$build"/rocefab{,-self-test}
	"$1" 644 lib/rocefab "${libraries[@]}"
	"$1" 644 share/bash-completion/completions .packaging/completion/rocefab
	"$1" 755 share/cmake/rocefab .packaging/cmake/*.sh
	"$1" 644 share/cmake/rocefab .packaging/cmake/*.cmake
	"$1" 644 share/rocefab/pytest/pytest_rocefab.egg-info .packaging/pytest/*.egg-info/*
	"$1" 644 share/rocefab/pytest .packaging/pytest/*.py
	"$1" 644 share/rocefab/dissector dissector/*
	"$1" 644 share/rocefab/topologies topologies/*.*
	"$1" 644 share/rocefab docs/topology.schema.json
	"$1" 644 share/doc/rocefab/docs docs/*.*
	"$1" 755 share/doc/rocefab/tests/guide tests/guide/*.sh
	"$1" 644 share/doc/rocefab/tests/guide tests/guide/*.{c,h,yaml}
	"$1" 644 share/doc/rocefab/tests/interop tests/interop/*.bats
	"$1" 644 share/doc/rocefab/tests
	"$1" 644 share/doc/rocefab LICENSE ./*.md
}

copy() {
	(($# == 2)) || install -D --mode="$1" --target-directory="$prefix/$2" -- "${@:3}"
}

# A file that the user added stays, and its folder with it.
remove() {
	local folder=$prefix/$2 file
	for file in "${@:3}"; do
		rm -f -- "$folder/${file##*/}"
	done
	[[ $2 != *rocefab* || ! -d $folder ]] || rmdir --ignore-fail-on-non-empty -- "$folder"
}

case $action in
install)
	each_folder copy
	mkdir -p -- "${link%/*}" "${manual%/*}"
	ln -sfT -- ../lib/rocefab/rocefab "$link"
	ln -sfT -- ../../rocefab/topologies "$gallery_link"
	.packaging/manual.sh "$build/rocefab" >"$manual"
	echo "Installed $link"
	;;
uninstall)
	rm -f -- "$link" "$gallery_link" "$manual"
	rm -rf -- "$prefix/share/rocefab/pytest/__pycache__"
	each_folder remove
	;;
*)
	echo "$0: '$action' is neither install nor uninstall" >&2
	exit 2
	;;
esac
