# Ordinary sockets: each host has its own ports, and traffic between hosts feels the fabric.

load helpers

setup() {
	common_setup
	cp "$ROOT/tests/e2e/sockets.py" .
	drop_privileges
}

# check CLASS: that class of sockets.py passes inside a run.
check() {
	expect 0 rocefab run --hosts 3 -- python3 sockets.py "$1"
}

@test "each host has its own TCP and UDP ports" {
	check Ports
}

# If the shim missed an address, the namespace would keep the traffic from the machine's network.
@test "hosts with chosen addresses see only those" {
	"${as_user[@]}" unshare --map-root-user --net true || skip 'there are no user namespaces'
	echo '{generate: {star: {hosts: 3}}, hosts: {h1: {address: 192.0.2.1}, h2: {address: 192.0.2.9}}}' >net.yaml
	expect 0 unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' - \
		rocefab run -t net.yaml -- python3 sockets.py -k both_ends_agree -k true_sources
	assert_contains "$errors" 'Ran 2 tests'
}

@test "a run shares the machine with its services, its clients and other runs" {
	check Neighbours
}

@test "a stream between hosts behaves as TCP does, at the path's delay and rate" {
	check Streams
}

@test "sockets are silent while there is no path" {
	check Cuts
}

# says LINE OPTION... -- COMMAND...: the run succeeds, and its one line starts so. '' means no line.
says() {
	expect 0 rocefab run "${@:2}"
	[[ $errors == "${1:+rocefab: $1}"${1:+*} && $errors != *$'\n'* ]]
}

@test "a run says when its hosts talked only by sockets, or its impairments met no frame" {
	local rdma='rping -s -C 1 >/dev/null 2>&1 & rocefab wait h1; rocefab exec $0 -- rping -c -C 1 -a h1 2>/dev/null'
	local tcp='listener 7000 >/dev/null & rocefab wait h1; rocefab exec h2 -- listener 7000 h1; wait'
	says 'the hosts talked only by TCP or UDP (2 bytes)' --loss 1% -- bash -c "$tcp"
	says '' --quiet --loss 1% -- bash -c "$tcp"
	says '' -- bash -c "$tcp; $rdma" h2
	says 'the hosts talked only by' --hosts 3 -- bash -c "$tcp; $rdma" h1
	expect 1 rocefab run --expect 'totals.frames == 2' --expect 'totals.data_frames > 0' -- \
		bash -c "cm_peer dial h2; $tcp"
	assert_contains "$errors" 'the hosts talked only by' 'totals.data_frames is 0'
	[[ $errors != *'totals.frames is'* ]]
	says 'the impairments met no frame' --rate 1Gbps -- true
	says '' -- true

	echo '{generate: {star: {hosts: 3, host_links: {delay: 1us}}}, links: [{endpoints: [h3, s1], jitter: 1ns}]}' >net.yaml
	says 'the impairments met no frame' -t net.yaml -- bash -c "$rdma" h2
	assert_contains "$errors" 'such as h3-s1'
	says '' -t net.yaml -- bash -c "$rdma" h3
}
