"""The benchmarks behind docs/maintainer/performance.md. They measure, and judge nothing."""
