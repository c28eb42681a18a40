"""Puts a machine into a Kubernetes cluster, with its taints, labels and provider ID from the first moment."""

__version__ = "0.1.0"
