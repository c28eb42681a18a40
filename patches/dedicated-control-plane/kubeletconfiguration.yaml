# Many charts tolerate the control-plane taint. The second taint keeps those off too, while CoreDNS and kube-proxy,
# which tolerate it, still run here. The first is joinctl's default; naming it makes this folder work with kubeadm too.
registerWithTaints:
  - key: node-role.kubernetes.io/control-plane
    effect: NoSchedule
  - key: CriticalAddonsOnly
    value: "true"
    effect: NoSchedule
