# make soak   checked traffic for SOAK_SECONDS, under loss, flaps and kills (SEED=N for other ones)

SOAK_SECONDS ?= 600

.PHONY: soak

soak:
	@tests/setup.sh soak
	@$(MAKE) $(SUBMAKE_FLAGS) --silent all $(BUILD)/tests/transfer $(BUILD)/tests/cm_peer
	@BUILD='$(abspath $(BUILD))' tests/soak/run.sh $(SOAK_SECONDS) $(SEED)
