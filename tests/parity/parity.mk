# The comparison with stock slurmd that docs/maintainer/testing.md describes.
.PHONY: check-parity

check-parity: ## as root: run the same jobs on stock and on drover, under three releases; takes CASES
	@scripts/install-deps releases
	+@$(SUBMAKE) all
	tests/make-root trixie $(ROOTS)/trixie
	tests/make-root forky $(ROOTS)/forky
	set -f; tests/parity/run --build $(BUILD) --root / --root $(ROOTS)/trixie \
		--root $(ROOTS)/forky $(CASES)
