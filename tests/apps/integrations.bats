#!/usr/bin/env bats
# docs/integrations.md: the installed pytest plugin and CMake package, under the real pytest and
# ctest; and the GitHub Action's steps.

load ../e2e/docs

setup() {
	common_setup
	prefix="$scratch/a user's"
	env --chdir="$ROOT" --unset=HOME .packaging/install.sh install "$prefix" "$BUILD"
	PATH=$prefix/bin:/usr/bin:/bin
	export PYTHONPATH=$prefix/share/rocefab/pytest
}

# expect_pytest STATUS ARGUMENT...
expect_pytest() {
	expect "$1" python3 -m pytest -W error --strict-markers --basetemp kept "${@:2}" </dev/null
}

# assert_evidence FOLDER: the three files of a failure, in which a connection was asked for.
assert_evidence() {
	assert_contains "$(fields "$1/capture.pcapng" infiniband.cm.req infiniband.mad.attributeid)" 0x0010
	assert_contains "$(<"$1/report.html")" Findings
	assert_stats "$1/stats.json" '.hosts.h2.cm_messages_sent > 0'
}

named_folders() {
	sed -n 's/^rocefab: the capture, .* are in //p' <<<"$output"
}

programs_and_fabrics_are_gone() {
	local pid pids
	read -ra pids <started
	assert_equal "${#pids[@]}" 2
	for pid in "${pids[@]}"; do
		eventually is_gone "$pid"
	done
	eventually assert_nothing_left
}

@test "pytest: the manual's example passes, and keeps no file; uninstall then leaves nothing" {
	block integrations.md 'import pytest' >test_example.py
	expect_pytest 0 test_example.py
	assert_contains "$output" "rocefab-$(rocefab --version | cut -d ' ' -f 2)" '2 passed'
	assert_equal "$(find kept -type f)" ''
	assert_nothing_left

	env --chdir="$ROOT" .packaging/install.sh uninstall "$prefix"
	assert_equal "$(find "$prefix" ! -type d)" ''
}

@test "pytest: marks, hosts, live commands and mistakes, also inside another run" {
	cp "$ROOT/tests/apps/plugin_cases.py" .
	expect 0 rocefab run -- python3 -m pytest --basetemp kept plugin_cases.py -k 'killed and good' </dev/null
	expect_pytest 0 plugin_cases.py -k good --rocefab='--seed 9'
	assert_contains "$output" '5 passed'
	programs_and_fabrics_are_gone
}

@test "pytest: a failure keeps its capture, and shows rocefab's words" {
	local folder folders
	cp "$ROOT/tests/apps/plugin_cases.py" .
	A_SECRET=swordfish expect_pytest 1 plugin_cases.py -k bad -vv
	[[ $output != *swordfish* && $output != *"'env'"* ]]
	assert_contains "$output" '1 failed, 2 passed' '4 errors' 'nothing listens' 'totals.frames == 0' \
		"bad loss 'lots'"
	mapfile -t folders < <(named_folders)
	assert_equal "${#folders[@]}" 4
	for folder in "${folders[@]}"; do
		assert_evidence "$folder"
	done
	assert_nothing_left
}

@test "pytest: a test that is interrupted keeps its capture, and its programs end" {
	cp "$ROOT/tests/apps/plugin_cases.py" .
	expect 2 env --default-signal=INT python3 -m pytest --basetemp kept plugin_cases.py::test_interrupted </dev/null
	assert_evidence "$(named_folders)"
	programs_and_fabrics_are_gone
}

@test "pytest: when it is killed, its programs and its fabric end" {
	cp "$ROOT/tests/apps/plugin_cases.py" .
	expect_pytest 137 plugin_cases.py::test_killed
	programs_and_fabrics_are_gone
}

