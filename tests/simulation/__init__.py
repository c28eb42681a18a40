"""A simulated cluster, on which joinctl's own commands run unchanged. See docs/contributing/lab.md."""
