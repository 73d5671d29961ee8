"""Jobs with known outcomes while the cluster keeps failing; see docs/maintainer/soak.md."""
