#!/usr/bin/env bats
# Runs the console blocks of docs/testing.md. A command fails just if it is marked so, and prints
# the lines that follow it, in which "..." stands for anything.

load helpers

@test "the guide's programs pass, fail and are mended as it says" {
	local line commands=0
	cp "$ROOT"/tests/guide/* .
	while IFS= read -r -u 4 line; do
		if [[ $line == '$ '* ]]; then
			expect "$(grep -c '# fails$' <<<"$line")" sh -ec "${line#$ }"
			((++commands))
		else
			[[ $output$errors == *${line//.../*}* ]] || fail "it did not print: $line"
		fi
	done 4< <(sed -n '/^```console$/,/^```$/{/^```/!p}' "$ROOT/docs/testing.md")
	assert_equal "$commands" 11
}
