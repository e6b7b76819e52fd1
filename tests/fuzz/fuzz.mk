# make fuzz   runs each tests/fuzz/NAME.c under libFuzzer, ASan and UBSan, for FUZZ_SECONDS each
# make fuzz-NAME   runs one
#
# Each keeps its corpus, its log and any input that failed in build/fuzz/NAME.work.

FUZZ_SECONDS ?= 600
FUZZERS := $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ := $(BUILD)/fuzz
FUZZ_FLAGS = -O1 -g $(SANITIZERS) -fsanitize=fuzzer-no-link \
	-fsanitize-ignorelist=tests/fuzz/unchecked.txt -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION

.PHONY: fuzz fuzz-build $(FUZZERS:%=fuzz-%)

fuzz: $(FUZZERS:%=fuzz-%)

fuzz-build:
	@tests/setup.sh fuzz
	@$(MAKE) $(SUBMAKE_FLAGS) --silent BUILD=$(FUZZ) CC=clang LTO= \
		CFLAGS='$(FUZZ_FLAGS)' $(FUZZERS:%=$(FUZZ)/%.fuzzer)

$(FUZZERS:%=fuzz-%): fuzz-%: fuzz-build
	@tests/fuzz/run.sh $(FUZZ) $* $(FUZZ_SECONDS)

# From an archive, so that each takes only what it calls, and its coverage is of that alone.
$(BUILD)/product.a: $(SIMULATOR) $(WIRE)
	rm -f $@
	$(AR) rcsP --thin $@ $^

$(FUZZERS:%=$(BUILD)/%.fuzzer): $(BUILD)/%.fuzzer: $(BUILD)/obj/tests/fuzz/%.o $(BUILD)/product.a
	$(LINK) -fsanitize=fuzzer $(SIMULATOR_LIBS)
