# The benchmarks of docs/maintainer/performance.md.
.PHONY: bench

bench: ## as root: measure drover beside stock; BENCH='job step' picks some, ROOT another Slurm
	@scripts/install-deps bench
	+@$(SUBMAKE) --silent all
	tests/bench/run --build $(BUILD) --save $(BUILD)/bench $(ROOT:%=--root %) $(BENCH)
	tests/bench/chart $(BUILD)/bench $(BUILD)/bench/performance.svg
