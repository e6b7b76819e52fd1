#!/usr/bin/env bats
# Runs the console blocks of docs/testing.md. A command fails just if it is marked so, and prints
# the lines that follow it, in which "..." stands for anything.

load docs

# What the statistics must say of COMMAND, beside that it used the fabric.
claim_for() {
	case $1 in
	*--strict*'# fails') echo '.totals.strict_errors > 0' ;;
	*lose-ack*'# fails') echo '.drops.fault == 1 and .hosts.h2.req_transport_retries_exceeded == 1' ;;
	*lose-ack*) echo '.drops.fault == 1 and .totals.retransmitted_packets > 0' ;;
	*) echo '.totals.drops == 0 and .totals.strict_errors == 0' ;;
	esac
}

@test "the guide's programs pass, fail and are mended as it says" {
	local line commands=0 judged=0
	add_statistics
	cp "$ROOT"/tests/guide/* .
	while IFS= read -r -u 4 line; do
		if [[ $line == '$ '* ]]; then
			expect "$(grep -c '# fails$' <<<"$line")" sh -ec "${line#$ }"
			((++commands))
			[[ -e stats.json ]] || continue
			assert_stats stats.json '.hosts.h2.cm_messages_sent > 0' "$(claim_for "$line")"
			rm stats.json
			((++judged))
		else
			[[ $output$errors == *${line//.../*}* ]] || fail "it did not print: $line"
		fi
	done 4< <(sed -n '/^```console$/,/^```$/{/^```/!p}' "$ROOT/docs/testing.md")
	assert_equal "$commands $judged" '11 7'
}
