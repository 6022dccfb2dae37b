# fuzz_elf's seeds are compiled, not committed.
ELF_SEED = $(CXX) -O2 -shared -fPIC -nostdlib -Wl,-z,noseparate-code,-z,norelro $<

fuzz-elf: $(BUILD)/corpus/elf/plain
$(BUILD)/corpus/elf/plain: tests/fuzz/elf_seed.cpp
	@mkdir -p $(@D)
	$(ELF_SEED) -g -o $@
	$(ELF_SEED) -gdwarf-4 -gz -o $(@D)/compressed
	$(ELF_SEED) -s -o $(@D)/stripped

# The walker reads wherever its rules point, red zones and odd addresses included.
$(BUILD)/reader/preload/signal/native_%.o: READER_FLAGS += -fno-sanitize=address,alignment
