# The wire format is private, so a shim and a reader work together only if these files were equal.
WIRE_FILES = $(sort $(wildcard include/pyshim/*.h))
GENERATED += $(BUILD)/generated/wire_build.h

$(BUILD)/generated/wire_build.h: $(WIRE_FILES)
	@mkdir -p $(@D)
	@echo "#define WIRE_BUILD $$(cat $^ | cksum | cut -d' ' -f1)U" > $@

$(SHIM_OBJECTS): | $(BUILD)/generated/wire_build.h
