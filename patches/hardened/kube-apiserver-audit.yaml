# The policy travels in the pod's own annotation and is mounted from there, so the node needs no other file.
metadata:
  annotations:
    audit-policy: |
      apiVersion: audit.k8s.io/v1
      kind: Policy
      omitStages: [RequestReceived]
      rules:
        - level: None
          nonResourceURLs: [/healthz*, /livez*, /readyz*, /version]
        - level: None
          verbs: [get, update]
          resources: [{group: coordination.k8s.io, resources: [leases]}]
        # Who did what and when, but no bodies: those would put Secrets in the log.
        - level: Metadata
spec:
  containers:
    - name: kube-apiserver
      volumeMounts:
        - name: audit-policy
          mountPath: /etc/kubernetes/audit
          readOnly: true
        - name: audit-log
          mountPath: /var/log/kubernetes/audit
  volumes:
    - name: audit-policy
      downwardAPI:
        items:
          - path: policy.yaml
            fieldRef:
              fieldPath: metadata.annotations['audit-policy']
    - name: audit-log
      hostPath:
        path: /var/log/kubernetes/audit
        type: DirectoryOrCreate
