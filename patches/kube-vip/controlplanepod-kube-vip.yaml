# One control plane at a time holds the address, and announces it by ARP. Set `address` to a free one of their subnet.
apiVersion: v1
kind: Pod
metadata:
  name: kube-vip
  namespace: kube-system
spec:
  hostNetwork: true
  priorityClassName: system-node-critical
  # It elects through this machine's own API server, under a name that every API server's certificate has.
  hostAliases:
    - {ip: 127.0.0.1, hostnames: [kubernetes]}
  containers:
    - name: kube-vip
      image: ghcr.io/kube-vip/kube-vip:v1.2.3
      args: [manager]
      env:
        - {name: address, value: CHANGE-ME}
        # The API server's own port.
        - {name: port, value: "6443"}
        # Add vip_interface if the address is not to be on the interface of the default route.
        - {name: vip_arp, value: "true"}
        - {name: cp_enable, value: "true"}
        - {name: cp_namespace, value: kube-system}
        - {name: vip_leaderelection, value: "true"}
        - {name: vip_leasename, value: plndr-cp-lock}
        - {name: vip_nodename, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        - {name: prometheus_server, value: "127.0.0.1:2112"}
      securityContext:
        capabilities: {add: [NET_ADMIN, NET_RAW], drop: [ALL]}
      volumeMounts:
        - {name: kubeconfig, mountPath: /etc/kubernetes/admin.conf, readOnly: true}
  volumes:
    - name: kubeconfig
      hostPath: {path: /etc/kubernetes/admin.conf, type: File}
