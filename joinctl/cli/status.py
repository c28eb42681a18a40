"""`joinctl status`."""
