"""kubeadm's configuration documents: their types, and how they are read and written."""
