"""Carries out a change of a running node, and takes it back. What changes is decided in `joinctl.change`."""
