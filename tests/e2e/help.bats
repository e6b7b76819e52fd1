#!/usr/bin/env bats
# --help and --version.

load helpers

@test "every subcommand has help with an example, and the manual names all that the help does" {
	local names name options option
	expect 0 rocefab --help
	mapfile -t names < <(sed -n '/^Subcommands:/,/^$/s/^  \([a-z]*\) .*/\1/p' <<<"$output")
	((${#names[@]} >= 16))
	for name in "${names[@]}"; do
		grep -Eq "^\| .*\`(rocefab )?${name}[ \`]" "$ROOT/docs/command-line.md" ||
			fail "no manual for $name"
		expect 0 rocefab "$name" --help
		[[ $output == "Usage: rocefab $name"*$'\nExample:\n  '*"rocefab "* ]]
		assert_equal "$(rocefab help "$name")" "$output"
		options=$(grep -oP '^ +(-., )?\K--[a-z-]+' <<<"$output")
		while read -r option; do
			grep -Eq -e "$option([^a-z-]|\$)" "$ROOT/docs/command-line.md" ||
				fail "no manual for $option"
		done <<<"$options"
	done
}

@test "--version names the release" {
	expect 0 rocefab --version
	[[ $output =~ ^rocefab\ [0-9]+\.[0-9]+\.[0-9]+$ ]]
}
