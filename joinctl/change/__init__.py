"""A change of a running node as a value: what was observed, what was asked, and what follows. Nothing here does I/O."""
