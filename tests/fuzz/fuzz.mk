# libFuzzer targets for drover's parsers, one for each C file here; see docs/maintainer/security.md.
FUZZ_NAMES := $(notdir $(basename $(wildcard tests/fuzz/$(or $(ONLY),*).c)))
FUZZ_SECONDS ?= 300

# Only what the targets call is built again, with clang's instrumentation.
FUZZED := $(filter-out proto/auth% proto/k12.c proto/release_env.c proto/stdio_frame.c, \
		$(wildcard proto/*.c)) \
	$(filter-out slurmd/conf/logging.c slurmd/conf/node.c,$(wildcard slurmd/conf/*.c)) \
	$(wildcard slurmd/binding/*.c) cgroup/step_id.c \
	$(patsubst %,common/%.c,alloc cpu_mask env err file log loop quota strv text unix_socket) \
	$(patsubst %,stepd/shared/%.c,facts gpu_facts journal mpi_link namespace record spec) \
	$(patsubst %,stepd/shared/%.c,record_upgrade task_usage verdict verdict_words) \
	$(wildcard stepd/mpi/pmi.c stepd/mpi/pmi_*.c) \
	$(patsubst %,stepd/mpi/%.c,pmix_fence pmix_modex wire) \
	$(patsubst %,slurmd/diag/%.c,account account_evidence client commands event event_file) \
	$(patsubst %,slurmd/diag/%.c,account_gpus first_failure json query wording) \
	$(patsubst %,slurmd/launch/%.c,file_names multi_prog) \
	$(patsubst %,slurmd/%.c,gres/bind gres/units stepsock/answers stepsock/client stepsock/nss)

FUZZ_MAKE = $(SUBMAKE) BUILD=$(BUILD)/fuzz CC=$(CLANG) CFLAGS='-O1 -gline-tables-only' \
	VARIANT='$(SANITIZE) -fsanitize=fuzzer-no-link'

.PHONY: fuzz check-fuzz
.SECONDARY: $(FUZZ_NAMES:%=$(BUILD)/fuzzers/%) $(FUZZ_NAMES:%=$(BUILD)/tests/fuzz/%.o)

fuzz: ## fuzz each parser for five minutes; ONLY=wire picks one
	@scripts/install-deps check
	+@$(FUZZ_MAKE) FUZZ_OPTIONS=-max_total_time=$(FUZZ_SECONDS) $(FUZZ_NAMES:%=run-fuzzer/%)

check-fuzz: ## give each parser a few thousand seeded inputs
	+@$(FUZZ_MAKE) FUZZ_OPTIONS='-seed=1 -runs=3000' $(FUZZ_NAMES:%=run-fuzzer/%)

# glibc's obstack macros count from a null pointer, which only clang objects to.
ifneq ($(FUZZ_OPTIONS),)
$(BUILD)/slurmd/conf/%.o: ALL_CFLAGS += -fno-sanitize=pointer-overflow
endif

$(BUILD)/libfuzzed.a: $(FUZZED:%.c=$(BUILD)/%.o)
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/fuzzers/%: $(BUILD)/tests/fuzz/%.o $(BUILD)/libfuzzed.a
	$(link) -fsanitize=fuzzer $(STEPD_LIBS) $(CLI_LIBS) -lcrypto -lyaml -lhwloc

run-fuzzer/%: $(BUILD)/fuzzers/%
	@tests/fuzz/run $< $(FUZZ_OPTIONS)

-include $(FUZZ_NAMES:%=$(BUILD)/tests/fuzz/%.d)
