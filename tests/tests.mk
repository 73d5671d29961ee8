SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_$(or $(ONLY),*).c))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/unit/support/*.c))

.PHONY: check-unit run-unit

$(UNIT_TESTS): %: %.o $(UNIT_SUPPORT) $(BUILD)/libdrover.a
	$(link) $(SLURMD_LIBS) -lcmocka

check-unit: ## run the cmocka tests under ASan and UBSan; ONLY='journal*' picks some
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/asan VARIANT='$(SANITIZE) -O1' run-unit

run-unit: $(UNIT_TESTS)
	@status=0; for test in $^; do $$test || status=1; done; exit $$status

-include $(UNIT_TESTS:=.d) $(UNIT_SUPPORT:.o=.d)
