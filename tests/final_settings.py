"""Settings that a real component refuses, each with its words for it and the nearest settings that it takes."""

# What the kubelet checks before it calls the container runtime.
KUBELET_AT_ONCE = [
    ("shutdownGracePeriod: 1m\nshutdownGracePeriodCriticalPods: 61s", "must be <= shutdownGracePeriod"),
    ("shutdownGracePeriodCriticalPods: 5s", "must be <= shutdownGracePeriod"),
    (
        "shutdownGracePeriod: 9s\nshutdownGracePeriodByPodPriority: [{priority: 0, shutdownGracePeriodSeconds: 9}]",
        "Cannot specify both",
    ),
    ("imageGCHighThresholdPercent: 80", "must be less than imageGCHighThresholdPercent"),
    ("imageGCHighThresholdPercent: 101", "between 0 and 100"),
    ("imageMaximumGCAge: 2m", "must be greater than imageMinimumGCAge"),
    ("maxPods: -1", "must not be a negative"),
    ("readOnlyPort: 70000", "readOnlyPort"),
    ("maxParallelImagePulls: 2\nserializeImagePulls: true", "cannot be larger than 1"),
    ("hairpinMode: veth", "hairpinMode"),
    ("topologyManagerPolicy: numa", "topologyManagerPolicy"),
    ("systemCgroups: /system.slice", "cgroupRoot"),
    ("enforceNodeAllocatable: [pods, kube-reserved]", "kubeReservedCgroup"),
    ("cgroupsPerQOS: false", "cgroupsPerQOS"),
    ("reservedSystemCPUs: '0'\nsystemReservedCgroup: /a", "can't use reservedSystemCPUs"),
]
# And what it checks only with a runtime.
KUBELET_LATER = [
    ("kubeReserved: {memory: 512MB}", "failed to parse quantity"),
    ("systemReserved: {storage: 1Gi}", "cannot reserve"),
    ("evictionHard: {memory.free: 1Gi}", "unsupported eviction signal"),
    ("evictionHard: {nodefs.available: '0'}", "must be positive"),
    ("evictionHard: {nodefs.available: 110%}", "must be <= 100%"),
    ("evictionSoft: {memory.available: 1Gi}", "grace period must be specified"),
    ("evictionSoftGracePeriod: {memory.available: '60'}", "missing unit"),
    ("cpuManagerPolicy: static", "static policy"),
    ("cpuManagerPolicy: Static", "unknown policy"),
    ("memoryManagerPolicy: static", "unknown policy"),
    ("containerLogMaxSize: 10MB", "container log max size"),
    ("containerLogMaxFiles: 1", "must be"),
]
KUBELET_TAKES = [
    "shutdownGracePeriod: 1m\nshutdownGracePeriodCriticalPods: 60s",
    "maxPods: 0\nport: 0\nnodeLeaseDurationSeconds: 0\nimageMaximumGCAge: 0s\nhairpinMode: ''",
    "imageGCHighThresholdPercent: 60\nimageGCLowThresholdPercent: 0\nmaxParallelImagePulls: 5",
    "cgroupsPerQOS: false\nenforceNodeAllocatable: [none]",
    "cpuManagerPolicy: static\nkubeReserved: {cpu: 100m, memory: '1e8', pid: '100'}",
    "evictionSoft: {memory.available: 0%, nodefs.available: 2.5%}\nevictionSoftGracePeriod: {nodefs.available: 1m}",
]
API_SERVER = [
    ({"authorization-mode": "Node, RBAC"}, "is not a valid mode"),
    ({"authorization-mode": "Node,RBAC,Node"}, "more than once"),
    ({"authorization-mode": "Node,RBAC", "authorization-config": "/etc/ssl/certs/a"}, "can not be specified when"),
    ({"oidc-issuer-url": "https://localhost"}, "must be specified together"),
    ({"oidc-client-id": "a"}, "must be specified together"),
    (
        {"oidc-issuer-url": "https://localhost", "oidc-client-id": "a", "authentication-config": "/etc/ssl/certs/a"},
        "mutually exclusive",
    ),
    ({"service-cluster-ip-range": "fd00:1::/112,10.96.0.0/16"}, "must match public address family"),
]
