# make sanitize              the unit tests under ASan and UBSan
# make sanitize-threads      tests/verbs/threads.c and the provider under TSan
# make sanitize-e2e          the end-to-end tests under ASan and UBSan (E2E=FILE for one file)
# make sanitize-e2e-threads  the same under TSan

.PHONY: sanitize sanitize-threads sanitize-e2e sanitize-e2e-threads sanitized-e2e

SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

# Criterion overlooks a test's leak unless it aborts, and leaks itself if it runs tests in parallel.
sanitize: export ASAN_OPTIONS := abort_on_error=1
sanitize: export CRITERION_JOBS := 1
sanitize:
	@$(MAKE) $(SUBMAKE_FLAGS) --silent BUILD=$(BUILD)/sanitize LTO= \
		CFLAGS='-O1 -g $(SANITIZERS)' test-unit

# Only the provider and the tests are instrumented: the shim is loaded into every process of a run.
# TSan needs address randomisation off on kernels that have 32 bits of it.
TSAN := $(BUILD)/tsan
TSAN_FLAGS := -O1 -g -fsanitize=thread

sanitize-threads:
	@$(MAKE) $(SUBMAKE_FLAGS) --silent all
	@$(MAKE) $(SUBMAKE_FLAGS) --silent BUILD=$(TSAN) LTO= CFLAGS='$(TSAN_FLAGS)' \
		$(TSAN)/librocefab-provider.so
	@$(CC) -std=c11 -Itests/verbs/tsan $(ALL_CPPFLAGS) $(TSAN_FLAGS) -o $(TSAN)/threads \
		tests/verbs/threads.c tests/verbs/fixture/*.c -libverbs
	@cp $(BUILD)/rocefab $(BUILD)/librocefab-shim.so $(TSAN)
	$(TSAN)/rocefab run -- setarch --addr-no-randomize $(TSAN)/threads

# Beside ASan, gcc's UBSan ignores log_path. So it traps instead, and ASan reports the place.
sanitize-e2e:
	@tests/setup.sh test
	@$(MAKE) $(SUBMAKE_FLAGS) --silent BUILD=$(BUILD)/asan-e2e CC=gcc LTO= SANITIZER=asan \
		CFLAGS='-O1 -g $(SANITIZERS) -fsanitize-undefined-trap-on-error' sanitized-e2e

sanitize-e2e-threads:
	@tests/setup.sh test
	@$(MAKE) $(SUBMAKE_FLAGS) --silent BUILD=$(BUILD)/tsan-e2e CC=gcc LTO= SANITIZER=tsan \
		CFLAGS='$(TSAN_FLAGS)' sanitized-e2e

ifdef SANITIZER
# gcc leaves this out beside a sanitizer, and load_verbs must not be linked to libibverbs.
LDFLAGS += -Wl,--as-needed

# Instrumented programs are many times slower.
TEST_TIMEOUT_S := 400
export TIME_LIMIT ?= 200

# A runtime cannot start within the limits that shortage.bats sets.
SANITIZED_E2E := $(filter-out %/shortage.bats,$(wildcard $(E2E:tests/e2e=tests/e2e/*.bats)))

$(BUILD)/rocefab: $(call objects,tests/sanitize)

# An empty library, whose constructor starts the runtime before any other can call into it.
$(BUILD)/start.so: | $(BUILD)/tests
	$(LINK) -shared -Wl,-z,initfirst -x c /dev/null

sanitized-e2e: all $(PROGRAMS) $(BUGS) $(BUILD)/start.so
	tests/sanitize/run.sh $(BUILD) env $(BATS) $(BATS_JOBS) --filter-tags '!no-$(SANITIZER)' \
		$(SANITIZED_E2E)
endif

# TSan calls the shim's hooks while it starts, before instrumented code can run.
ifeq ($(SANITIZER),tsan)
$(BUILD)/librocefab-shim.so $(SHIM) $(SHIM_WIRE): override CFLAGS := -O1 -g
endif
