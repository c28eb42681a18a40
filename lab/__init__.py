"""Real Kubernetes nodes on one machine, for joinctl's tests, demo and benchmark. See docs/contributing/lab.md."""
