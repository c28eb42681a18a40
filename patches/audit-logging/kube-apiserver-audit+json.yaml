# A JSON patch, because a strategic one would replace the whole command. The log takes 1.1 GB at most.
- op: add
  path: /spec/containers/0/command/-
  value: --audit-policy-file=/etc/kubernetes/audit/policy.yaml
- op: add
  path: /spec/containers/0/command/-
  value: --audit-log-path=/var/log/kubernetes/audit/audit.log
- op: add
  path: /spec/containers/0/command/-
  value: --audit-log-maxsize=100
- op: add
  path: /spec/containers/0/command/-
  value: --audit-log-maxbackup=10
- op: add
  path: /spec/containers/0/command/-
  value: --audit-log-maxage=30
