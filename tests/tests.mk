# `make unit` and `make pytest` run the two kinds of test. tests/README.md has the details.

T ?= -n auto tests

UNIT_SOURCES = $(wildcard tests/unit/test_$(or $(U),*).c)
UNIT_PROGRAMS = $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/unit/%)
# The handler's code is compiled again as the reader's is, so that the sanitizers see it.
SIGNAL_TEST_OBJECTS = $(patsubst %.c,$(BUILD)/reader/%.o,$(wildcard preload/signal/*.c))

.PHONY: unit pytest
unit: $(UNIT_PROGRAMS)
	@status=0; for program in $^; do timeout -v 300 $$program || status=1; done; exit $$status

pytest: all
	PYSHIM_TEST_BUILD=$(BUILD) $(PYTHON) -m pytest $(T)

# An archive gives a test only the objects that it refers to. Being thin, it tells apart objects
# of one name in different folders.
.SECONDEXPANSION:
$(BUILD)/tested.a: $$(filter-out %/cmd/main.o,$$(READER_OBJECTS)) $(SIGNAL_TEST_OBJECTS)
	@rm -f $@
	@$(AR) qcsT $@ $^

$(BUILD)/unit/%: $(BUILD)/reader/tests/unit/%.o $(BUILD)/tested.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread $(SANITIZE) -o $@ $(filter %.o,$^) $(BUILD)/tested.a \
		-lcmocka $(READER_LIBS)

.SECONDARY: $(UNIT_SOURCES:%.c=$(BUILD)/reader/%.o)
-include $(SIGNAL_TEST_OBJECTS:.o=.d) $(UNIT_SOURCES:%.c=$(BUILD)/reader/%.d)
