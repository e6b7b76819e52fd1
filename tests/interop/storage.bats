#!/usr/bin/env bats
# The kernel's storage protocols. Two guests and one of rocefab's hosts share a switch.

load helpers

H1=192.0.2.1 G1=192.0.2.11 G2=192.0.2.12
MIB=4

setup_file() {
	make_namespace
	cd "$BATS_FILE_TMPDIR" || return
	cat >network.yaml <<-END
		hosts:
		  h1: {address: $H1}
		  g1: {address: $G1, guest: true}
		  g2: {address: $G2, guest: true}
		switches: {s1: {buffer: 512KB, pfc: true}}
		links: [{endpoints: [h1, s1]}, {endpoints: [g1, s1]}, {endpoints: [g2, s1]}]
	END
	for_the_file "${as_user[@]}" rocefab run -t network.yaml -- \
		sh -c 'echo "$ROCEFAB_DIR" >folder && exec sleep infinity'
	eventually test -s folder
	FABRIC=$(<folder)
	export FABRIC
	boot g1 "stream,server=off,addr.type=unix,addr.path=$FABRIC/g1.sock" 4192 "$G1/24"
	boot g2 "stream,server=off,addr.type=unix,addr.path=$FABRIC/g2.sock" 4192 "$G2/24"
	await_boot g1
	await_boot g2
}

fabric() {
	ROCEFAB_DIR=$FABRIC rocefab "$@"
}

teardown() {
	fabric link g1 s1 up
	fabric link g1 s1 loss=0
	fabric pause g2 1us
	if [[ ! ${BATS_TEST_COMPLETED-} ]]; then
		in_guest g1 'dmesg | tail -n 20'
		in_guest g2 'dmesg | tail -n 20'
	fi
	common_teardown
}

# statistic PATH: its value now.
statistic() {
	fabric stats --json | jq "$1"
}

# exceeds PATH VALUE
exceeds() {
	[[ $(statistic "$1 > $2") == true ]]
}

# round_trip FILE: a script that writes new data to FILE, past every cache, and reads it back.
round_trip() {
	cat <<-END
		head -c ${MIB}M /dev/urandom >/run/data
		dd if=/run/data of=$1 bs=256k oflag=direct conv=fsync,notrunc status=none
		dd if=$1 of=/run/copy bs=256k iflag=direct count=$((MIB * 4)) status=none
		cmp /run/data /run/copy
		md5sum </run/data >/run/vm/sum
	END
}

# check_storage FILE [DISTURBANCE...]
# g1 makes a round trip, by RDMA. DISTURBANCE starts it with `go`, and judges its own effect.
check_storage() {
	local sent received
	sent=$(statistic .hosts.g1.tx_bytes) received=$(statistic .hosts.g1.rx_bytes)
	file=$1
	"${@:2}"
	expect_exit 0 "$pid" || fail "$(<output)"
	exceeds .hosts.g1.tx_bytes "$sent + $MIB * 1048576"
	exceeds .hosts.g1.rx_bytes "$received + $MIB * 1048576"
}

go() {
	start "$VM" exec "$BATS_FILE_TMPDIR/g1" "$(round_trip "$file")" >output 2>&1
}

under_loss() {
	local before
	before=$(statistic .drops.loss)
	fabric link g1 s1 loss=1%
	go
	eventually is_gone "$pid"
	fabric link g1 s1 loss=0
	exceeds .drops.loss "$before"
}

# The link is down until the transfer has lost a frame to that.
across_a_flap() {
	local before
	before=$(statistic .drops.link_down)
	fabric link g1 s1 down
	go
	eventually exceeds .drops.link_down "$before"
	fabric link g1 s1 up
}

# g2 pauses until the switch has passed that on to g1. On a busy machine g1 may be too slow to fill
# the switch's buffer in one round trip, and then makes another.
under_pauses() {
	local pauses='(.ports[] | select(.from == "s1" and .to == "g1") | .pause_frames)' before
	before=$(statistic "$pauses")
	go
	until exceeds "$pauses" "$before"; do
		if is_gone "$pid"; then
			expect_exit 0 "$pid" || fail "$(<output)"
			go
		fi
		fabric pause g2 200ms
		sleep 0.25
	done
}

# assert_stored GUEST FILE: the data of the last round trip are in the server's own file.
assert_stored() {
	in_guest "$1" "head -c ${MIB}M $2 | md5sum"
	assert_equal "$output" "$(<"$BATS_FILE_TMPDIR/g1/sum")"
}

