# CIS 1.4.1: no profiling endpoint.
- op: add
  path: /spec/containers/0/command/-
  value: --profiling=false
