# make          build/rocefab and the libraries that it finds beside itself
# make demo     a stock RDMA benchmark across a lossy link
# make test     the tests; tests/tests.mk has its parts
#               make test-apps adds slower programs, such as MPI; see tests/apps/apps.mk
#               make test-interop meets the kernel's RDMA stack, in QEMU guests
#               make test-browser looks at reports in Chromium
# make bench    speed, as ratios to baselines; tests/bench/bench.mk has its settings
# make fuzz, make soak, make coverage   longer checks; the included files have their settings
# make install  under PREFIX; .packaging/packaging.mk also has uninstall and deb
# make lint     every static check; .ci/checks.mk has its parts
#
# demo, test and bench install what is missing first.

BUILD ?= build

CFLAGS ?= -O2 -g
LTO ?= -flto=auto
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes \
	-Wold-style-definition -Wformat=2 -Wundef -Wvla -Wwrite-strings -Wpointer-arith
ALL_CPPFLAGS = -I. -D_GNU_SOURCE $(CPPFLAGS)
ALL_CFLAGS = -std=c11 -fPIC -fvisibility=hidden -pthread $(WARNINGS) $(LTO) $(CFLAGS)
LINK = $(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^

# The objects of every C file under the given paths.
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(sort \
	$(foreach path,$(wildcard $(1)),$(shell find $(path) -name '*.c'))))

WIRE := $(call objects,wire)
SHIM := $(call objects,provider/shim)
SHIM_WIRE := $(call objects,wire/control/control.c wire/control/ports.c wire/control/sysfs.c)
TIME := $(call objects,provider/time)
SELF_TEST := $(call objects,provider/self_test)
PROVIDER := $(filter-out $(SHIM) $(TIME) $(SELF_TEST),$(call objects,provider))
CLI := $(call objects,simulator/cli)
SIMULATOR := $(filter-out $(CLI),$(call objects,simulator))

SIMULATOR_LIBS := -lev -lpcap -lyaml -ljansson -lisal -lm

# For a make within make: every core, unless the caller chose a number.
SUBMAKE_FLAGS = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: all demo clean
.DELETE_ON_ERROR:

all: $(BUILD)/rocefab $(BUILD)/librocefab-provider.so $(BUILD)/librocefab-shim.so
all: $(BUILD)/rocefab-self-test

$(BUILD)/rocefab-self-test: $(SELF_TEST)
	$(LINK) -libverbs

$(BUILD)/rocefab: $(CLI) $(SIMULATOR) $(WIRE)
	$(LINK) $(SIMULATOR_LIBS)

# Its progress thread may outlive a dlclose, so it is never unloaded.
$(BUILD)/librocefab-provider.so: $(PROVIDER) $(WIRE)
	$(LINK) -shared -Wl,-z,nodelete -lisal

# The shim defines functions of libc, which link-time optimisation would take for libc's own.
$(BUILD)/librocefab-shim.so $(SHIM) $(SHIM_WIRE): LTO :=
$(BUILD)/librocefab-shim.so: $(SHIM) $(SHIM_WIRE)
	$(LINK) -shared -Wl,-z,defs,-z,now

# A hook may run on a signal handler's small stack. So the shim's frames are limited, and its symbols
# are bound at start-up, since lazy binding saves kilobytes of registers there. A sanitizer pads
# every frame.
$(SHIM) $(SHIM_WIRE): WARNINGS += -Walloca \
	$(if $(findstring -fsanitize,$(CFLAGS)),,-Wframe-larger-than=1024)

# The library of virtual time is for x86-64 only. It starts before libc and before any sanitizer's
# runtime, so it uses neither.
ifneq ($(findstring x86_64,$(shell $(CC) -dumpmachine 2>/dev/null)),)
all: $(BUILD)/librocefab-time.so
endif
$(BUILD)/librocefab-time.so $(TIME): LTO :=
$(BUILD)/librocefab-time.so $(TIME): ALL_CFLAGS := -std=c11 -fPIC -fvisibility=hidden $(WARNINGS) \
	$(filter-out --coverage -fsanitize% -O%,$(CFLAGS)) -O2 -fno-stack-protector -U_FORTIFY_SOURCE
$(BUILD)/librocefab-time.so: $(TIME)
	$(LINK) -shared -nostdlib -Wl,-z,defs,-z,now,-z,initfirst

$(BUILD)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

demo:
	@tests/setup.sh demo
	@$(MAKE) $(SUBMAKE_FLAGS) --silent all
	@tests/demo.sh $(BUILD)

clean:
	rm -rf $(BUILD)

include tests/tests.mk tests/apps/apps.mk tests/browser/browser.mk tests/bench/bench.mk .ci/checks.mk
include tests/fuzz/fuzz.mk tests/soak/soak.mk .ci/coverage.mk .packaging/packaging.mk
include tests/interop/interop.mk
-include $(patsubst %.o,%.d,$(call objects,wire provider simulator tests))
