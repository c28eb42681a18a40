"""Runs phases and makes changes. It knows nothing of Kubernetes."""
