#!/usr/bin/env bash
# Proves the README's commands in a fresh root of Debian, by running the RUN lines of
# .packaging/Containerfile there. Those before its USER line add only make, sudo and a user.
#
# Usage: tests/fresh.sh prove FOLDER RELEASE    creates a root, runs the user's lines in it, such as
#                                               `make demo` and `make test`, tries the package of
#                                               `make deb` there, and removes the root
#        tests/fresh.sh create FOLDER RELEASE   creates a root and keeps it
#        tests/fresh.sh run FOLDER COMMAND...   copies the work tree's tracked files into a root, and
#                                               runs COMMAND among them as an ordinary user with sudo
#
# The mirror and the download settings are those of the machine's apt. MIRROR names another mirror.
# Every mount is made in a private mount namespace, so the machine never sees one under FOLDER.
set -euo pipefail

script=$(realpath "$0")
work_tree=${script%/tests/*}
recipe=$work_tree/.packaging/Containerfile
user=$(sed -n 's/^USER //p' "$recipe")
checkout=$(sed -n 's/^WORKDIR //p' "$recipe")
mapfile -t root_steps < <(sed -n '1,/^USER / s/^RUN //p' "$recipe")
mapfile -t user_steps < <(sed -n '/^USER /,$ s/^RUN //p' "$recipe")

fail() {
	echo "$0: $*" >&2
	exit 1
}

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# in_namespace FUNCTION ARGUMENT...: calls a function of this script as root, with private mounts.
in_namespace() {
	as_root unshare --mount --propagation private "$script" --in-namespace "$@"
}

# Prints the address from which the machine takes Debian's main archive.
find_mirror() {
	# shellcheck disable=SC2016 # apt expands the field
	apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Component: main' | sed -n 1p
}

# bootstrap ROOT RELEASE MIRROR: fills an empty folder. Runs in the namespace.
bootstrap() {
	local root=$1 release=$2 mirror=$3 step

	# debootstrap downloads with wget, which takes its proxy from the environment.
	eval "$(apt-config shell http_proxy Acquire::http::Proxy https_proxy Acquire::https::Proxy)"
	export http_proxy https_proxy
	debootstrap --variant=minbase --force-check-gpg "$release" "$root" "$mirror" |
		sed -n '/^[EW]: /p'

	# The rest of apt's settings are left out, since their hooks name the machine's programs.
	apt-config dump --no-empty Acquire | sed '/^Acquire::IndexTargets/d' \
		>"$root/etc/apt/apt.conf.d/90machine"
	cp /etc/hosts "$root/etc/hosts"
	# The root shares the machine's network, so no package may start a service.
	install /dev/stdin "$root/usr/sbin/policy-rc.d" <<<$'#!/bin/sh\nexit 101'
	for step in "${root_steps[@]}"; do
		env --ignore-environment PATH=/usr/sbin:/usr/bin chroot "$root" sh -c "$step" </dev/null >/dev/null
	done
}

# enter ROOT COMMAND...: becomes COMMAND, as the user, in the checkout. Runs in the namespace.
enter() {
	local root=$1

	mount --bind "$root" "$root"
	mount --types proc proc "$root/proc"
	mount --rbind /sys "$root/sys"
	mount --rbind /dev "$root/dev"
	# Under chroot the kernel would refuse the user namespaces that some tests make.
	cd "$root"
	pivot_root . mnt
	hash -r
	umount --lazy /mnt
	cd "$checkout"
	exec env --ignore-environment setpriv --reuid="$user" --regid="$user" --init-groups \
		env HOME="/home/$user" USER="$user" LOGNAME="$user" PATH=/usr/local/bin:/usr/bin:/bin \
		LANG=C.UTF-8 TERM="${TERM:-dumb}" "${@:2}"
}

# create ROOT RELEASE
create() {
	local mirror=${MIRROR:-$(find_mirror)}

	[[ $mirror ]] || fail "apt knows no Debian mirror; run 'apt-get update', or set MIRROR"
	echo "Creating a root of $2 in $1" >&2
	mkdir -p "$1"
	in_namespace bootstrap "$1" "$2" "$mirror"
}

# run ROOT COMMAND...
run() {
	local root=$1

	[[ -e $root/etc/sudoers.d/$user ]] || fail "$root is not a root that this script created"
	# Only the build is kept from the last run, so that a deleted file does not linger.
	git -C "$work_tree" ls-files -z |
		tar --create --directory "$work_tree" --ignore-failed-read --null --files-from - |
		as_root chroot --userspec="$user:$user" "$root" sh -ec "
			mkdir -p $checkout
			find $checkout -mindepth 1 -maxdepth 1 ! -name build -exec rm -r {} +
			tar --extract --directory $checkout"
	in_namespace enter "$@"
}

# prove_package ROOT: installs the Debian package in place of the checkout, and uses it on both clocks.
prove_package() {
	# shellcheck disable=SC2016 # the root's shell expands these
	run "$1" sh -ec '
		sudo make uninstall
		make deb
		sudo dpkg --install build/rocefab_*.deb
		cd && rm -rf "$OLDPWD"
		rocefab doctor
		for clock in real virtual; do
			rocefab pair --time $clock --rate 10Gbps --expect "totals.drops == 0" \
				"ib_write_bw -F -n 100" "ib_write_bw -F -n 100 h1"
		done'
}

if [[ ${1-} == --in-namespace ]]; then
	"${@:2}"
	exit
fi

case ${1-}:$# in
prove:3 | create:3)
	root=$(realpath --canonicalize-missing "$2")
	[[ ! -e $root ]] || fail "$root exists; remove it as root, or name another folder"
	# The files belong to root, so an ordinary user's `make clean` could not remove them.
	trap 'as_root rm -rf --one-file-system "$root"' EXIT
	# A signal may not reach the processes of root, so stop when the step that is running has ended.
	trap 'exit 1' HUP INT TERM
	create "$root" "$3"
	if [[ $1 == create ]]; then
		trap - EXIT
		exit
	fi
	for step in "${user_steps[@]}"; do
		run "$root" sh -c "$step"
		echo "'$step' passes in a fresh root of $3"
	done
	prove_package "$root"
	echo "The Debian package runs both clocks in a fresh root of $3"
	;;
run:*)
	(($# >= 3)) || fail "usage: run FOLDER COMMAND..."
	run "$(realpath "$2")" "${@:3}"
	;;
*)
	fail "usage: prove FOLDER RELEASE | create FOLDER RELEASE | run FOLDER COMMAND..."
	;;
esac
