"""What took the place of a flag or a gate. Some went before the oldest table, but live on in old guides."""

_ADVICE = {
    "policy-configmap policy-configmap-namespace policy-config-file use-legacy-policy-config algorithm-provider": (
        "scheduling policy now goes in a KubeSchedulerConfiguration (--config)"
    ),
    "insecure-port insecure-bind-address": "there is no insecure port any more",
    "network-plugin cni-bin-dir cni-conf-dir container-runtime": "the container runtime's own configuration decides",
    "logtostderr alsologtostderr log-dir log-file log-file-max-size": "components now always log to standard error",
    "pod-eviction-timeout": "set the API server's --default-not-ready-toleration-seconds instead",
    "experimental-cluster-signing-duration": "it is now --cluster-signing-duration",
    "pod-infra-container-image": "set the sandbox image in the container runtime's configuration",
    "concurrent-service-syncs": "it belongs to the cloud controller manager",
    "containerd containerd-namespace": "the kubelet finds the runtime by nodeRegistration.criSocket",
    "PublicKeysECDSA": "set encryptionAlgorithm: ECDSA-P256 instead",
    "ControlPlaneKubeletLocalMode NodeLocalCRISocket WaitForAllControlPlaneComponents": "it is always on now",
}


def successor(name: str) -> str:
    return next((advice for names, advice in _ADVICE.items() if name in names.split()), "")
