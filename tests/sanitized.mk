# The end-to-end tests under ASan and UBSan. The programs share build/asan with the unit tests.
SANITIZED_MAKE = $(SUBMAKE) BUILD=$(BUILD)/asan VARIANT='$(SANITIZE) -O1' SANITIZED=yes
RUN_SANITIZED = set -f; tests/run --build $(BUILD)/asan --also sanitized
SANITIZED_SAMPLE := sanitizers witness.whole oom.real_kill cancel.kill_follows_term \
	crash.any_number_of_shepherds_may_die recovery.jobs_end_while_the_daemon_is \
	step_launch.task_prolog_and_epilog step_stdio.output_routing step_stdio.terminal \
	step_stdio.sattach step_survival.streams_through_deaths step_survival.both_die_together \
	bcast.srun_reaches_every_node prolog.once_around_all_steps mpi.libpmi2:two_nodes \
	mpi.libpmix:two_nodes diagnostics.why_gives_each_verdict doctor.another_key run.real_oom \
	messages reconfigure plugins.calls_come_* namespaces.each_job_* x11.a_task_reaches_*

.PHONY: check-sanitized check-sanitized-sample

check-sanitized: ## as root: run the end-to-end tests under ASan and UBSan; takes CASES
	@scripts/install-deps check
	+@$(SANITIZED_MAKE) all crash-build
	$(RUN_SANITIZED) $(CASES)

check-sanitized-sample:
	+@$(SANITIZED_MAKE) all
	$(RUN_SANITIZED) $(SANITIZED_SAMPLE)

# As shared libraries, gcc's two runtimes would not both write to the harness's log_path.
ifdef SANITIZED
$(PROGRAMS): $(BUILD)/tests/harness/sanitizers.o $(BUILD)/tests/harness/sanitizer_faults.o
$(PROGRAMS): private ALL_LDFLAGS += -static-libasan -static-libubsan
$(BUILD)/bin/drover-stepd $(BUILD)/bin/drover-host: private ALL_LDFLAGS += -Wl,--wrap=setrlimit
$(BUILD)/bin/drover-slurmd: private ALL_LDFLAGS += -Wl,--wrap=_exit
endif
