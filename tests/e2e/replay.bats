#!/usr/bin/env bats
# --record, --faults, shrink and explore.

# Virtual time cannot have a sanitizer's runtime in every process.
# bats file_tags=no-asan,no-tsan

load helpers

setup() {
	[[ $(uname -m) == x86_64 ]] || skip 'virtual time is for x86-64'
	common_setup
}

# both COMMAND: a script for a run, with COMMAND as the server on h1 and `COMMAND h1` on h2.
both() {
	echo "$1 >/dev/null & rocefab wait h1; rocefab exec h2 -- $1 h1 >/dev/null && wait \$!"
}

# assert_replays 'NETWORK' 'FAULTS' SCRIPT
# Records SCRIPT under both sets of options. A replay with only the first must be the same run, must
# use every rule, and must give the same record.
assert_replays() {
	local network faults status=0
	read -ra network <<<"$1"
	read -ra faults <<<"$2"
	timeout "$TIME_LIMIT" rocefab run --time virtual "${network[@]}" "${faults[@]}" --record first.yaml \
		--stats first.json -- sh -c "$3" </dev/null || status=$?
	expect "$status" rocefab run "${network[@]}" --faults first.yaml --record second.yaml \
		--stats second.json -- sh -c "$3" </dev/null
	[[ $errors != *never* ]]
	assert_stats second.json ".digest == $(jq .digest first.json)" .time.exact '.totals.frames > 0' \
		'every(.faults[]; .actions > 0)'
	diff first.yaml second.yaml
}

@test "a replay of every kind of chance on two links is the same run" {
	echo '{generate: {star: {hosts: 2}}, defaults: {link: {rate: 10Gbps, delay: 2us, jitter: 1us, loss: 2%,
		duplicate: 10%, reorder: 1%, corrupt: 1%, bit_error_rate: 1e-7}}}' >net.yaml
	assert_replays '-t net.yaml' '--seed 5' "$(both 'transfer mix --rounds 3 --qps 2')"
	assert_contains "$(<first.yaml)" 'seed: 5' 'link: [h2, s1]' 'connection: 2' 'copy: 1' \
		'was lost' 'was doubled' 'was corrupted' 'was late by 100 us' "h1's NAK of h2's"
}

@test "so is one of CM messages, UD datagrams and UDP datagrams" {
	assert_replays '--delay 1us' '--loss 30% --seed 2' \
		'rping -s -C 3 & rocefab wait h1; rocefab exec h2 -- rping -c -C 3 -a h1'
	grep -q 'cm: ' first.yaml
	assert_replays '--delay 1us' '--loss 5%' "$(both 'transfer ud')"
	grep -q 'ud_qp: 1' first.yaml
	cat >udp.py <<-'END'
		import os, socket
		udp = socket.socket(type=socket.SOCK_DGRAM)
		udp.bind(("", 7000))
		os.system("rocefab exec h2 -- bash -c 'for n in $(seq 30); do echo $n >/dev/udp/h1/7000; done; sleep 1'")
		open("received", "ab").write(b"".join(udp.recv(9).strip() for _ in range(10)) + b"\n")
	END
	assert_replays '--delay 1us' '--loss 20%' "$(both 'ib_write_lat -F -n 5'); python3 udp.py"
	assert_equal "$(uniq -c received | awk '{ print $1 }')" 2
	grep -q 'socket: udp' first.yaml
}

@test "so is one of verbs, events and rules that give commands" {
	cat >net.yaml <<-'END'
		generate: {star: {hosts: 2}}
		defaults: {link: {rate: 1Gbps}}
		faults:
		  - {match: {verb: query_port, host: h1, nth: 100}, do: {fail: EIO}}
		  - {match: {verb: post_send, host: h2, nth: 20}, do: pause h1 1ms}
		  - {match: {verb: post_send, nth: 90}, do: {complete: general_err}}
		  - {match: {from: h2, every: 400}, do: {delay: 50us}}
		  - {match: {opcode: ack, nth: 9}, do: link h2 s1 down}
		events:
		  - {at: 1ms, link: [h1, s1], set: {delay: 5us}}
		  - {at: 20ms, link: [h2, s1], set: up}
	END
	assert_replays '-t net.yaml' '' "$(both 'ib_write_bw -F -n 100')"
	assert_contains "$(<first.yaml)" "h1 paused its link at h2's 20th ibv_post_send" \
		"h2's 90th work request completed with general_err" 'after 20 ms, the link between h2 and s1 came up' \
		"the link between h2 and s1 went down at h1's ACK of" 'was held up for 50 us'
	[[ $(<first.yaml) != *query_port* ]]
}

