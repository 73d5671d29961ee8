# The demo, the tests and the linters; docs/testing.md describes them.
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer \
	-U_FORTIFY_SOURCE
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_$(or $(ONLY),*).c))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/unit/support/*.c))

.PHONY: demo check check-unit run-unit crash-build check-e2e check-crash check-slow check-guest

$(UNIT_TESTS): %: %.o $(UNIT_SUPPORT) $(BUILD)/libdrover.a
	$(link) $(SLURMD_LIBS) -lcmocka

check-unit: ## run the cmocka tests under ASan and UBSan; ONLY='journal*' picks some
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/asan VARIANT='$(SANITIZE) -O1' run-unit

run-unit: $(UNIT_TESTS)
	@status=0; for test in $^; do $$test || status=1; done; exit $$status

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

crash-build: ## build the programs with crash points, into build/crash/bin
	+@$(SUBMAKE) BUILD=$(BUILD)/crash VARIANT=-DDROVER_CRASH_POINTS all

check-e2e: all crash-build ## as root: run the end-to-end tests; CASES='oom cancel' picks some
	set -f; tests/run --build $(BUILD) $(CASES)

check-crash: ## as root: crash drover at every crash point, in every way
	@scripts/install-deps check
	+@$(SUBMAKE) all crash-build
	set -f; tests/run --build $(BUILD) --only matrix $(CASES)

check-slow: ## as root: run the end-to-end tests that take minutes
	@scripts/install-deps check
	+@$(SUBMAKE) all
	set -f; tests/run --build $(BUILD) --only slow $(CASES)

GUEST_CASES := systemd run exit oom limits cancel crash orphans.the_machine_runs_out
GUEST_UNITS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_cgroup*.c tests/unit/test_witness*.c))
IN_GUEST := GUEST_DISK=2G GUEST_TIMEOUT=7200 tests/guest

check-guest: ## as root: run the kernel's and end-to-end tests on cgroup v2, under QEMU
	@scripts/install-deps guest
	+@$(SUBMAKE) all crash-build $(GUEST_UNITS)
	$(IN_GUEST) env DROVER_TEST_NODE_OOM=1 sh -ec 'for test; do $$test; done' - $(GUEST_UNITS)
	set -f; $(IN_GUEST) --systemd env DROVER_TEST_SLOW=10 \
		tests/run --build $(BUILD) --jobs 2 --also guest $(or $(CASES),$(GUEST_CASES))
	$(IN_GUEST) --v1 --systemd env DROVER_TEST_SLOW=10 \
		tests/run --build $(BUILD) --only guest systemd

include tests/bench/bench.mk tests/fuzz/fuzz.mk tests/lint.mk tests/releases.mk tests/soak/soak.mk
-include $(UNIT_TESTS:=.d) $(UNIT_SUPPORT:.o=.d)
