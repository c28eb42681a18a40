#!/bin/sh
# Lets machines join long after the first token and the uploaded certificates have expired. Run it every hour on one
# control plane; with workers alone, once a day and without the last three lines is enough.
#
#   renew.sh STORE
#
# STORE is a shell command that saves its standard input under the name in $SECRET: token or certificate-key.
set -eu
[ $# -eq 1 ] || { sed -n '2,7s/^# \{0,1\}//p' "$0" >&2; exit 3; }

token=$(joinctl token create --ttl 48h --description "autoscaling, from renew.sh")
printf '%s\n' "$token" | SECRET=token sh -ec "$1"

key=$(joinctl certs certificate-key)
JOINCTL_CERTIFICATE_KEY=$key joinctl init phase upload-certs --upload-certs --skip-certificate-key-print
printf '%s\n' "$key" | SECRET=certificate-key sh -ec "$1"
