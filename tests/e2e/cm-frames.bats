#!/usr/bin/env bats
# The connection manager's messages, as tshark reads them beside Soft-RoCE's.

load helpers

setup() {
	common_setup
	drop_privileges
}

# Prints what a message says, apart from identifiers, addresses, and the MTU and timeout of a path.
describe() {
	fields "$1" 'infiniband.mad && !_ws.malformed' _ws.col.Info frame.len udp.{src,dst}port \
		infiniband.bth.{opcode,p_key,destqp} infiniband.deth.{q_key,srcqp} \
		infiniband.mad.{baseversion,mgmtclass,classversion,method,status,attributeid} \
		infiniband.cm.req.{serviceid.prefix,serviceid.protocol,localqkey,transpsvctype} \
		infiniband.cm.req.{remoteresptout,localresptout,maxcmretr,retrcount,rnrretrcount,pkey} \
		infiniband.cm.req.{prim_locallid,prim_remotelid,prim_hoplim,ip_cm.majv,ip_cm.ipv} \
		infiniband.cm.rep.{localqkey,tgtackdelay,failoveracc,rnrretrcount} \
		infiniband.cm.rej.{msgrej,rejinfolen,reason}
}

@test "every kind of exchange reads as Soft-RoCE's does" {
	expect 0 rocefab run --stats stats.json --pcap out.pcap -- sh -ec '
		against() {
			rocefab exec h2 -- cm_peer $1 &
			rocefab wait h2
			cm_peer dial $2
			wait $!
			while rocefab wait --timeout 1ms h2; do :; done
		}
		against serve h2
		against serve fd72:6f63:6566::2
		against reject h2
		cm_peer dial h2
		against "serve --datagram" "--datagram h2"
		cm_peer dial --datagram h2'
	mergecap -a -w rxe.pcap "$ROOT"/tests/captures/{cm-rping,ipv6-cm-rping}.pcap \
		"$ROOT"/tests/captures/cm-{reject-consumer,reject-no-listener}.pcap \
		"$ROOT"/tests/captures/cm-{sidr-udaddy,sidr-no-listener}.pcap
	describe rxe.pcap >theirs
	describe out.pcap | diff theirs -
	assert_stats stats.json "[.hosts[].cm_messages_sent] | add == $(wc -l <theirs)"
	expect 0 python3 - out.pcap <"$ROOT/tests/e2e/check-icrc.py"
}

@test "a client's type of service is the DSCP of every frame, both ways" {
	expect 0 rocefab pair --pcap out.pcap 'cm_peer serve' 'cm_peer dial --tos 104 h1'
	fields out.pcap infiniband ip.src infiniband.bth.opcode ip.dsfield.dscp | sort -u >classes
	diff - <(xargs -L1 <classes) <<-END
		127.47.0.1 100 26
		127.47.0.1 17 26
		127.47.0.1 4 26
		127.47.0.2 100 26
		127.47.0.2 17 26
		127.47.0.2 4 26
	END
}