# load_module FILE: a script that loads a module from outside the kernel's package.
load_module() {
	echo "modprobe -a $(modinfo --field depends "$1" | tr , ' '); insmod $1"
}

# count_rdma: sets $sent_packets, $received_packets and $messages from g1's Soft-RoCE device.
# The messages are its completed sends and receives.
count_rdma() {
	local sends receives
	in_guest g1 'cd /sys/class/infiniband/rxe0/ports/1/hw_counters
		cat sent_pkts rcvd_pkts rdma_sends rdma_recvs | xargs'
	read -r sent_packets received_packets sends receives <<<"$output"
	messages=$((sends + receives))
}

# check_one_sided FILE [DISTURBANCE...]
# As check_storage, and the data travel in RDMA reads and writes: Soft-RoCE counts a packet each way
# for every 4 KiB, which rules out TCP, and far fewer messages than packets.
check_one_sided() {
	local packets=$((MIB * 256)) least_sent least_received most_messages
	count_rdma
	least_sent=$((sent_packets + packets))
	least_received=$((received_packets + packets))
	most_messages=$((messages + packets / 2))
	check_storage "$@"
	count_rdma
	((sent_packets >= least_sent && received_packets >= least_received)) ||
		fail 'the data did not travel by RDMA'
	((messages <= most_messages)) || fail 'the data travelled in sends'
}

@test "iSER: the kernel's initiator and tgt on rocefab, also under loss and across a link flap" {
	local target=iqn.2001-04.com.example:disk initiator=iqn.2001-04.com.example:g1 disturbance
	truncate -s "${MIB}M" disk
	cat >script <<-END
		export TGT_IPC_SOCKET=$PWD/tgt.socket
		tgtd -f --iser pool_sz_mb=64 &
		trap 'kill -KILL \$!' EXIT TERM
		until tgtadm --op show --mode system >/dev/null 2>&1; do kill -0 \$!; sleep 0.02; done
		tgtadm --lld iser --op new --mode target --tid 1 -T $target
		tgtadm --lld iser --op new --mode logicalunit --tid 1 --lun 1 -b $PWD/disk
		tgtadm --lld iser --op bind --mode target --tid 1 -I ALL
		tgtadm --lld iser --op bind --mode target --tid 1 --initiator-name $initiator
		touch ready
		wait
	END
	start env ROCEFAB_DIR="$FABRIC" rocefab exec h1 -- sh -e script
	eventually test -e ready
	in_guest g1 "
		modprobe -a ib_iser sd_mod
		mkdir -p /etc/iscsi /run/lock/iscsi
		echo InitiatorName=$initiator >/etc/iscsi/initiatorname.iscsi
		touch /etc/iscsi/iscsid.conf
		iscsid
		node='iscsiadm -m node -T $target -p $H1'
		\$node -o new
		\$node -o update -n iface.transport_name -v iser
		\$node --login
		until [[ -b /dev/sda ]]; do sleep 0.1; done"
	for disturbance in go under_loss across_a_flap; do
		check_storage /dev/sda "$disturbance"
		assert_equal "$(md5sum <disk)" "$(<"$BATS_FILE_TMPDIR/g1/sum")"
	done
	in_guest g1 'iscsiadm -m node --logout'
}

@test "NVMe over Fabrics between guests, also under loss and pauses" {
	local disturbance
	in_guest g2 "
		modprobe nvmet_rdma
		mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
		truncate -s ${MIB}M /run/nvme.disk
		cd /sys/kernel/config/nvmet
		mkdir -p subsystems/disk/namespaces/1 ports/1
		echo 1 >subsystems/disk/attr_allow_any_host
		cd subsystems/disk/namespaces/1
		echo -n /run/nvme.disk >device_path
		echo 1 >buffered_io
		echo 1 >enable
		cd /sys/kernel/config/nvmet/ports/1
		echo rdma >addr_trtype
		echo ipv4 >addr_adrfam
		echo $G2 >addr_traddr
		echo 4420 >addr_trsvcid
		ln -s /sys/kernel/config/nvmet/subsystems/disk subsystems"
	in_guest g1 "
		modprobe nvme_rdma
		echo transport=rdma,traddr=$G2,trsvcid=4420,nqn=disk,keep_alive_tmo=120 >/dev/nvme-fabrics
		until [[ -b /dev/nvme0n1 ]]; do sleep 0.1; done"
	for disturbance in go under_loss under_pauses; do
		check_storage /dev/nvme0n1 "$disturbance"
		assert_stored g2 /run/nvme.disk
	done
	in_guest g1 'echo 1 >/sys/class/nvme/nvme0/delete_controller'
}

