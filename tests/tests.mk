# make test         installs what is missing, builds, and runs these three in turn:
# make test-unit    tests/unit: Criterion, against the source
# make test-verbs   tests/verbs: Criterion, against libibverbs, inside a run
# make test-e2e     tests/e2e: bats, against the built program (E2E=FILE for one file, and
#                   E2E_JOBS=N for how many files run at once)
#
# With ROCEFAB_LINK=udp, they run on that link instead of shared memory.
#
# make test-udp     test-verbs and test-e2e, on UDP
# make test-compat  one build under each of RDMA_CORE_RELEASES; needs micromamba
# make test-arm64   test-unit, cross-built and run under qemu-user; needs Linux 6.7
# make test-fresh   make demo and make test, in a fresh root of each Debian RELEASE; needs root or sudo
#
# tests/programs/NAME.c, or the folder tests/programs/NAME, becomes build/tests/NAME.
# tests/bugs/NAME.c becomes build/tests/bug-NAME.

TEST_TIMEOUT_S ?= 120
E2E ?= tests/e2e

# The tests spend much of their time waiting.
E2E_JOBS ?= $(shell echo $$((2 * $$(nproc))))

# Criterion's --timeout only lowers a limit that a test has, and it can lose one while tests run in
# parallel. So each of its programs has a limit as a whole.
SUITE_TIMEOUT_S ?= 600
WITH_LIMIT = timeout --foreground --verbose $(SUITE_TIMEOUT_S)
BATS = BUILD='$(abspath $(BUILD))' BATS_TEST_TIMEOUT=$(TEST_TIMEOUT_S) bats --timing
BATS_JOBS = $(if $(filter-out 1,$(E2E_JOBS)),--jobs $(E2E_JOBS) --no-parallelize-within-files)
RDMA_CORE_RELEASES ?= 44 53 57 60 63 65
RELEASE ?= bookworm trixie

UNIT := $(call objects,tests/unit)
ENGINE := $(call objects,provider/engine)
VERBS := $(call objects,tests/verbs)
FIXTURE := $(call objects,$(addprefix tests/verbs/fixture/,checks.c setup.c traffic.c))
PROGRAM_NAMES := $(sort $(basename $(notdir $(wildcard tests/programs/*.c) \
	$(patsubst %/,%,$(dir $(wildcard tests/programs/*/*.c))))))
