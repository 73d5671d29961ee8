# The benchmarks of docs/maintainer/performance.md.
.PHONY: bench bench-guest

# In one place for every BUILD, like the harness's tracer.
build/calls.bpf.o: tests/bench/calls.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_CFLAGS) -c -o $@ $<

bench: ## as root: measure drover beside stock; BENCH='job step' picks some, ROOT another Slurm
	@scripts/install-deps bench
	+@$(SUBMAKE) --silent all
	tests/bench/run --build $(BUILD) --save $(BUILD)/bench $(ROOT:%=--root %) $(BENCH)
	tests/bench/chart $(BUILD)/bench $(BUILD)/bench/performance.svg

# The guest's disk hides /var/tmp, where a ROOT may lie, so /mnt shows the machine's files again.
BENCH_IN_GUEST = GUEST_KERNEL=6.12 GUEST_MEM=4608 $(IN_GUEST) --systemd \
	sh -ec 'mount --bind / /mnt; exec "$$@"' sh env DROVER_TEST_SLOW=10 \
	tests/bench/run --build $(BUILD) --rounds 1 $(addprefix --root /mnt,$(abspath $(ROOT)))

# The counts have a boot of their own, since their tracepoints would add to the times.
bench-guest: ## as root: measure CPU, memory and system calls on cgroup v2, in QEMU; takes ROOT
	@scripts/install-deps guest
	+@$(SUBMAKE) --silent all build/calls.bpf.o
	$(BENCH_IN_GUEST) job sleeping step
	GUEST_TRACED='sys_enter sched_switch' $(BENCH_IN_GUEST) calls
