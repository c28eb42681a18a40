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
    #!/bin/sh
    set -eu
    PATH=$PATH:/usr/local/bin
    fail() { echo "error: $1" >&2; exit "$2"; }
    mkdir -p /etc/joinctl/secrets
    chmod 700 /etc/joinctl /etc/joinctl/secrets
    command -v joinctl >/dev/null || fail 'joinctl is not on this image; make the user data with --install-from [NotInstalled]' 2
    joinctl join \
      10.77.0.11:6443 \
      --discovery-token-unsafe-skip-ca-verification \
      --node-name \
      early \
      --node-taint \
      a=b:NoSchedule \
      --cri-socket \
      /run/none.sock \
      --ignore-preflight-errors=all \
      --skip-phases \
      preflight,kubelet-wait-bootstrap \
      --wait-for-cluster=15m \
      --token-file=/etc/joinctl/secrets/token \
      --patches=/etc/joinctl/patches
    rm -rf /etc/joinctl/secrets
  path: /etc/joinctl/bootstrap.sh
  permissions: "0600"
runcmd:
- sh /etc/joinctl/bootstrap.sh || exit
