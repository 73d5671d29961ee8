# The tests that need another kernel, cgroup v2 or systemd, under QEMU.
.PHONY: check-guest check-guest-sample guest-build

GUEST_KERNELS := 6.1 6.12
GUEST_CASES := systemd run exit oom limits cancel crash cgroups cgrules kernel witness \
	evidence metrics.each_job_* plugins.calls_come_* plugins.an_oom_* namespaces.a_job_has_* \
	layout signals accounting.memory_is_* accounting.tasks_of_one_node_* orphans.the_machine_runs_out
IN_GUEST := GUEST_DISK=2G GUEST_TIMEOUT=7200 tests/guest
UNITS_IN_GUEST := env DROVER_TEST_NODE_OOM=1 tests/run-unit
CASES_IN_GUEST := env DROVER_TEST_SLOW=10 tests/run --build $(BUILD)

# A verifier's work depends on the compiler, so the witness is tested from a newer one too.
NEWER_CLANG := clang-19
WITNESS_TESTS := $(basename $(notdir $(wildcard tests/unit/test_witness*.c)))
CGROUP_UNITS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_cgroup*.c))
WITNESS_UNITS := $(WITNESS_TESTS:%=$(BUILD)/tests/unit/%)
NEWER_UNITS := $(WITNESS_TESTS:%=$(BUILD)/$(NEWER_CLANG)/%)

$(BUILD)/$(NEWER_CLANG)/cgroup/witness_load.o: FORCE
	+@$(SUBMAKE) --silent BUILD=$(BUILD)/$(NEWER_CLANG) CLANG=$(NEWER_CLANG) $@

$(NEWER_UNITS): $(BUILD)/$(NEWER_CLANG)/%: $(BUILD)/tests/unit/%.o $(UNIT_SUPPORT) \
		$(BUILD)/$(NEWER_CLANG)/cgroup/witness_load.o $(BUILD)/libdrover.a
	$(link) $(SLURMD_LIBS) -lcmocka

guest-build:
	@scripts/install-deps guest
	+@$(SUBMAKE) all crash-build $(CGROUP_UNITS) $(WITNESS_UNITS) $(NEWER_UNITS)

check-guest-sample: guest-build ## as root: try the promises on Linux 6.12 under systemd, in QEMU
	tests/run-unit $(NEWER_UNITS)
	GUEST_KERNEL=6.12 $(IN_GUEST) --systemd sh -ec '$(UNITS_IN_GUEST) \
		$(filter %_load,$(WITNESS_UNITS) $(NEWER_UNITS)); \
		$(CASES_IN_GUEST) --only guest systemd.the_promises_hold'

check-guest: guest-build ## as root: run the kernel's and end-to-end tests on 6.1 and 6.12, in QEMU
	GUEST_KERNEL=6.12 $(IN_GUEST) --systemd $(CASES_IN_GUEST) --only guest poweroff
	set -ef; for kernel in $(GUEST_KERNELS); do export GUEST_KERNEL=$$kernel; \
		$(IN_GUEST) $(UNITS_IN_GUEST) $(CGROUP_UNITS) $(WITNESS_UNITS) $(NEWER_UNITS); \
		$(IN_GUEST) --systemd $(CASES_IN_GUEST) --jobs 2 --also guest \
			$(or $(CASES),$(GUEST_CASES)); \
	done
	GUEST_KERNEL=6.1 $(IN_GUEST) --v1 --systemd $(CASES_IN_GUEST) --only guest systemd
