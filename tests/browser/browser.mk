# make test-browser   installs Chromium if it is missing, and looks at reports in it

.PHONY: test-browser

test-browser:
	@tests/setup.sh browser
	@$(MAKE) $(SUBMAKE_FLAGS) --silent all
	BUILD='$(abspath $(BUILD))' BATS_TEST_TIMEOUT=$(TEST_TIMEOUT_S) bats --timing tests/browser
