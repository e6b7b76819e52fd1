#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that are missing for the named jobs. With nothing missing
# it changes nothing, and needs no root.
#
# With --unpack 'PACKAGE...' FOLDER it only puts the packages' files in FOLDER, so no service is
# started. The libraries that they need, and that the machine lacks, go there too.
# With --sysroot ARCHITECTURE FOLDER it unpacks there the unit tests' libraries for another
# architecture, of which the machine's own packages and lists learn nothing.
set -euo pipefail

libraries='libc6-dev libibverbs-dev librdmacm-dev libev-dev libisal-dev libjansson-dev libpcap-dev libyaml-dev'
build="gcc make $libraries"
declare -A packages=(
	[build]="$build"
	[deb]="$build dpkg-dev"
	[coverage]="$build libcriterion-dev gcovr"
	[arm64]="make gcc-aarch64-linux-gnu qemu-user"
	[fresh]="debootstrap debian-archive-keyring git"
	[fuzz]="$build clang libclang-rt-dev python3"
	[soak]="$build jq"
	[demo]="$build perftest jq"
	[tour]="$build perftest ibverbs-utils rdmacm-utils tshark"
	[bench]="$build perftest jq qperf time valgrind libcriterion-dev strace rdmacm-utils openmpi-bin libopenmpi-dev"
	[test]="$build perftest jq ibverbs-utils infiniband-diags rdmacm-utils libcriterion-dev bats parallel iproute2 bsdutils procps python3 python3-pyverbs tshark graphviz"
	[apps]="$build perftest tshark jq bats rdmacm-utils iperf netcat-traditional qperf libfabric-bin ucx-utils openmpi-bin libopenmpi-dev fio qemu-utils qemu-block-extra libcriterion-dev libfabric-dev libjemalloc2 libtcmalloc-minimal4 default-jdk-headless g++ libgloo-dev python3 gdb valgrind ibverbs-utils python3-pytest python3-yaml cmake"
	[interop]="$build jq bats perftest ibverbs-utils ibverbs-providers rdmacm-utils iproute2 qemu-system-x86 busybox-static cpio kmod openmpi-bin libopenmpi-dev libtirpc3"
	[smb]="$build xz-utils libelf1 libglib2.0-0 libnl-genl-3-200"
	[browser]="$build perftest jq bats chromium fonts-dejavu-core"
	[lint]="$build libopenmpi-dev libfabric-dev libcriterion-dev clang clang-format clang-tidy shellcheck lua-check flake8 mypy python3-pytest"
)

fail() {
	echo "$0: $*" >&2
	exit 1
}

if [[ ${1-} == --unpack ]]; then
	(($# == 3)) || fail "usage: --unpack 'PACKAGE...' FOLDER"
	mkdir -p "$3"
	cd "$3"
	read -ra names <<<"$2"
	mapfile -t needed < <(apt-get --simulate install --no-install-recommends "${names[@]}" |
		sed -En 's/^Inst (lib[^ ]*) \(.*/\1/p')
	apt-get -qq download "${names[@]}" "${needed[@]}" ||
		fail "cannot download $2; 'apt-get update' may help"
	for package in *.deb; do
		dpkg-deb --extract "$package" .
		rm "$package"
	done
	exit
fi

if [[ ${1-} == --sysroot ]]; then
	(($# == 3)) || fail "usage: --sysroot ARCHITECTURE FOLDER"
	state=$(mktemp -d)
	trap 'rm -rf "$state"' EXIT
	chmod 755 "$state"
	mkdir -p "$state"/{lists,archives}/partial "$3"
	touch "$state/status"
	apt_get=(apt-get -qq -o "APT::Architecture=$2" -o "APT::Architectures=$2" -o Debug::NoLocking=1
		-o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state")
	"${apt_get[@]}" update || echo "$0: going on with the package lists that there are" >&2
	read -ra names <<<"$libraries libcriterion-dev"
	"${apt_get[@]}" install --yes --download-only --no-install-recommends "${names[@]}"
	for package in "$state"/archives/*.deb; do
		dpkg-deb --extract "$package" "$3"
	done
	# An absolute link would lead out of the folder.
	find "$3" -lname '/*' -printf '%p %l\n' | while read -r link target; do
		ln -sfnr "$3$target" "$link"
	done
	exit
fi

(($#)) || fail "name one or more of: ${!packages[*]}"
wanted=()
for job in "$@"; do
	[[ -n ${packages[$job]-} ]] || fail "unknown job '$job'; choose from: ${!packages[*]}"
	read -ra names <<<"${packages[$job]}"
	wanted+=("${names[@]}")
done

if ! command -v apt-get >/dev/null; then
	echo "$0: there is no apt-get, so install your system's equivalents of: ${wanted[*]}" >&2
	exit 0
fi

mapfile -t missing < <(comm -23 <(printf '%s\n' "${wanted[@]}" | sort -u) \
	<(dpkg-query -Wf '${db:Status-Status} ${Architecture} ${Package}\n' |
		sed -En "s/^installed (all|$(dpkg --print-architecture)) //p" | sort -u))
((${#missing[@]})) || exit 0

as_root=()
if ((EUID != 0)); then
	command -v sudo >/dev/null || fail "there is no sudo; as root, run: apt-get install ${missing[*]}"
	as_root=(sudo)
fi

echo "Installing ${missing[*]}" >&2
apt_get=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
# One broken source among the machine's should not stop an install that does not need it.
"${apt_get[@]}" update || echo "$0: going on with the package lists that there are" >&2
"${apt_get[@]}" install --yes --no-install-recommends "${missing[@]}"
