# The demo, the tests and the linters; docs/maintainer/testing.md describes them.
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer \
	-U_FORTIFY_SOURCE
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_$(or $(ONLY),*).c))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/unit/support/*.c))

.PHONY: demo check check-unit run-unit tracer crash-build check-e2e check-crash check-slow

$(filter-out %_simulated,$(UNIT_TESTS)): %: %.o $(UNIT_SUPPORT) $(BUILD)/libdrover.a
	$(link) $(SLURMD_LIBS) -lcmocka

check-unit: ## run the cmocka tests under ASan and UBSan; ONLY='journal*' picks some
	+@$(SANITIZED_MAKE) UNIT_TRAITS= run-unit

UNIT_TRAITS = package-build
run-unit: $(UNIT_TESTS)
	@DROVER_TEST_TRAITS='$(UNIT_TRAITS)' tests/run-unit $^

# These install first and build in a sub-make, since prerequisites have no order under -j.
SUBMAKE = $(MAKE) --no-print-directory

demo: ## as root: show drover at work on a private Slurm cluster
	@scripts/install-deps demo
	+@$(SUBMAKE) --silent all
	@scripts/demo $(BUILD)

check: ## as root: run the unit tests, a little fuzzing and the end-to-end tests
	@scripts/install-deps check
	+@$(SUBMAKE) check-unit
	+@$(SUBMAKE) check-fuzz
	+@$(SUBMAKE) check-e2e
	+@$(SUBMAKE) check-sanitized-sample

# The harness's own, and so in one place for every BUILD. A guest would be slow to compile it.
tracer: build/tracer.bpf.o
build/tracer.bpf.o: tests/harness/tracer.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_CFLAGS) -c -o $@ $<

crash-build: tracer ## build the programs with crash points, into build/crash/bin
	+@$(SUBMAKE) BUILD=$(BUILD)/crash VARIANT='$(VARIANT) -DDROVER_CRASH_POINTS' all

check-e2e: all crash-build ## as root: run the end-to-end tests; CASES='oom cancel' picks some
	set -f; tests/run --build $(BUILD) $(CASES)

check-crash: ## as root: crash drover at every crash point, in every way; takes RELEASE, AUTH
	@scripts/install-deps check $(if $(RELEASE),releases)
	+@$(SUBMAKE) all crash-build
	$(if $(RELEASE),tests/make-root $(RELEASE) $(ROOTS)/$(RELEASE))
	set -f; tests/run --build $(BUILD) --only matrix $(RELEASE:%=--root $(ROOTS)/%) \
		$(AUTH:%=--auth %) $(CASES)

check-slow: ## as root: run the end-to-end tests that take minutes
	@scripts/install-deps check
	+@$(SUBMAKE) all
	set -f; tests/run --build $(BUILD) --only slow $(CASES)

include tests/bench/bench.mk tests/fuzz/fuzz.mk tests/guest.mk tests/lint.mk tests/releases.mk
include tests/sanitized.mk tests/parity/parity.mk tests/soak/soak.mk tests/simulator/simulator.mk
-include $(UNIT_TESTS:=.d) $(UNIT_SUPPORT:.o=.d)
