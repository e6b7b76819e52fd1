# make coverage   the share of lines that the unit tests run, in wire/ and in simulator/fabric/.
#                 Fails if either is below COVERAGE_PERCENT. Pages go to build/coverage/pages.

COVERAGE_PERCENT ?= 90
COVERED := wire simulator/fabric
COVERAGE := $(BUILD)/coverage

.PHONY: coverage coverage-run $(COVERED:%=coverage/%)

coverage: $(COVERED:%=coverage/%)

coverage-run:
	@tests/setup.sh coverage
	@mkdir -p $(COVERAGE)/pages
	@find $(COVERAGE) -name '*.gcda' -delete
	@$(MAKE) $(SUBMAKE_FLAGS) --silent BUILD=$(COVERAGE) CC=gcc LTO= CFLAGS='-O0 --coverage' test-unit

$(COVERED:%=coverage/%): coverage/%: coverage-run
	@gcovr --root . --filter $*/ --fail-under-line $(COVERAGE_PERCENT) --txt \
		--html-details $(COVERAGE)/pages/$(notdir $*).html -- $(COVERAGE)/obj