PROGRAMS := $(addprefix $(BUILD)/tests/,$(PROGRAM_NAMES))
BUGS := $(patsubst tests/bugs/%.c,$(BUILD)/tests/bug-%,$(wildcard tests/bugs/*.c))

.PHONY: test test-build test-unit test-verbs test-e2e test-udp test-compat test-arm64 test-fresh

test:
	@tests/setup.sh test
	@$(MAKE) $(SUBMAKE_FLAGS) --silent test-build
	@$(MAKE) --no-print-directory test-unit
	@$(MAKE) --no-print-directory test-verbs
	@$(MAKE) --no-print-directory test-e2e

test-build: all $(BUILD)/tests/unit $(BUILD)/tests/verbs $(PROGRAMS) $(BUGS)

test-unit: $(BUILD)/tests/unit
	$(WITH_LIMIT) $< --timeout $(TEST_TIMEOUT_S)

# Datagrams run again on one processor, where rocefab and a program take strict turns.
FIRST_CPU = $(shell awk '/^Cpus_allowed_list/ { print $$2 + 0 }' /proc/self/status)

test-verbs: $(BUILD)/tests/verbs all
	$(WITH_LIMIT) taskset --cpu-list $(FIRST_CPU) $(BUILD)/rocefab run --quiet -- $< --filter 'ud/*'
	$(WITH_LIMIT) $(BUILD)/rocefab run --quiet -- $< --timeout $(TEST_TIMEOUT_S)

test-e2e: all $(PROGRAMS) $(BUGS)
	$(BATS) $(BATS_JOBS) $(E2E)

# What these files test does not depend on the kind of channel.
ANY_LINK := bugs check compare demo dissector docs doctor expect help includes install \
	next-rdma-core options outputs rdma-tool readme releases report series sim ssh sweep \
	virtual-time

test-udp:
	@$(MAKE) --no-print-directory test-verbs test-e2e ROCEFAB_LINK=udp \
		E2E='$(filter-out $(ANY_LINK:%=tests/e2e/%.bats),$(wildcard $(E2E:tests/e2e=tests/e2e/*.bats)))'

test-compat: all $(BUILD)/tests/verbs $(BUILD)/tests/load_verbs
	tests/compat.sh $(BUILD) $(RDMA_CORE_RELEASES)

test-fresh:
	@tests/setup.sh fresh
	@set -e; for release in $(RELEASE); do tests/fresh.sh prove $(BUILD)/fresh-$$release $$release; done

ARM64 := $(BUILD)/arm64
SYSROOT := $(abspath $(ARM64))/sysroot

test-arm64:
	@tests/setup.sh arm64
	@$(MAKE) --silent $(ARM64)/unpacked
	@$(MAKE) $(SUBMAKE_FLAGS) --silent BUILD=$(ARM64) LTO= \
		CC='aarch64-linux-gnu-gcc --sysroot=$(SYSROOT)' $(ARM64)/tests/unit
	$(WITH_LIMIT) tests/on-arm64.sh $(SYSROOT) $(ARM64)/tests/unit --timeout $(TEST_TIMEOUT_S)

$(ARM64)/unpacked: tests/setup.sh
	tests/setup.sh --sysroot arm64 $(SYSROOT)
	touch $@

# Tests gain nothing from it, and would link more slowly.
$(BUILD)/obj/tests/%.o: LTO :=

# Optimising Criterion's macros takes far longer than running them.
$(UNIT) $(filter-out $(FIXTURE),$(VERBS)): ALL_CFLAGS += -O0 -U_FORTIFY_SOURCE

$(BUILD)/tests/unit: $(UNIT) $(ENGINE) $(SIMULATOR) $(WIRE) | $(BUILD)/tests
	$(LINK) $(SIMULATOR_LIBS) -lcriterion

$(BUILD)/tests/verbs: $(VERBS) | $(BUILD)/tests
	$(LINK) -libverbs -lrdmacm -lcriterion -lm

$(BUILD)/tests:
	mkdir -p $@

$(BUILD)/tests/listener: $(call objects,tests/programs/transfer/channel.c)
$(BUILD)/tests/xrc_ranks: $(FIXTURE) $(call objects,tests/programs/transfer/channel.c)
$(BUILD)/tests/cm_peer $(BUILD)/tests/listen_late $(BUILD)/tests/waits: LDLIBS += -lrdmacm
$(BUILD)/tests/crowd $(BUILD)/tests/flood $(BUILD)/tests/stopwatch: $(FIXTURE)
$(BUILD)/tests/outage $(BUILD)/tests/paced: $(FIXTURE)
$(BUILD)/tests/busy_daemon $(BUILD)/tests/model $(BUILD)/tests/rails: LDLIBS += -lrdmacm
$(BUILD)/tests/model: LDLIBS += -lmlx5
$(BUILD)/tests/conformance $(BUILD)/tests/mishap: $(FIXTURE) $(call objects,tests/verbs/cm_fixture.c)
$(BUILD)/tests/conformance $(BUILD)/tests/mishap: LDLIBS += -lrdmacm
# It has libibverbs loaded but unused, and must not measure its own lazy binding.
$(BUILD)/tests/in_handler: LDLIBS += -Wl,-z,now,--no-as-needed -libverbs
$(BUILD)/tests/misframe: $(WIRE)
$(BUILD)/tests/misframe: LDLIBS += -lisal

$(BUGS): $(BUILD)/tests/bug-%: $(BUILD)/obj/tests/bugs/%.o | $(BUILD)/tests
	$(LINK) -libverbs -lrdmacm

.SECONDEXPANSION:
$(PROGRAMS): $(BUILD)/tests/%: $$(call objects,tests/programs/$$*.c tests/programs/$$*) \
		| $(BUILD)/tests
	$(LINK) -libverbs $(LDLIBS)
