"""The benchmark: joinctl and kubeadm in turn, on fresh nodes."""