@test "NFS over RDMA between guests, also under loss and pauses" {
	local disturbance
	in_guest g2 "
		modprobe -a nfsd rpcrdma
		mkdir -p /run/export /var/lib/nfs/v4recovery
		touch /var/lib/nfs/{etab,rmtab}
		mount -t tmpfs export /run/export
		mount -t nfsd nfsd /proc/fs/nfsd
		exportfs -i -o rw,insecure,no_root_squash,fsid=0 $G1:/run/export
		rpc.mountd -N 2 -N 3
		rpc.nfsd -N 3 --grace-time 10 --rdma=20049 2"
	in_guest g1 "
		modprobe -a nfsv4 rpcrdma
		mkdir /run/nfs
		busybox mount -t nfs4 -o vers=4.2,proto=rdma,port=20049,addr=$G2,clientaddr=$G1 $G2:/ /run/nfs"
	for disturbance in go under_loss under_pauses; do
		check_storage /run/nfs/file "$disturbance"
		assert_stored g2 /run/export/file
	done
	in_guest g1 'umount /run/nfs'
}

# The target names its port by its first GID, and an initiator by the second half of that one's.
@test "SRP between guests, also under loss and pauses" {
	local disturbance initiator
	in_guest g1 'tr -d : </sys/class/infiniband/rxe0/ports/1/gids/0'
	initiator=0x0000000000000000${output:16}
	in_guest g2 "
		modprobe -a target_core_file ib_srpt
		mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
		disk=/sys/kernel/config/target/core/fileio_0/disk
		mkdir -p \$disk /sys/kernel/config/target/srpt
		echo fd_dev_name=/run/srp.disk,fd_dev_size=$((MIB << 20)) >\$disk/control
		echo 1 >\$disk/enable
		cd /sys/kernel/config/target/srpt
		echo 5555 >discovery_auth/rdma_cm_port
		group=0x\$(tr -d : </sys/class/infiniband/rxe0/ports/1/gids/0)/tpgt_1
		mkdir -p \$group/lun/lun_0 \$group/acls/$initiator/lun_0
		ln -s \$disk \$group/lun/lun_0
		ln -s \$PWD/\$group/lun/lun_0 \$group/acls/$initiator/lun_0
		echo 1 >\$group/enable
		tr -d : </sys/class/infiniband/rxe0/node_guid"
	in_guest g1 "
		modprobe -a ib_srp sd_mod
		echo id_ext=$output,ioc_guid=$output,dest=$G2:5555 \
			>/sys/class/infiniband_srp/srp-rxe0-1/add_target
		until disk=\$(grep -ls LIO-ORG /sys/block/*/device/vendor | cut -d/ -f4); [[ -b /dev/\$disk ]]; do
			sleep 0.1
		done
		ln -s \$disk /dev/srp"
	for disturbance in go under_loss under_pauses; do
		check_storage /dev/srp "$disturbance"
		assert_stored g2 /run/srp.disk
	done
}

# bats test_tags=smb
@test "SMB Direct between guests, also under loss and pauses" {
	local smb=$BUILD/guest/smb/${KERNEL##*/} disturbance
	[[ -d $smb ]] || skip "'make test-interop-smb' builds the modules for this test"
	in_guest g2 "
		$(load_module "$smb/ksmbd.ko")
		mkdir -p /run/share /etc/ksmbd
		mount -t tmpfs share /run/share
		printf '%s\n' '[share]' 'path = /run/share' 'read only = no' >/etc/ksmbd/ksmbd.conf
		$smb/usr/sbin/ksmbd.adduser --add-user=root --password=test
		$smb/usr/sbin/ksmbd.mountd
		until rdma resource show cm_id | grep -q 'LISTEN.*:445 '; do sleep 0.1; done"
	in_guest g1 "
		$(load_module "$smb/cifs.ko")
		mkdir /run/smb
		busybox mount -t cifs -o vers=3.1.1,rdma,ip=$G2,username=root,password=test //$G2/share /run/smb"
	for disturbance in go under_loss under_pauses; do
		check_one_sided /run/smb/file "$disturbance"
		assert_stored g2 /run/share/file
	done
	in_guest g1 'umount /run/smb'
}
