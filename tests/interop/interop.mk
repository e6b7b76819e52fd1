# make test-interop        installs what is missing, and runs rocefab against the kernel's RDMA stack
#                          in QEMU guests, and between network namespaces (INTEROP=FILE for one file)
# make test-interop-short  the few cases of that which CI runs
# make test-interop-smb    SMB Direct, whose kernel modules are first built from Debian's source

INTEROP ?= tests/interop
GUEST_KERNEL ?= linux-image-amd64
GUEST_TOOLS := open-iscsi libopeniscsiusr libisns0 nfs-kernel-server libwrap0

.PHONY: test-interop test-interop-short test-interop-smb

test-interop-short: INTEROP := --filter-tags short tests/interop/rxe.bats
test-interop: INTEROP_NEEDS := $(BUILD)/guest/tools \
	$(addprefix $(BUILD)/tests/,collectives conformance late_receive model tgtd unfenced)
test-interop-smb: INTEROP := --filter-tags smb tests/interop/storage.bats
# The SMB server of Debian's Linux 6.1 crashes at a mount; see docs/interop.md.
test-interop-smb: GUEST_KERNEL := linux-image-6.12-amd64
test-interop-smb: INTEROP_NEEDS = $(BUILD)/guest/smb/$(GUEST_KERNEL)
test-interop test-interop-short test-interop-smb:
	@tests/setup.sh interop
	@$(MAKE) $(SUBMAKE_FLAGS) --silent all $(BUILD)/tests/transfer $(BUILD)/tests/cm_peer \
		$(BUILD)/guest/$(GUEST_KERNEL) $(INTEROP_NEEDS)
	BUILD='$(abspath $(BUILD))' KERNEL='$(abspath $(BUILD))/guest/$(GUEST_KERNEL)' \
		BATS_TEST_TIMEOUT=600 bats --timing $(INTEROP)

$(BUILD)/tests/late_receive: $(call objects,tests/interop/late_receive.c \
		$(addprefix tests/programs/transfer/,channel.c endpoint.c)) | $(BUILD)/tests
	$(LINK) -libverbs

$(BUILD)/tests/unfenced: $(call objects,tests/interop/unfenced.c tests/programs/transfer) \
		| $(BUILD)/tests
	$(LINK) -Wl,--wrap=plan_make -libverbs

# Nothing of a guest's is installed, so no service starts here. The kernel's package is the one that
# the named one depends on.
$(BUILD)/guest/linux-image-%:
	rm -rf $@.part
	tests/setup.sh --unpack $$(apt-cache depends $(@F) | \
		awk '/Depends: linux-image/ { print $$2; exit }') $@.part
	test -e $@.part/lib || ln -s usr/lib $@.part/lib
	/sbin/depmod -b $@.part $$(ls $@.part/lib/modules)
	mv $@.part $@

$(BUILD)/guest/tools:
	for package in $(GUEST_TOOLS); do tests/setup.sh --unpack $$package $@.part || exit; done
	mv $@.part $@

$(BUILD)/guest/smb/%: | $(BUILD)/guest/%
	rm -rf $@.part
	tests/setup.sh smb
	tests/interop/smb-modules.sh $| $@.part
	mv $@.part $@
