# Jobs with known outcomes under random faults; docs/maintainer/soak.md describes it.
.PHONY: soak

# RELEASE is trixie or forky, as in tests/releases.mk.
soak: ## as root: 3,000 jobs under 300 faults; takes SEED, JOBS, FAULTS, SECONDS, RELEASE, AUTH, STOCK, KEEP
	@scripts/install-deps check $(if $(RELEASE),releases)
	+@$(SUBMAKE) --silent all
	$(if $(RELEASE),tests/make-root $(RELEASE) $(ROOTS)/$(RELEASE))
	@PYTHONPATH=tests /usr/bin/python3 -B -m soak --build $(BUILD) $(SEED:%=--seed %) \
		$(JOBS:%=--jobs %) $(FAULTS:%=--faults %) $(SECONDS:%=--seconds %) \
		$(RELEASE:%=--root $(ROOTS)/%) $(AUTH:%=--auth %) $(if $(STOCK),--stock) $(if $(KEEP),--keep)
