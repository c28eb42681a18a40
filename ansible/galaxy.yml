---
namespace: joinctl
name: kubernetes
version: 0.2.0
description: Builds, changes and upgrades a whole Kubernetes cluster with joinctl
readme: README.md
authors:
  - The joinctl project
tags:
  - infrastructure
  - kubernetes
  - kubeadm
  - linux
build_ignore:
  - playbooks/collections  # The link by which the playbooks find this collection in a checkout.
  - .ansible*
