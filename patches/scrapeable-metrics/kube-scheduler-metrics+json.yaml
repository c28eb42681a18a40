# The last of two flags wins. Reading /metrics still takes HTTPS and a token or certificate that RBAC allows.
- op: add
  path: /spec/containers/0/command/-
  value: --bind-address=0.0.0.0
