"""`joinctl doctor`, whose checks are in `on_host` and `in_cluster`, and `joinctl status`, which is `overview`.

Both read the cluster through `view`, and conclude by the same rules in the other modules.
"""
