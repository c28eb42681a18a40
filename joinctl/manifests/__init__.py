"""The control plane's static pods and their images, as kubeadm makes them."""
