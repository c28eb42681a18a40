# Workloads that wait for any node that will have them. None belongs on a control plane.
apiVersion: v1
kind: Pod
metadata: {name: pending}
spec:
  terminationGracePeriodSeconds: 0
  containers: [{name: main, image: "registry.k8s.io/pause:3.10.1"}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: ingress}
spec:
  selector: {matchLabels: {app: ingress}}
  template:
    metadata: {labels: {app: ingress}}
    spec:
      terminationGracePeriodSeconds: 0
      containers: [{name: main, image: "registry.k8s.io/pause:3.10.1"}]
---
# No taint stops this one: only the role label keeps it off a control plane.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: workers-only}
spec:
  selector: {matchLabels: {app: workers-only}}
  template:
    metadata: {labels: {app: workers-only}}
    spec:
      terminationGracePeriodSeconds: 0
      containers: [{name: main, image: "registry.k8s.io/pause:3.10.1"}]
      tolerations: [{operator: Exists}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: DoesNotExist}]
