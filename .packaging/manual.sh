#!/usr/bin/env bash
# Prints the manual page. Subcommands and options come from the program's own help, and so from its
# tables; variables and exit statuses come from docs/command-line.md.
# Usage, from the top of the checkout: .packaging/manual.sh PROGRAM
set -euo pipefail

program=$1

# Makes text safe for roff, with the hyphens and quotes that a shell wants when it is pasted.
escape() {
	sed -e 's/\\/\\e/g' -e 's/-/\\-/g' -e "s/'/\\\\(aq/g" -e 's/^\./\\\&./'
}

subcommand() {
	echo ".SS $1"
	"$program" "$1" --help | escape | sed -E \
		-e 's/^Usage: (.*)/\\fB\1\\fR/' \
		-e '/^Options:$/,/^$/ { /^(Options:)?$/d; s/^ +(([^ ]+ )*[^ ]*\\-\\-[^ ]+( [^ a-z]+)?) +/.TP\n\\fB\1\\fR\n/ }' \
		-e '/^Example:$/,$ { s/^Example:$/.PP\n&\n.EX/; $ s/$/\n.EE/ }' \
		-e 's/^$/.PP/'
}

# table HEADING: the rows of the table under that heading, as a list.
table() {
	sed -n "/^## $1\$/,/^## /p" docs/command-line.md | grep '^| ' | tail -n +2 | tr -d '`' |
		escape | sed -E 's/^\| (.*) \| (.*) \|$/.TP\n\\fB\1\\fR\n\2/'
}

cat <<ROFF
.TH ROCEFAB 1 "" "$("$program" --version)" "User Commands"
.nr HY 0
.nh
.ad l
.SH NAME
rocefab \- a software RDMA device and test fabric
.SH SYNOPSIS
.B rocefab
.IR SUBCOMMAND " [" ARGUMENTS ]
.br
.BR rocefab " " \-\-help " | " \-\-version
.SH DESCRIPTION
Gives unmodified RDMA programs a RoCEv2 device, and a network whose faults you choose.
It needs no NIC, root or kernel module.
.SH SUBCOMMANDS
ROFF

for name in $("$program" --help | sed -n '/^Subcommands:/,/^$/ s/^  \([^ ]*\).*/\1/p'); do
	subcommand "$name"
done

echo '.SH ENVIRONMENT'
echo 'A program inside a run has these:'
table 'Inside a run'
echo '.SH EXIT STATUS'
table 'Exit status'

cat <<'ROFF'
.SH FILES
These are under the prefix that rocefab was installed in.
.TP
.I share/doc/rocefab
The full documentation.
.TP
.I share/rocefab/topologies
Example networks.
.TP
.I share/rocefab/topology.schema.json
A JSON Schema of topology files, for editors.
.TP
.I share/rocefab/dissector
A Wireshark plugin that explains RoCEv2.
.SH SEE ALSO
.BR ibv_devinfo (1),
.BR rdma_cm (7),
.BR tshark (1)
ROFF
