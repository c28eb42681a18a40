# Port 2381 serves metrics and health, not data, but over plain HTTP to anyone who can reach it. Firewall it.
- op: add
  path: /spec/containers/0/command/-
  value: --listen-metrics-urls=http://0.0.0.0:2381
