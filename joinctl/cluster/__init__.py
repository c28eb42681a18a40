"""The edge towards the cluster's API server, and how a new machine finds it."""
