# A JSON patch, because a strategic one would replace the whole command. The log takes 1.1 GB at most.
- op: add
  path: /spec/containers/0/command/-
  value: --audit-policy-file=/etc/kubernetes/audit/policy.yaml  # CIS 3.2.1
- op: add
  path: /spec/containers/0/command/-
  value: --audit-log-path=/var/log/kubernetes/audit/audit.log  # CIS 1.2.16
- op: add
  path: /spec/containers/0/command/-
  value: --audit-log-maxsize=100  # CIS 1.2.19
- op: add
  path: /spec/containers/0/command/-
  value: --audit-log-maxbackup=10  # CIS 1.2.18
- op: add
  path: /spec/containers/0/command/-
  value: --audit-log-maxage=30  # CIS 1.2.17