@test "what the command does itself is a comment, and is not done twice in the replay" {
	assert_replays '--delay 1us' '--loss 1%' "rocefab fault add '{match: {opcode: ack, nth: 2}, do: {delay: 1ms}}'
		$(both 'ib_write_bw -F -n 50 -Q 1'); rocefab fault clear; rocefab pause h1 1ms; $(both 'ib_write_bw -F -n 50')"
	assert_equal "$(grep -c '# COMMAND itself' first.yaml)" 2
}

@test "--fault adds to the topology's faults and to the links' chance" {
	expect_pair 0 'ib_write_bw -F -n 50' --time virtual --loss 2% \
		--set 'faults=[{match: {opcode: ack, nth: 1}, do: duplicate}]' \
		--fault '{match: {opcode: rdma_write, nth: 1}, do: drop}'
	assert_stats stats.json '.drops.loss > 0' '[.faults[].actions] == [1, 1]'
}

@test "--faults turns chance off, and reports a rule that no longer matches" {
	printf '# None is left.\n' >none.yaml
	expect_transfer 'mix --rounds 1' --loss 50% --faults none.yaml
	assert_stats stats.json '.totals.drops == 0'
	printf -- '\xef\xbb\xbf- {match: {connection: 1, psn: 0, attempt: 1, from: h2, opcode: rdma_write}, do: drop}\r\n' >two.yaml
	echo '- {match: {connection: 9, psn: 0}, do: drop}' >>two.yaml
	expect_pair 0 'ib_write_bw -F -n 5' --faults two.yaml --time virtual
	assert_stats stats.json '.totals.drops == 1'
	assert_contains "$errors" 'two.yaml:2: this fault never matched'
	printf '# Lines may end with CR alone.\r- {match: {}, do: drop}\r' >one.yaml
	expect 0 rocefab run --faults one.yaml -- rocefab fault list
	assert_contains "$output" 'do: drop'
}

@test "a bad file of faults is refused with its line" {
	printf 'seed: 1\nfaults:\n  - {match: {from: h7}, do: drop}\n' >bad.yaml
	expect 125 rocefab run --faults bad.yaml -- touch started
	assert_contains "$errors" "bad.yaml:3: unknown host 'h7'"
	echo 'hosts: [h1]' >bad.yaml
	expect 125 rocefab run --faults bad.yaml -- touch started
	assert_contains "$errors" "bad.yaml:1: unknown key 'hosts' in a file of faults"
	expect 125 rocefab run --record bad.yaml -- touch started
	[[ ! -e started && $(<bad.yaml) == 'hosts: [h1]' ]]
}

@test "shrink keeps only the faults that the failure needs, and tells their story" {
	cat >net.yaml <<-'END'
		hosts: [h1, h2]
		links: [{endpoints: [h1, h2], delay: 1us}]
		faults:
		  - {match: {opcode: ack, every: 3}, do: drop}
		  - {match: {from: h2, psn: 2, opcode: rdma_write}, do: drop}
	END
	expect 0 rocefab shrink --out bug.yaml -t net.yaml -- sh -c "$(both 'ib_write_bw -F -n 30 -s 64 -t 1 -Q 1')" </dev/null
	assert_contains "$output" "h2's 3rd write was lost 8 times" '--faults bug.yaml'
	assert_equal "$(grep -c '^  - ' bug.yaml)" 8
	expect 1 sh -c "$(tail -n 1 <<<"$output")" </dev/null
}

