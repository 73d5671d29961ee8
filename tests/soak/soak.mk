# Jobs with known outcomes under random faults; docs/soak.md describes it.
.PHONY: soak

soak: ## as root: 5,000 jobs under 500 faults; takes SEED, JOBS, FAULTS, SECONDS, STOCK=1, KEEP=1
	@scripts/install-deps check
	+@$(SUBMAKE) --silent all
	@PYTHONPATH=tests /usr/bin/python3 -B -m soak --build $(BUILD) $(SEED:%=--seed %) \
		$(JOBS:%=--jobs %) $(FAULTS:%=--faults %) $(SECONDS:%=--seconds %) \
		$(if $(STOCK),--stock) $(if $(KEEP),--keep)
