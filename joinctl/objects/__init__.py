"""The API objects that init creates, as kubeadm makes them."""
