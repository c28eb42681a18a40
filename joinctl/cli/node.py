"""`joinctl node`."""
