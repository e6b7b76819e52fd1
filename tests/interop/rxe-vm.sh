#!/usr/bin/env bash
# A QEMU guest with the Linux kernel's Soft-RoCE driver, which takes commands.
#
#   rxe-vm.sh boot FOLDER KERNEL NETDEV MTU ADDRESS/PREFIX...
#   rxe-vm.sh exec FOLDER SCRIPT
#
# `boot` becomes QEMU, under software emulation. KERNEL is an unpacked Debian kernel package, and
# NETDEV is QEMU's -netdev without an id. The guest has the device rxe0 on eth0. It sees this
# machine's files and PATH, but its writes stay in its own memory, except in FOLDER (its /run/vm).
#
# `exec` waits for the boot, has bash -e run SCRIPT as the guest's root, and gives its output and
# status; 125 means that the guest has stopped. Ending `exec` ends SCRIPT. There is no time limit.
set -euo pipefail

NINE_P=trans=virtio,version=9p2000.L,msize=512000

die() {
	echo "rxe-vm: $*" >&2
	exit 125
}

# The first stage mounts this machine's root under an overlay in memory.
make_initrd() {
	local tree=$folder/initrd module
	mkdir -p "$tree"/{host,ram,root}
	cp "$(command -v busybox)" "$tree"
	{
		echo '#!/busybox sh'
		modprobe -d "$kernel" -S "$release" -a --show-depends virtio_pci 9pnet_virtio 9p overlay |
			awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
			while read -r module; do
				cp "$module" "$tree"
				echo "/busybox insmod /${module##*/}"
			done
		cat <<-END
			/busybox mount -t 9p -o $NINE_P,ro,cache=loose host /host
			/busybox mount -t tmpfs ram /ram
			/busybox mkdir /ram/upper /ram/work
			/busybox mount -t overlay -o lowerdir=/host,upperdir=/ram/upper,workdir=/ram/work root /root
			/busybox mount -t tmpfs run /root/run
			/busybox mkdir /root/run/vm
			/busybox mount -t 9p -o $NINE_P folder /root/run/vm
			exec /busybox switch_root /root /bin/bash /run/vm/init
		END
	} >"$tree/init"
	chmod +x "$tree/init"
	(cd "$tree" && find . | cpio --quiet -o -H newc -R 0:0) >"$folder/initrd.cpio"
}

# The second stage is the guest's process 1.
guest_set_up() {
	local address
	export PATH HOME=/root LD_LIBRARY_PATH=$libraries
	busybox mount -t proc proc /proc
	busybox mount -t sysfs sys /sys
	busybox mount -t devtmpfs dev /dev
	busybox mkdir -p /dev/shm "/lib/modules/$release"
	busybox ln -s /proc/self/fd /dev/fd
	busybox mount --bind "$kernel/lib/modules/$release" "/lib/modules/$release"
	ulimit -l unlimited

	modprobe -a crc32_generic rdma_rxe rdma_ucm virtio_net
	echo 0 >/proc/sys/net/ipv6/conf/eth0/accept_dad
	ip link set lo up
	ip link set eth0 mtu "$mtu" up
	for address in "${addresses[@]}"; do
		ip address add "$address" dev eth0
	done
	rdma link add rxe0 type rxe netdev eth0
}

# Orders come by the second serial port. Each job is a process group.
guest_serve() {
	local order job
	local -A groups
	set -m +e
	exec </dev/ttyS1
	: >/run/vm/ready
	while read -r order job; do
		if [[ $order == stop ]]; then
			kill -KILL -- "-${groups[$job]}"
			continue
		fi
		{
			bash -e "/run/vm/$job" &>"/run/vm/$job.output"
			echo $? >"/run/vm/$job.status"
		} </dev/null &
		groups[$job]=$!
	done
}

boot() {
	local kernel netdev=$2 mtu=$3 addresses=("${@:4}") libraries=${RXE_VM_LIBRARIES-} release mac
	local share=local,security_model=none,multidevs=remap
	kernel=$(realpath "$1")
	release=$(ls "$kernel/lib/modules")
	mac=$(md5sum <<<"${addresses[*]}" | sed -E 's/(..)(..)(..).*/52:54:00:\1:\2:\3/')
	PATH=$PATH:/usr/sbin:/sbin

	mkdir -p "$folder"
	echo $$ >"$folder/pid"
	make_initrd
	mkfifo "$folder/orders.in"
	: >"$folder/orders.out"
	{
		declare -p PATH addresses kernel libraries mtu release
		declare -f guest_set_up guest_serve
		echo 'set -e; guest_set_up; guest_serve'
	} >"$folder/init"
	# With ERMS the kernel would copy and clear memory a byte at a time, which is slow to emulate.
	exec qemu-system-x86_64 -accel tcg -cpu max,-erms -m 2G -nodefaults -display none -no-reboot \
		-serial "file:$folder/console" -serial "pipe:$folder/orders" \
		-netdev "$netdev,id=nic" -device "virtio-net-pci,netdev=nic,mac=$mac,romfile=" \
		-kernel "$kernel/boot/vmlinuz-$release" -initrd "$folder/initrd.cpio" \
		-append 'console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests' \
		-virtfs "$share,mount_tag=host,path=/,readonly=on" \
		-virtfs "$share,mount_tag=folder,path=${folder//,/,,}" </dev/null
}

await() {
	until test "$@"; do
		[[ ! -s $folder/pid ]] || grep -qs '^State:.[^ZX]' "/proc/$(<"$folder/pid")/status" ||
			die "the guest has stopped: $(tail -n 40 "$folder/console")"
		sleep 0.05
	done
}

# Opened for reading too, the pipe never waits for a guest that has gone.
order() {
	echo "$1 ${job##*/}" 1<>"$folder/orders.in"
}

execute() {
	await -e "$folder/ready"
	job=$(mktemp "$folder/job.XXXXXX")
	printf '%s\n' "$1" >"$job"
	: >"$job.output"
	trap '[[ -s $job.status ]] || order stop; cat "$job.output"' EXIT
	order start
	await -s "$job.status"
	exit "$(<"$job.status")"
}

folder=$(realpath -m "${2:-.}")
if [[ ${1-} == boot ]] && (($# >= 6)); then
	boot "${@:3}"
elif [[ ${1-} == exec ]] && (($# == 3)); then
	execute "$3"
else
	die "usage: boot FOLDER KERNEL NETDEV MTU ADDRESS/PREFIX..., or exec FOLDER SCRIPT"
fi
