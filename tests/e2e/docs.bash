# Runs the blocks of commands in docs/. A block is named by its page and the start of its first line.

load "$(dirname "${BASH_SOURCE[0]}")/helpers"

setup() {
	common_setup
	cp -r "$ROOT/dissector" .
	drop_privileges
	as_user+=(env HOME="$scratch")
}

# block PAGE START: prints that block. There must be just one.
block() {
	START=$2 awk '
		/^ *```/ { inside = !inside; first = inside; wanted = 0; next }
		first && index($0, ENVIRON["START"]) == 1 { wanted = 1; found++ }
		{ first = 0 }
		wanted
		END { exit found != 1 }' "$ROOT/docs/$1" || fail "docs/$1 has not just one block of: $2"
}

# expect_block PAGE START [COMMAND...]: each of its commands succeeds, in a shell that COMMAND starts.
expect_block() {
	block "$1" "$2" >block.sh
	expect 0 "${@:3}" bash -e -o pipefail block.sh </dev/null
}

# From now on `rocefab run` and `pair` also write stats.json, so that a block's words need not change.
add_statistics() {
	mkdir wrapper
	cat >wrapper/rocefab <<-END
		#!/bin/bash
		[[ \$1 != run && \$1 != pair ]] || set -- "\$1" --stats stats.json "\${@:2}"
		exec -a rocefab '$(command -v rocefab)' "\$@"
	END
	chmod -R a+rx wrapper
	PATH=$scratch/wrapper:$PATH
}
