"""The edge towards this machine: its facts, its mounts, systemd and the container runtime."""
