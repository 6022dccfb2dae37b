# `make fuzz` runs each tests/fuzz/fuzz_NAME.c under libFuzzer, from the seeds in tests/fuzz/NAME/.
# `make fuzz F=NAME FUZZ_SECONDS=600` runs one for longer. Findings are left in $(BUILD)/fuzz/.

FUZZ_SECONDS ?= 30
FUZZERS = $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_$(or $(F),*).c))
FUZZ_LIMITS = -max_total_time=$(FUZZ_SECONDS) -timeout=20 -rss_limit_mb=2048

.PHONY: fuzz fuzzers
fuzz:
	@.ci/install-packages build fuzz
	@+$(PARALLEL_MAKE) -s fuzzers BUILD=$(BUILD)/fuzz CC=clang CFLAGS='-O1 -g' \
		SANITIZE='-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all'

fuzzers: $(FUZZERS:%=fuzz-%)

fuzz-%: $(BUILD)/fuzz_%
	@mkdir -p $(BUILD)/corpus/$*
	@$< $(FUZZ_LIMITS) $(FUZZ_OPTIONS) -artifact_prefix=$(BUILD)/$*- $(BUILD)/corpus/$* \
		$(wildcard tests/fuzz/$*/) 2>$(BUILD)/$*.log || { tail -n 80 $(BUILD)/$*.log; exit 1; }
	@echo "fuzz_$*: $$(tail -n 1 $(BUILD)/$*.log)"

$(BUILD)/fuzz_%: $(BUILD)/reader/tests/fuzz/fuzz_%.o $(BUILD)/tested.a
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread $(SANITIZE) -fsanitize=fuzzer -o $@ $(filter %.o,$^) \
		$(BUILD)/tested.a $(READER_LIBS)

.SECONDARY: $(FUZZERS:%=$(BUILD)/fuzz_%) $(FUZZERS:%=$(BUILD)/reader/tests/fuzz/fuzz_%.o)
-include $(FUZZERS:%=$(BUILD)/reader/tests/fuzz/fuzz_%.d)
