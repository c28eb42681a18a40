"""A control plane that runs as host processes, with no kubelet and no container runtime."""
