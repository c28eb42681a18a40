#!/bin/sh
# Written by `joinctl cloud-init`, format 1.
set -eu
(
umask 077
mkdir -p /etc/joinctl /etc/joinctl/patches /etc/joinctl/secrets
printf %s 'sample.0123456789abcdef
' >/etc/joinctl/secrets/token
printf %s 'metadata: {labels: {patched: here}}
' >/etc/joinctl/patches/kube-scheduler.yaml
printf %s 'maxPods: 77
healthzPort: 0
' >/etc/joinctl/patches/kubeletconfiguration.yaml
printf %s 'apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
networking: {podSubnet: 10.244.0.0/16}
' >/etc/joinctl/config.yaml
printf %s '#!/bin/sh
set -eu
PATH=$PATH:/usr/local/bin
fail() { echo "error: $1" >&2; exit "$2"; }
mkdir -p /etc/joinctl/secrets
chmod 700 /etc/joinctl /etc/joinctl/secrets
command -v joinctl >/dev/null || fail '"'"'joinctl is not on this image; make the user data with --install-from [NotInstalled]'"'"' 2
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
' >/etc/joinctl/bootstrap.sh
)
exec sh /etc/joinctl/bootstrap.sh
