#!/bin/sh
# Writes the user data of a whole cluster before any machine exists. All of them may then boot at once.
#
#   cluster.sh FOLDER ENDPOINT INIT-CONFIG [ARGUMENTS FOR EVERY NODE]
#   cluster.sh demo 10.0.0.10:6443 init.yaml --provider-id auto --cloud-provider external
#
# ENDPOINT is the first node's fixed address, or a load balancer's. Running this again keeps the secrets.
set -eu
[ $# -ge 3 ] || { sed -n '2,7s/^# \{0,1\}//p' "$0" >&2; exit 3; }
folder=$1 endpoint=$2 config=$3
shift 3
umask 077

joinctl certs new-cluster "$folder/secrets" >/dev/null
set -- --secrets "$folder/secrets" "$@"

joinctl cloud-init --init --config "$config" --control-plane-endpoint "$endpoint" "$@" >"$folder/first.yaml"
joinctl cloud-init "$endpoint" --control-plane "$@" >"$folder/control-plane.yaml"
joinctl cloud-init "$endpoint" "$@" >"$folder/worker.yaml"
echo "wrote first.yaml, control-plane.yaml and worker.yaml in $folder" >&2
