"""`joinctl restart`."""
