# make lint            all of the next six
# make lint-format     clang-format changes nothing (make format applies it)
# make lint-tidy       clang-tidy, as .clang-tidy sets it up
# make lint-warnings   the compiler's warnings, as errors
# make lint-clang      the same, under clang
# make lint-shell      shellcheck
# make lint-lua        luacheck
# make sanitize        the unit tests under ASan and UBSan
# make sanitize-threads  tests/verbs/threads.c and the provider under TSan
#
# tests/setup.sh lint installs the tools.

files = $(sort $(shell find $(wildcard wire provider simulator tests topologies dissector .ci) \
	-type f \( $(1) \)))

C_FILES = $(call files,-name '*.[ch]')
SHELL_FILES = .ci/run $(wildcard .packaging/*.sh) .packaging/completion/rocefab \
	$(call files,-name '*.sh' -o -name '*.bash' -o -name '*.bats')
LUA_FILES = $(call files,-name '*.lua')
TIDY = $(addprefix tidy/,$(filter %.c,$(C_FILES)))

SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

.PHONY: format lint lint-format lint-tidy lint-warnings lint-clang lint-shell lint-lua \
	sanitize sanitize-threads $(TIDY)

format:
	@clang-format -i $(C_FILES)

lint: lint-format lint-shell lint-lua lint-warnings lint-clang lint-tidy

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

lint-tidy:
	@$(MAKE) $(SUBMAKE_FLAGS) --keep-going --output-sync $(TIDY)

# make tidy/FILE checks one file.
$(TIDY): tidy/%:
	@clang-tidy --quiet $* -- $(ALL_CPPFLAGS) -std=c11 -fno-caret-diagnostics

# A whole optimised build, since some warnings come only from the optimiser.
lint-warnings:
	@$(MAKE) $(SUBMAKE_FLAGS) --silent --keep-going BUILD=$(BUILD)/strict LTO= \
		CFLAGS='-O2 -Werror' test-build $(BUILD)/strict/tests/collectives

# Clang's warnings all come from its front end.
lint-clang:
	@$(MAKE) $(SUBMAKE_FLAGS) --silent --keep-going BUILD=$(BUILD)/clang CC=clang LTO= \
		CFLAGS='-O0 -Werror' test-build

lint-shell:
	@shellcheck --external-sources $(SHELL_FILES)

lint-lua:
	@$(if $(LUA_FILES),luacheck --quiet $(LUA_FILES))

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
