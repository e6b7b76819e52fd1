# make test-apps   installs what is missing, and runs the distribution's RDMA software, with and
#                  without loss (APPS=FILE for one file, SEED=N for other losses)

APPS ?= tests/apps

.PHONY: test-apps

test-apps:
	@tests/setup.sh apps
	@$(MAKE) $(SUBMAKE_FLAGS) --silent all $(BUILD)/tests/collectives $(BUILD)/tests/tgtd
	BUILD='$(abspath $(BUILD))' BATS_TEST_TIMEOUT=$(TEST_TIMEOUT_S) bats --timing $(APPS)

$(BUILD)/tests/collectives: tests/apps/collectives.c | $(BUILD)/tests
	mpicc.openmpi $(ALL_CFLAGS) -o $@ $<

tidy/tests/apps/collectives.c: ALL_CPPFLAGS += \
	$(addprefix -isystem ,$(shell mpicc.openmpi --showme:incdirs))

# Installing tgt would start a storage server on every interface, now and at each boot.
$(BUILD)/tests/tgtd: | $(BUILD)/tests
	tests/setup.sh --unpack tgt $(BUILD)/tgt
	cp $(BUILD)/tgt/usr/sbin/tgtadm $(BUILD)/tgt/usr/sbin/tgtd $(@D)
