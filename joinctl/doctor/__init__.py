"""`joinctl doctor`: `on_host` and `in_cluster` read, and the other modules conclude."""
