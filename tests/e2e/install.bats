#!/usr/bin/env bats
# make install, make uninstall and make deb, and what they install.

load helpers
load markdown

# make_in_checkout TARGET VARIABLE...: uses the build as it is.
make_in_checkout() {
	expect 0 env -u MAKEFLAGS make -C "$ROOT" --old-file=all BUILD="$BUILD" "$@"
}

subcommands() {
	rocefab --help | awk '/^Subcommands:/ { on = 1; next } !NF { on = 0 } on { print $1 }'
}

options_of() {
	rocefab "$1" --help | awk '/^Options:/ { on = 1 } !NF { on = 0 } on' | cut -c 7- |
		grep -o '^--[a-z-]*'
}

# completions WORD...: what Tab offers for the last word.
completions() {
	# shellcheck disable=SC2034 # for the function
	local COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
	_rocefab "$1" "${@: -1}" "${@: -2:1}"
	printf '%s\n' "${COMPREPLY[@]}"
}

@test "the installed tree can be moved, and runs a lossy benchmark with nothing from the checkout" {
	umask 077
	make_in_checkout install DESTDIR="$scratch/stage" PREFIX=/opt/rf
	mv stage/opt/rf "it's moved"
	local tree="$scratch/it's moved" benchmark
	benchmark='ib_write_bw -F -n 50'
	assert_equal "$(find stage ! -type d)" ''
	assert_equal "$(find "$tree" ! -perm -o=r)" ''

	PATH=$tree/bin:/usr/bin:/bin
	expect_pair 0 "$benchmark" -t "$tree/share/rocefab/topologies/lossy.yaml" --loss 2%
	assert_recovered

	expect 0 rocefab run -- env LD_DEBUG=files ibv_devices
	assert_contains "$errors" librocefab-provider.so
	[[ $errors != *"$BUILD"* && $errors != *"$ROOT"* ]]
	expect 0 rocefab run -- sh -c 'grep librocefab /proc/self/maps'
	assert_contains "$output" "$tree/lib/rocefab/librocefab-shim.so"

	diff -r "$ROOT/dissector" "$tree/share/rocefab/dissector"
	diff -r "$ROOT/topologies" "$tree/share/rocefab/topologies"
	diff -r "$ROOT/docs" "$tree/share/doc/rocefab/docs"
	cmp "$ROOT/docs/topology.schema.json" "$tree/share/rocefab/topology.schema.json"
}

@test "the manual page and completion have every option, and uninstall leaves only the user's files" {
	local prefix="$scratch/a user's" name options
	make_in_checkout install PREFIX="$prefix"
	# shellcheck source=.packaging/completion/rocefab
	source "$prefix/share/bash-completion/completions/rocefab"
	sed 's/\\-/-/g' "$prefix/share/man/man1/rocefab.1" >manual

	assert_equal "$(completions rocefab '')" "$(printf '%s\n' --help --version && subcommands)"
	assert_equal "$(completions rocefab pair --los)" --loss
	assert_equal "$(completions rocefab run -- ls --los)" ''
	for name in $(subcommands); do
		options=$(options_of "$name")
		assert_equal "$(completions rocefab "$name" -)" "$options"
		assert_equal "$(sed -En "/^\.SS $name\$/,/^\.S/ s/^.fB(-., )?(--[a-z-]+).*/\2/p" manual)" \
			"$options"
	done
	assert_contains "$(<manual)" '\fB--loss CHANCE\fR'
	assert_contains "$(<manual)" '\fB125\fR'
	assert_contains "$(<manual)" '\fBROCEFAB_HOST\fR'

	touch "$prefix/share/rocefab/topologies/mine.yaml"
	make_in_checkout uninstall PREFIX="$prefix"
	assert_equal "$(find "$prefix" ! -type d)" "$prefix/share/rocefab/topologies/mine.yaml"
	[[ ! -e $prefix/lib/rocefab && ! -e $prefix/share/doc/rocefab ]]
}

@test "after a second install and a move, the pages' links resolve and the guide's programs run" {
	make_in_checkout install PREFIX="$scratch/first"
	make_in_checkout install PREFIX="$scratch/first"
	mv first moved
	assert_links_resolve moved/share/doc/rocefab moved

	cp -r moved/share/doc/rocefab/tests/guide .
	cd guide
	cc -o goodbye goodbye.c -lrdmacm -libverbs
	expect 0 "$scratch/moved/bin/rocefab" run --stats stats.json -- ./both-sides.sh ./goodbye
	assert_stats stats.json '.hosts.h2.cm_messages_sent > 0'

	make_in_checkout uninstall PREFIX="$scratch/moved"
	assert_equal "$(cd "$scratch/moved" && find . ! -type d -o -name '*rocefab*')" ''
}

@test "the packages of 'setup.sh build' have every header that the product includes" {
	local named needed
	command -v dpkg-query || skip 'this system has no dpkg'
	named=$(sed -n "s/^libraries='\(.*\)'/\1/p" "$ROOT/tests/setup.sh")
	# shellcheck disable=SC2086 # one argument for each package
	named+=" $(dpkg-query --show --showformat '${Depends} ' $named)"
	needed=$(cd "$ROOT" && grep -rhoP '^#include <\K[^>]+' wire provider simulator | sort -u |
		while read -r header; do
			[[ ! -e /usr/include/$header ]] || echo "/usr/include/$header"
		done | xargs dpkg-query --search | sed 's/[:,].*//' | sort -u)
	assert_contains "$needed" libibverbs-dev
	assert_equal "$(grep -vxFf <(tr -s ' ,:' '\n' <<<"$named") <<<"$needed")" ''
}

@test "the pages' links resolve in the Debian package" {
	command -v dpkg-shlibdeps || skip 'dpkg-dev is not installed'
	mkdir build
	cp "$BUILD"/rocefab{,-self-test} "$BUILD"/librocefab-*.so build
	expect 0 env --chdir="$ROOT" .packaging/deb.sh "$scratch/build"
	dpkg-deb --extract build/rocefab_*.deb unpacked
	assert_links_resolve unpacked/usr/share/doc/rocefab unpacked
	cmp "$ROOT/.packaging/pytest/pytest_rocefab.py" unpacked/usr/lib/python3/dist-packages/pytest_rocefab.py
	grep -x "Version: $(dpkg-deb --field build/rocefab_*.deb Version)" \
		unpacked/usr/lib/python3/dist-packages/pytest_rocefab.egg-info/PKG-INFO
	[[ -x unpacked/usr/share/cmake/rocefab/run-test.sh ]]
	cmp "$ROOT/LICENSE" unpacked/usr/share/doc/rocefab/copyright
}
