# What programs.bats and tests/apps share. Most of these programs fall back to TCP or shared memory
# in silence, so their exit status proves little: each test also says what the fabric must carry.
#
# The tests hold for any seed. SEED=N tries another.

load "$(dirname "${BASH_SOURCE[0]}")/helpers"

# A program may disconnect while its peer still awaits an ACK, so retries may run out at the end.
NO_PROTOCOL_ERROR='all(.queue_pairs[]; .error == null or .error == "retry count exceeded")'

setup() {
	common_setup
	drop_privileges
	# A lost frame costs 8 ms and a lost CM message 0.5 s: far less than with the kernel's timers.
	echo 'cm: {packet_lifetime: 10, response_timeout: 17}' | tee star.yaml >cable.yaml
	echo 'hosts: [h1, h2]
links: [{endpoints: [h1, h2]}]' >>cable.yaml
	echo 'hosts: [h1, h2, h3, h4]
switches: [s1]
links: [{endpoints: [h1, s1]}, {endpoints: [h2, s1]}, {endpoints: [h3, s1]}, {endpoints: [h4, s1]}]' \
		>>star.yaml
}

# with_and_without_loss CHECK [ARGUMENT...]
# CHECK runs a program with the options in $network, and leaves its statistics in stats.json.
with_and_without_loss() {
	without_loss "$@"
	network=(--stats stats.json --loss 0.5% --seed "${SEED:-1}" "${loss_options[@]}")
	"$@"
	assert_stats stats.json '.drops.loss > 0' '.totals.drops == .drops.loss' "$NO_PROTOCOL_ERROR"
}

# The same, for a program with no closing handshake, which cannot survive the loss of its last ACK.
with_and_without_loss_sparing_acks() {
	local loss_options=(--spare-acks)
	with_and_without_loss "$@"
}

without_loss() {
	network=(--stats stats.json)
	"$@"
	assert_stats stats.json '.totals.drops == 0' "$NO_PROTOCOL_ERROR"
}

# check_pair SERVER CLIENT CONDITION...
# Both succeed, SERVER on h1 and CLIENT on h2, and each jq condition is true of the statistics.
check_pair() {
	expect 0 rocefab pair -t cable.yaml "${network[@]}" "$1" "$2"
	assert_stats stats.json "${@:3}"
}

# received HOST BYTES: prints the condition that at least so much reached that host.
received() {
	echo ".hosts.$1.rx_bytes >= $(($2))"
}
