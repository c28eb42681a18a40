"""What this node's kubelet is told, and the Node that follows from it."""
