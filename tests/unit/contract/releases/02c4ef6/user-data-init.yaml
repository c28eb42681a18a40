#cloud-config
# Written by `joinctl cloud-init`, format 1.
write_files:
- content: |
    sample.0123456789abcdef
  path: /etc/joinctl/secrets/token
  permissions: "0600"
- content: |
    metadata: {labels: {patched: here}}
  path: /etc/joinctl/patches/kube-scheduler.yaml
  permissions: "0600"
- content: |
    maxPods: 77
    healthzPort: 0
  path: /etc/joinctl/patches/kubeletconfiguration.yaml
  permissions: "0600"
- content: |
    apiVersion: kubeadm.k8s.io/v1beta4
    kind: ClusterConfiguration
    kubernetesVersion: v1.34.3
    networking: {podSubnet: 10.244.0.0/16}
  path: /etc/joinctl/config.yaml
  permissions: "0600"
- content: |
    #!/bin/sh
    set -eu
    PATH=$PATH:/usr/local/bin
    fail() { echo "error: $1" >&2; exit "$2"; }
    mkdir -p /etc/joinctl/secrets
    chmod 700 /etc/joinctl /etc/joinctl/secrets
    command -v joinctl >/dev/null || fail 'joinctl is not on this image; make the user data with --install-from [NotInstalled]' 2
    joinctl init \
      --cri-socket \
      /run/none.sock \
      --ignore-preflight-errors=all \
      --skip-phases \
      preflight,register,wait-control-plane,complete-node,upload-config,upload-certs,mark-control-plane,bootstrap-token,kubelet-wait-bootstrap,kubelet-finalize,addon,show-join-command \
      --skip-token-print \
      --skip-certificate-key-print \
      --token-file=/etc/joinctl/secrets/token \
      --patches=/etc/joinctl/patches \
      --config=/etc/joinctl/config.yaml
    rm -rf /etc/joinctl/secrets
  path: /etc/joinctl/bootstrap.sh
  permissions: "0600"
runcmd:
- sh /etc/joinctl/bootstrap.sh || exit
