"""Configurations with the traits of those that kubespray, kind, minikube and Cluster API write for kubeadm."""

import yaml

from lab import binaries, images
from lab.config import API_VERSION, CERTIFICATE_KEY, TOKEN

SOCKET = "unix:///run/containerd/containerd.sock"
TAINT = {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}
RELEASE = f"v{binaries.NEWEST}"
PODS, SERVICES = "10.244.0.0/16", "10.96.0.0/12"
MINIKUBE = "control-plane.minikube.internal:8443"
# What a kubelet and kube-proxy need in the lab, as they do in kind's and minikube's containers.
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "cgroupDriver": "systemd",
    "evictionHard": {"nodefs.available": "0%", "nodefs.inodesFree": "0%", "imagefs.available": "0%"},
    "imageGCHighThresholdPercent": 100,
    "failSwapOn": False,
    "oomScoreAdj": 0,
}
PROXY = {
    "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
    "kind": "KubeProxyConfiguration",
    "conntrack": {"maxPerCore": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"},
}


def arguments(text):
    return [dict(zip(("name", "value"), pair.split("=", 1), strict=True)) for pair in text.split()]


def document(kind, version=API_VERSION, **fields):
    return {"apiVersion": version, "kind": f"{kind}Configuration", **fields}


def cluster(endpoint, version=API_VERSION, etcd=(), **fields):
    networking = {"podSubnet": PODS, "serviceSubnet": SERVICES}
    common = {"kubernetesVersion": RELEASE, "controlPlaneEndpoint": endpoint, "networking": networking}
    return document("Cluster", version, etcd={"local": {"imageTag": images.ETCD_TAG, **dict(etcd)}}, **common | fields)


def discovery(endpoint, token=TOKEN):
    return {"bootstrapToken": {"apiServerEndpoint": endpoint, "token": token, "unsafeSkipCAVerification": True}}


def kubespray(name, address, endpoint, external_etcd=None):
    """One file for init and upgrade, with many empty values, and certificates in `ssl`."""
    registration = {"name": name, "taints": [TAINT], "criSocket": SOCKET, "imagePullSerial": True}
    steps = {"certificateRenewal": True, "etcdUpgrade": not external_etcd, "skipPhases": ["addon/coredns"]}
    scheduler = "/etc/kubernetes/kubescheduler-config.yaml"
    settings = cluster(
        endpoint,
        etcd={"dataDir": "/var/lib/etcd", "extraArgs": arguments("metrics=basic"), "peerCertSANs": ["etcd", address]},
        clusterName="cluster.local",
        certificatesDir="/etc/kubernetes/ssl",
        dns={"disabled": True, "imageRepository": "registry.k8s.io/coredns", "imageTag": "v1.12.1"},
        apiServer={
            "certSANs": ["kubernetes", "localhost", "127.0.0.1", "::1", name, "lb-apiserver.kubernetes.local", address],
            "extraArgs": arguments(
                "anonymous-auth=True authorization-mode=Node,RBAC bind-address=:: endpoint-reconciler-type=lease "
                f"service-cluster-ip-range={SERVICES} profiling=False enable-aggregator-routing=False event-ttl=1h0m0s"
            ),
        },
        controllerManager={
            "extraArgs": arguments(
                f"cluster-cidr={PODS} service-cluster-ip-range={SERVICES} node-cidr-mask-size-ipv4=24 profiling=False "
                "bind-address=:: configure-cloud-routes=false"
            )
        },
        scheduler={
            "extraArgs": arguments(f"bind-address=:: config={scheduler} profiling=False"),
            "extraVolumes": [{"name": "scheduler", "hostPath": scheduler, "mountPath": scheduler, "readOnly": True}],
        },
    )
    if external_etcd:
        files = {"caFile": "ca.crt", "certFile": "client.crt", "keyFile": "client.key"}
        files = {field: f"/etc/ssl/etcd/ssl/{file}" for field, file in files.items()}
        settings["etcd"] = {"external": {"endpoints": [f"https://{external_etcd}"], **files}}
    local = {"advertiseAddress": address, "bindPort": 6443}
    proxy = {"hostnameOverride": name, "portRange": None, "nodePortAddresses": [], "mode": "iptables"}
    proxy["clientConnection"] = {"acceptContentTypes": None, "kubeconfig": None, "burst": 10, "qps": 5}
    apply = {"kubernetesVersion": RELEASE, "allowExperimentalUpgrades": True, "forceUpgrade": True}
    return yaml.safe_dump_all(
        [
            document("Init", localAPIEndpoint=local, certificateKey=CERTIFICATE_KEY, nodeRegistration=registration),
            settings,
            document("Upgrade", apply=steps | apply, node=steps),
            PROXY | proxy,
            {"apiVersion": KUBELET["apiVersion"], "kind": KUBELET["kind"], "clusterDNS": ["169.254.25.10"]},
        ]
    )


def kubespray_join(name, endpoint, token, *, address="", key=""):
    plane = {"controlPlane": {"localAPIEndpoint": {"advertiseAddress": address}, "certificateKey": key}} if key else {}
    return yaml.safe_dump(
        document(
            "Join",
            discovery=discovery(endpoint, token) | {"tlsBootstrapToken": token},
            timeouts={"discovery": "60s"},
            caCertPath="/etc/kubernetes/ssl/ca.crt",
            nodeRegistration={"name": name, "criSocket": SOCKET},
            **plane,
        )
    )


def kind(name, address, endpoint, *, control_plane=True):
    """One v1beta3 file for init and join. Preflight is skipped."""
    old, local = "kubeadm.k8s.io/v1beta3", {"localAPIEndpoint": {"advertiseAddress": address, "bindPort": 6443}}
    flags = {"node-ip": address, "provider-id": f"kind://docker/kind/{name}", "node-labels": ""}
    node = {"nodeRegistration": {"criSocket": SOCKET, "kubeletExtraArgs": flags}, "skipPhases": ["preflight"]}
    documents = [
        cluster(
            endpoint,
            old,
            clusterName="kind",
            apiServer={"certSANs": ["localhost", "127.0.0.1"], "extraArgs": {"runtime-config": ""}},
            controllerManager={"extraArgs": {"enable-hostpath-provisioner": "true"}},
            scheduler={"extraArgs": None},
        ),
        document("Init", old, bootstrapTokens=[{"token": TOKEN}], **local, **node),
        document(
            "Join", old, discovery=discovery(endpoint), **node, **{"controlPlane": local} if control_plane else {}
        ),
        KUBELET,
        PROXY | {"mode": "iptables", "iptables": {"minSyncPeriod": "1s"}},
    ]
    return yaml.safe_dump_all(documents)


def minikube(name, address):
    """Port 8443, no taint, and everything lasting below /var/lib/minikube."""
    registration = {
        "criSocket": SOCKET,
        "name": name,
        "kubeletExtraArgs": arguments(f"node-ip={address}"),
        "taints": [],
    }
    tokens = [{"groups": ["system:bootstrappers:kubeadm:default-node-token"], "ttl": "24h0m0s"}]
    local = {"advertiseAddress": address, "bindPort": 8443}
    kubelet = {"containerRuntimeEndpoint": SOCKET, "hairpinMode": "hairpin-veth", "clusterDomain": "cluster.local"}
    kubelet["authentication"] = {"x509": {"clientCAFile": "/var/lib/minikube/certs/ca.crt"}}
    settings = cluster(
        MINIKUBE,
        etcd={"dataDir": "/var/lib/minikube/etcd"},
        clusterName="mk",
        certificatesDir="/var/lib/minikube/certs",
        apiServer={"certSANs": ["127.0.0.1", "localhost", address]},
        controllerManager={"extraArgs": arguments("allocate-node-cidrs=true leader-elect=false")},
        scheduler={"extraArgs": arguments("leader-elect=false")},
    )
    return yaml.safe_dump_all(
        [
            document("Init", localAPIEndpoint=local, bootstrapTokens=tokens, nodeRegistration=registration),
            settings,
            KUBELET | kubelet | {"staticPodPath": "/etc/kubernetes/manifests"},
            PROXY | {"clusterCIDR": PODS, "metricsBindAddress": "0.0.0.0:10249"},
        ]
    )


def cluster_api(endpoint):
    """Go's marshalling leaves empty structures in."""
    empty = {"apiServer": {}, "controllerManager": {}, "scheduler": {}, "dns": {}, "proxy": {}}
    registration = {"taints": None, "kubeletExtraArgs": arguments("eviction-hard=nodefs.available<0%")}
    init = document("Init", localAPIEndpoint={}, nodeRegistration=registration)
    return "---\n" + yaml.safe_dump_all([cluster(endpoint, clusterName="workload", **empty), init, KUBELET, PROXY])


def cluster_api_join(endpoint, token, pin, *, control_plane):
    found = {"bootstrapToken": {"apiServerEndpoint": endpoint, "token": token, "caCertHashes": [pin]}}
    waiting = [{"key": "node.cluster.x-k8s.io/uninitialized", "effect": "NoSchedule"}]
    plane = {"controlPlane": {"localAPIEndpoint": {}}} if control_plane else {}
    registration = {"taints": None if control_plane else waiting}
    return "---\n" + yaml.safe_dump(document("Join", discovery=found, nodeRegistration=registration, **plane))
