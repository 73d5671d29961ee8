# The end-to-end tests under newer Slurm: Debian trixie has 24.11, and forky has 26.05.
ROOTS ?= /var/tmp
RUN_UNDER = set -f; tests/run --build $(BUILD) --root $(ROOTS)/

.PHONY: check-releases

check-releases: ## as root: run the end-to-end tests under Slurm 24.11 and 26.05, and an upgrade
	@scripts/install-deps releases
	+@$(SUBMAKE) all crash-build
	tests/make-root trixie $(ROOTS)/trixie
	tests/make-root forky $(ROOTS)/forky
	$(RUN_UNDER)trixie $(CASES)
	$(RUN_UNDER)forky $(CASES)
	DROVER_TEST_ROOTS=$(ROOTS) tests/run --build $(BUILD) --only releases
