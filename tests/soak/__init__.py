"""Jobs with known outcomes on a cluster whose software keeps failing; see docs/soak.md."""
