# protobuf-c's code for the pprof export.

GENERATED += $(BUILD)/generated/pprof.pb-c.h
READER_OBJECTS += $(BUILD)/reader/$(BUILD)/generated/pprof.pb-c.o

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: reader/output/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

.SECONDARY: $(BUILD)/generated/pprof.pb-c.c
