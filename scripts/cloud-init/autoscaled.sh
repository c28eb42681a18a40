#!/bin/sh
# Prints user data for an autoscaling group. It holds no secret and never expires: each machine asks your secret
# store at boot, and renew.sh keeps the store fresh.
#
#   autoscaled.sh ENDPOINT PIN FETCH [--control-plane] [MORE ARGUMENTS]
#   autoscaled.sh 10.0.0.10:6443 "$(cat demo/secrets/ca-cert-hash)" /opt/bin/get-secret --provider-id auto
#
# FETCH is a shell command on the node. It finds the secret's name, token or certificate-key, in $SECRET.
set -eu
[ $# -ge 3 ] || { sed -n '2,8s/^# \{0,1\}//p' "$0" >&2; exit 3; }
endpoint=$1 pin=$2 fetch=$3
shift 3

if [ "${1:-}" = --control-plane ]; then
  set -- "$@" --certificate-key-command "export SECRET=certificate-key; $fetch"
fi
exec joinctl cloud-init "$endpoint" --discovery-token-ca-cert-hash "$pin" \
  --token-command "export SECRET=token; $fetch" "$@"
