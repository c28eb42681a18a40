"""One package a workflow. Its `__init__` declares the phases, and hands each the few values that it needs."""
