# The writer of large captures that reports.py measures with.

bench: $(BUILD)/synthesize
$(BUILD)/synthesize: $(BUILD)/reader/bench/synthesize.o $(BUILD)/tested.a
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread $(SANITIZE) -o $@ $^ $(READER_LIBS)

-include $(BUILD)/reader/bench/synthesize.d
