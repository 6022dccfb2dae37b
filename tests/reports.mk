# Views and formats register themselves, so a unit test or fuzzer has to name them.

SKETCH_OBJECTS = $(patsubst %.c,$(BUILD)/reader/%.o,reader/output/folded.c \
	$(wildcard reader/output/view_*.c))
$(BUILD)/unit/test_display $(BUILD)/unit/test_selection $(BUILD)/unit/test_views: $(SKETCH_OBJECTS)
$(BUILD)/fuzz_views: $(SKETCH_OBJECTS)
