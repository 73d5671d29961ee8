"""The benchmarks behind docs/performance.md. They measure, and judge nothing."""
