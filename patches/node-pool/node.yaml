# A worker that is reserved for one kind of work from its first moment. Change the names to yours.
metadata:
  labels:
    example.com/pool: batch
  annotations:
    cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"
spec:
  taints:
    - key: example.com/pool
      value: batch
      effect: NoSchedule
