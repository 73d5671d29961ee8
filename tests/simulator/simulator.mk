# The reconciler against a model controller; docs/maintainer/simulator.md describes it.
SIMULATOR := $(BUILD)/tests/simulator/simulate
SIMULATOR_MAIN := $(BUILD)/tests/simulator/main.o
MODELS := $(filter-out $(SIMULATOR_MAIN),$(patsubst %.c,$(BUILD)/%.o,\
	$(wildcard tests/simulator/*.c))) $(BUILD)/common/alloc.o
RECONCILER := $(filter $(BUILD)/slurmd/reconcile/%,$(OBJECTS))

.PHONY: simulate simulate-races

# Nothing else of the daemon is linked, which also shows that the reconciler needs none of it.
$(SIMULATOR): $(SIMULATOR_MAIN) $(MODELS) $(RECONCILER)
	$(link) -lm
$(BUILD)/tests/unit/test_reconcile_simulated: %: %.o $(MODELS) $(RECONCILER)
	$(link) -lm -lcmocka

simulate: $(SIMULATOR) ## run a million schedules of faults in virtual time; SEED=N replays one
	@$< $(if $(SEED),replay $(SEED),survey $(or $(FIRST),1) $(or $(SCHEDULES),1000000))

simulate-races: export COMPILE = $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS)
simulate-races: $(SIMULATOR_MAIN) $(MODELS) ## put old races back, and see the simulator catch each
	@tests/simulator/put-back-races "$$COMPILE" $^

-include $(SIMULATOR_MAIN:.o=.d) $(MODELS:.o=.d)
