"""Keys, certificates and kubeconfigs, as kubeadm makes them."""
