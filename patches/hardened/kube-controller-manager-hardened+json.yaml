# CIS 1.3.2: no profiling endpoint.
- op: add
  path: /spec/containers/0/command/-
  value: --profiling=false
# CIS 1.3.1 asks for a value. This is the default, so no Job's pods go sooner than they did.
- op: add
  path: /spec/containers/0/command/-
  value: --terminated-pod-gc-threshold=12500
