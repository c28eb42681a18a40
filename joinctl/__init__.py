"""Builds, changes, upgrades and repairs Kubernetes clusters, as a drop-in for kubeadm."""

__version__ = "0.2.0"
