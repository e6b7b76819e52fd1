BUILD ?= build

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes \
	-Wold-style-definition -Wformat=2 -Wundef -Wvla -Wwrite-strings -Wpointer-arith
ALL_CPPFLAGS = -I. -D_GNU_SOURCE $(CPPFLAGS)
ALL_CFLAGS = -std=c11 -fPIC -fvisibility=hidden -pthread $(WARNINGS) $(CFLAGS)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(addsuffix /*.c,$(1))))

WIRE := $(call objects,wire/*)
PROVIDER := $(call objects,provider/verbs provider/engine provider/abi)
SHIM := $(call objects,provider/shim)
SIMULATOR := $(call objects,simulator/topology simulator/fabric simulator/host simulator/observe)
CLI := $(call objects,simulator/cli)
UNIT := $(call objects,tests/unit tests/unit/*/*)

SIMULATOR_LIBS := -lev -lpcap -lyaml -ljansson -lisal -lm

.PHONY: all clean
all: $(BUILD)/rocefab $(BUILD)/librocefab-provider.so $(BUILD)/librocefab-shim.so

$(BUILD)/rocefab: $(CLI) $(SIMULATOR) $(WIRE)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(SIMULATOR_LIBS)

$(BUILD)/librocefab-provider.so: $(PROVIDER) $(WIRE)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -shared -Wl,-z,nodelete -o $@ $^ -lisal

$(BUILD)/librocefab-shim.so: $(SHIM)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -shared -o $@ $^

$(BUILD)/tests/unit: $(UNIT) $(SIMULATOR) $(WIRE)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(SIMULATOR_LIBS) -lcriterion

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

clean:
	rm -rf $(BUILD)

-include $(patsubst %.o,%.d,$(WIRE) $(PROVIDER) $(SHIM) $(SIMULATOR) $(CLI) $(UNIT))
