# `make` builds the shim and the reader. Other targets live beside what they run.

BUILD ?= build
CFLAGS ?= -O2 -g
WARNINGS = -Wall -Wextra $(WERROR)
COMMON_FLAGS = -std=gnu11 -D_GNU_SOURCE $(WARNINGS) -Iinclude -I$(BUILD)/generated

# The shim runs inside other programs: libc alone, nothing exported but its hooks, bound at load.
SHIM_FLAGS = $(COMMON_FLAGS) -Ipreload -fPIC -fvisibility=hidden -ftls-model=initial-exec \
	-fasynchronous-unwind-tables -U_FORTIFY_SOURCE
SIGNAL_FLAGS = -ffreestanding -fno-stack-protector
SHIM_LINK = -shared -Wl,-Bsymbolic,-z,now,-z,defs,-z,nodelete,--as-needed -Wl,-soname,libpyshim.so
SHIM_SOURCES = $(wildcard preload/*.c preload/*/*.c)
SHIM_OBJECTS = $(SHIM_SOURCES:%.c=$(BUILD)/shim/%.o)

READER_PACKAGES = libdw libelf libunwind-generic liburcu-cds liblz4 libxxhash \
	jansson libprotobuf-c zlib
READER_FLAGS = $(COMMON_FLAGS) -Ireader -Ipreload -pthread $(SANITIZE)
READER_LIBS = -Wl,--as-needed $(shell pkg-config --libs $(READER_PACKAGES)) -liberty -ldl -lm
READER_SOURCES = $(wildcard reader/*/*.c preload/launch/*.c)
READER_OBJECTS = $(READER_SOURCES:%.c=$(BUILD)/reader/%.o)

.PHONY: all clean
all: $(BUILD)/libpyshim.so $(BUILD)/pyshim

# A fragment may add to READER_OBJECTS and to GENERATED, which is made before any object.
include $(wildcard reader/*/*.mk preload/*.mk tests/*.mk bench/*.mk .ci/*.mk)

$(BUILD)/libpyshim.so: $(SHIM_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) $(SHIM_LINK) -o $@ $^ -pthread -ldl

$(BUILD)/pyshim: $(READER_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread $(SANITIZE) -o $@ $^ $(READER_LIBS)

$(BUILD)/shim/preload/signal/%.o: SHIM_FLAGS += $(SIGNAL_FLAGS)
$(BUILD)/shim/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(SHIM_FLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/reader/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(READER_FLAGS) -MMD -MP -c -o $@ $<

clean:
	rm -rf $(BUILD)

-include $(SHIM_OBJECTS:.o=.d) $(READER_OBJECTS:.o=.d)