@test "ctest: the manual's example passes, words stay text, and only a failure keeps its capture" {
	local results='the build/rocefab-results'
	cat >CMakeLists.txt <<-END
		cmake_minimum_required(VERSION 3.19)
		project(example C)
		add_executable(app "$ROOT/tests/guide/retries.c")
		target_compile_definitions(app PRIVATE MENDED)
		target_link_libraries(app rdmacm ibverbs)
	END
	block integrations.md 'find_package' >>CMakeLists.txt
	cat >>CMakeLists.txt <<-'END'
		rocefab_add_test(NAME "../odd name" SERVER rping -s -C 1
		                 CLIENT sh -c [[printf '<%s>' "$@" >words; rping -c -C 1 -a h1]] sh
		                        "a;b" "" "[" "it's" [[$(touch x)]] [[${name}\]] $<UPPER_CASE:app>)
		add_custom_target(rping)
		rocefab_add_test(NAME fails OPTIONS --host h2 COMMAND rping -c -a h1)
		string(REPEAT n 300 long)
		rocefab_add_test(NAME ${long} WORKING_DIRECTORY ${CMAKE_SOURCE_DIR} OPTIONS --strict COMMAND test -e CMakeLists.txt)
		add_test(NAME program COMMAND rocefab::rocefab --version)
	END
	expect 0 cmake -Werror=dev -S . -B 'the build'
	expect 0 env -u MAKEFLAGS cmake --build 'the build'
	expect 8 env --chdir='the build' ctest -j 2 --output-on-failure
	assert_contains "$output" '1 tests failed out of 6' "are in $scratch/$results/fails"
	assert_equal "$(<'the build/words')" "<a;b><><[><it's><\$(touch x)><\${name}\\><APP>"
	assert_stats "$results/transfer_with_loss/stats.json" '.totals.retransmitted_packets > 0'
	assert_evidence "$results/fails"
	assert_equal "$(find "$results" -type f ! -name stats.json ! -path '*/fails/*')" ''
	assert_equal "$(find "$results" -name stats.json | wc -l)" 5

	echo 'rocefab_add_test(NAME half SERVER app)' >>CMakeLists.txt
	expect 1 cmake -S . -B 'the build'
	assert_contains "$errors" 'rocefab_add_test takes one NAME'
}

@test "CMake: a project may ask for this release or an earlier one" {
	local version request found=()
	version=$(rocefab --version | cut -d ' ' -f 2)
	for request in 0.1 "$version EXACT" "0.1...$version" '0.1 EXACT' "$version.1" "0.1...<$version"; do
		printf '%s\n' 'cmake_minimum_required(VERSION 3.19)' 'project(example NONE)' \
			"find_package(rocefab $request QUIET)" 'message("${rocefab_FOUND}")' >CMakeLists.txt
		expect 0 cmake -S . -B build
		found+=("$errors")
	done
	assert_equal "${found[*]}" '1 1 1 0 0 0'
}

# expect_action STATUS INPUT=VALUE...: sets $results to the action's output.
expect_action() {
	: >"$GITHUB_OUTPUT"
	expect "$1" "$ROOT/tests/apps/run-action.py" "$scratch/checkout/.github/actions/rocefab" "${@:2}" </dev/null
	results=$(sed -n 's/^results=//p' "$GITHUB_OUTPUT")
}

@test "the GitHub Action installs, runs, keeps results, and takes its inputs as text" {
	# A checkout that is already built, so that the action's make has nothing to do.
	mkdir -p checkout/build/obj 'runner temp'
	cp -a "$ROOT"/{.ci,.github,.packaging,LICENSE,Makefile,README.md} checkout
	cp -a "$ROOT"/{dissector,docs,provider,simulator,tests,topologies,wire} checkout
	cp -a "$BUILD"/obj/{provider,simulator,wire} checkout/build/obj
	cp -a "$BUILD"/rocefab{,-self-test} "$BUILD"/librocefab-*.so checkout/build
	export RUNNER_TEMP="$scratch/runner temp" GITHUB_PATH=$scratch/path GITHUB_ENV=$scratch/variables \
		GITHUB_OUTPUT=$scratch/outputs BUILD=release CC=false PYTHONPATH=/theirs
	PATH=/usr/bin:/bin

	expect_action 0
	assert_equal "$results" ''
	expect 0 env PATH="$(<path):$PATH" "$(<variables)" python3 -m pytest --markers
	assert_contains "$output" '@pytest.mark.rocefab'
	assert_contains "$(<variables)" :/theirs

	expect_action 0 options=$'--hosts 3 \\\n  --host h3\n--trace "$(touch x); `y` *" --expect \'totals.frames == 0\'' \
		run=$'uname -n\necho "it\'s $ROCEFAB_ADDR"'
	assert_equal "$output" $'h3\nit\'s 127.47.0.3'
	[[ -e '$(touch x); `y` *' && ! -e x ]]

	expect_action 255 options='--host h2' run=$'rping -c -a h1 | cat\ntouch x'
	[[ ! -e x ]]
	assert_evidence "$results"

	expect_action 143 options='--host h2' run='rping -c -a h1 || kill "$RUNNER_PID"; sleep 30'
	assert_evidence "$results"

	expect_action 1 subcommand=sweep options='--seeds 1..2 --reruns 0' run=false
	assert_equal "$(grep -c '<failure' "$results/junit.xml")" 2
	expect_action 0 subcommand=explore options='--runs 2' run=ibv_devinfo
	assert_contains "$(<"$results/junit.xml")" '<testcase'

	expect_action 125 subcommand='run; touch x' run=true
	expect_action 125 options="--expect 'open" run='touch x'
	assert_contains "$errors" 'a quote that is not closed'
	expect_action 125 options=--strict
	[[ ! -e x ]]
}