@test "shrink writes nothing for a command that does not fail" {
	expect 1 rocefab shrink --out bug.yaml -- true
	assert_contains "$errors" 'did not fail'
	[[ ! -e bug.yaml ]]
	assert_nothing_left
}

@test "Ctrl-C leaves shrink's best so far" {
	start rocefab shrink --time real --jobs 1 --out bug.yaml --loss 2% -- sh -c "$(both 'ib_write_bw -F -n 20 -u 10')
		echo >>runs; [ \$(wc -l <runs) -lt 3 ] || exec sleep 600; exit 3" >report
	eventually sh -c '[ -e runs ] && [ "$(wc -l <runs)" -ge 3 ]'
	kill -INT "$pid"
	expect_exit 130 "$pid"
	assert_contains "$(<report)" 'so far it fails'
	grep -q 'was lost' bug.yaml
	assert_nothing_left
}

@test "explore says what its budget left out, and counts a crash that the script hides" {
	expect 1 rocefab explore --runs 3 --junit out.xml -- sh -c 'ibv_devinfo >/dev/null || sh -c "kill -SEGV \$\$"; true'
	assert_contains "$output" 'sh on h1 crashed with SIGSEGV' 'faults were left out' '--fault '
	assert_contains "$(<out.xml)" '<skipped' '<failure'
	expect 0 rocefab explore -- ibv_devinfo
	assert_contains "$output" 'gave up cleanly'
}

# The program leaks when it gives up, and does not check ibv_reg_mr.
@test "explore counts a crash that AddressSanitizer turns into an exit with 1, and no leak" {
	cc -fsanitize=address -o careless -x c - -libverbs <<-'END'
		#include <infiniband/verbs.h>
		int main(void) {
			struct ibv_device **list = ibv_get_device_list(NULL);
			struct ibv_context *context = list ? ibv_open_device(list[0]) : NULL;
			struct ibv_pd *pd = context ? ibv_alloc_pd(context) : NULL;
			if (!pd)
				return 1;
			static char buffer[64];
			struct ibv_mr *mr = ibv_reg_mr(pd, buffer, sizeof(buffer), 0);
			volatile uint32_t key = mr->lkey;
			ibv_free_device_list(list);
			return ibv_dereg_mr(mr) || ibv_dealloc_pd(pd) || ibv_close_device(context);
		}
	END
	ASAN_OPTIONS=symbolize=0 expect 1 rocefab explore -- ./careless
	assert_contains "$output" 'AddressSanitizer: SEGV' "when h1's 1st ibv_reg_mr failed" $'\n1 of '
}

@test "an error of --strict is no clean way to give up" {
	cc -o reuse "$ROOT/tests/guide/reuse.c" -lrdmacm -libverbs
	expect 1 rocefab explore --strict --runs 2 -- sh -c "ibv_devinfo >/dev/null || { $(both ./reuse); }"
	assert_contains "$output" 'with an error of --strict' "when h1's 1st ibv_"
}

@test "explore turns chance off, and passes on what rocefab said of the clean run" {
	expect 0 rocefab explore --loss 100% --runs 1 -- sh -c "$(both 'ibv_rc_pingpong -g 1 -n 1')"
	expect 0 rocefab explore --loss 1% --runs 1 -- ibv_devinfo
	assert_contains "$errors" 'the impairments met no frame' '[no fault]'
}

@test "a run names a crash that its script hides" {
	expect 0 rocefab run --time virtual -- sh -c 'rocefab exec h2 -- sh -c "kill -SEGV \$\$" & wait'
	assert_contains "$errors" 'rocefab: sh on h2 crashed with SIGSEGV'
}

@test "explore tries nothing if the clean run fails or uses no device" {
	expect 1 rocefab explore -- sh -c 'echo no good; exit 3'
	assert_contains "$output" 'fails with no fault at all: exit status 3, after "no good"'
	expect 125 rocefab explore -- true
	assert_contains "$errors" 'used no RDMA device'
}
