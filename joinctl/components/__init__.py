"""Stopping, replacing and waiting for what runs on a node: a static pod, the kubelet or a host process."""
