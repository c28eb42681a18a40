"""The edge towards this machine: files, programs, systemd and the container runtime."""
