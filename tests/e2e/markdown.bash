# Checks the links of the README and docs/, in the checkout or where they are installed.

# anchors PAGE: those that GitHub makes of its headings.
anchors() {
	sed -n 's/^#\+ //p' "$1" | tr 'A-Z ' 'a-z-' | tr -cd 'a-z0-9_\n-'
}

# link_resolves PAGE LINK TREE: it leads to a file inside TREE, and to its heading if it names one.
link_resolves() {
	local file=$1
	[[ $2 == '#'* ]] || file=${1%/*}/${2%%#*}
	[[ $(realpath -qe "$file") == "$(realpath "$3")"/* ]] || return
	[[ $2 != *'#'* ]] || grep -qxF -- "${2#*#}" <(anchors "$file")
}

# assert_links_resolve FOLDER TREE: so does each relative link and picture of the pages in FOLDER.
assert_links_resolve() {
	local page link links broken=()
	links=$(cd "$1" && grep -oP '\]\((?![a-z]+:)\K[^)]+' README.md docs/*.md)
	while IFS=: read -r page link; do
		link_resolves "$1/$page" "$link" "$2" || broken+=("$page:$link")
	done <<<"$links"
	assert_equal "${broken[*]}" ''
}
