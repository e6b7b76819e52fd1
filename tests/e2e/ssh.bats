#!/usr/bin/env bats
# rocefab ssh, as launchers use it. tests/apps/mpi.bats has it under mpirun.

load helpers

setup() {
	common_setup
	drop_privileges
}

@test "ssh joins its words for a shell on the host" {
	expect 0 rocefab run -- rocefab ssh h2 'a="b  c";' echo '"$a"' '$ROCEFAB_HOST;' uname -n
	assert_equal "$output" $'b  c h2\nh2'
}

@test "ssh passes on standard input, the working folder and the exit status" {
	expect 7 rocefab run -- sh -c 'echo 7 | rocefab ssh h2 "pwd; exit \$(cat)"'
	assert_equal "$output" "$PWD"
	expect 125 rocefab run -- rocefab ssh h22 true
	assert_equal "$errors" "rocefab: no host is named 'h22'; did you mean 'h2'?"
}

@test "each host keeps a TMPDIR of its own, which goes with the run" {
	cat >script <<-'END'
		rocefab ssh h1 'touch "$TMPDIR/one"'
		rocefab ssh h2 'touch "$TMPDIR/two"; rocefab ssh H1 "ls \"\$TMPDIR\""'
		rocefab ssh 127.47.0.2 'ls "$TMPDIR"'
	END
	expect 0 rocefab run -- sh -e script
	assert_equal "$output" $'one\ntwo'
	assert_nothing_left
}

@test "a run names it to Open MPI, unless the user has named another" {
	expect 0 rocefab run -- sh -c '$OMPI_MCA_plm_rsh_agent h2 uname -n'
	assert_equal "$output" h2
	expect 0 env OMPI_MCA_plm_rsh_agent=mine rocefab run -- printenv OMPI_MCA_plm_rsh_agent
	assert_equal "$output" mine
}
