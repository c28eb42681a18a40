"""The CoreDNS add-on."""

import copy

from joinctl.config.model import ClusterConfiguration
from joinctl.config.networks import dns_address
from joinctl.engine.wants import Json
from joinctl.manifests import images, reading
from joinctl.objects import rbac
from joinctl.objects.core import config_map, resource
from joinctl.schema.retyping import retype

_LABELS = {"k8s-app": "kube-dns"}
_SERVED = (("dns", 53, "UDP"), ("dns-tcp", 53, "TCP"), ("metrics", 9153, "TCP"))
_PROBED = {"liveness-probe": 8080, "readiness-probe": 8181}


def objects(cluster: ClusterConfiguration) -> list[Json]:
    watch = ["list", "watch"]
    rules = [
        {"apiGroups": [""], "resources": ["endpoints", "services", "pods", "namespaces"], "verbs": watch},
        {"apiGroups": ["discovery.k8s.io"], "resources": ["endpointslices"], "verbs": watch},
    ]
    return [
        config_map("coredns", {"Corefile": _corefile(cluster)}),
        rbac.cluster_role("system:coredns", rules),
        rbac.cluster_binding("system:coredns", "system:coredns", rbac.service_account("coredns")),
        resource("v1", "ServiceAccount", "coredns"),
        deployment(cluster),
        _service(cluster),
    ]


def deployment(cluster: ClusterConfiguration) -> Json:
    """As kubeadm serialises it, which is what a patch sees."""
    peers = {"matchExpressions": [{"key": "k8s-app", "operator": "In", "values": ["kube-dns"]}]}
    apart = {"weight": 100, "podAffinityTerm": {"labelSelector": peers, "topologyKey": "kubernetes.io/hostname"}}
    corefile = {"name": "coredns", "items": [{"key": "Corefile", "path": "Corefile"}]}
    pod = {
        "affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [apart]}},
        "containers": [_container(cluster)],
        "dnsPolicy": "Default",
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "priorityClassName": "system-cluster-critical",
        "serviceAccountName": "coredns",
        "tolerations": [
            {"key": "CriticalAddonsOnly", "operator": "Exists"},
            {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"},
        ],
        "volumes": [{"name": "config-volume", "configMap": corefile}],
    }
    spec = {
        "replicas": 2,
        "selector": {"matchLabels": _LABELS},
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 1}},
        "template": {"metadata": {"labels": _LABELS}, "spec": pod},
    }
    value = resource("apps/v1", "Deployment", "coredns", metadata={"labels": _LABELS}, spec=spec)
    return retype("Deployment", value, cluster.version)


def with_image_of(existing: Json, wanted: Json, cluster: ClusterConfiguration) -> Json:
    """For a release whose tag is unknown, so that the default would be a step back. An image from a patch stays."""
    result = copy.deepcopy(wanted)
    own, running = (reading.container(each["spec"]["template"], "coredns") for each in (result, existing))
    if running and own.get("image") == images.coredns(cluster):
        own["image"] = running["image"]
    return result


def _container(cluster: ClusterConfiguration) -> Json:
    named = cluster.release.probes_name_ports
    ports = [*_SERVED, *((name, port, "TCP") for name, port in _PROBED.items() if named)]

    def get(path: str, port: str) -> Json:
        return {"httpGet": {"path": path, "port": port if named else _PROBED[port], "scheme": "HTTP"}}

    patience = {"initialDelaySeconds": 60, "timeoutSeconds": 5, "successThreshold": 1, "failureThreshold": 5}
    return {
        "name": "coredns",
        "image": images.coredns(cluster),
        "imagePullPolicy": "IfNotPresent",
        "args": ["-conf", "/etc/coredns/Corefile"],
        "ports": [{"name": name, "containerPort": port, "protocol": protocol} for name, port, protocol in ports],
        "livenessProbe": get("/health", "liveness-probe") | patience,
        "readinessProbe": get("/ready", "readiness-probe"),
        "resources": {"limits": {"memory": "170Mi"}, "requests": {"cpu": "100m", "memory": "70Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"add": ["NET_BIND_SERVICE"], "drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
        },
        "volumeMounts": [{"name": "config-volume", "mountPath": "/etc/coredns", "readOnly": True}],
    }


def _service(cluster: ClusterConfiguration) -> Json:
    metadata = {
        "labels": {**_LABELS, "kubernetes.io/cluster-service": "true", "kubernetes.io/name": "CoreDNS"},
        "annotations": {"prometheus.io/port": "9153", "prometheus.io/scrape": "true"},
    }
    ports = [{"name": name, "port": port, "protocol": protocol, "targetPort": port} for name, port, protocol in _SERVED]
    spec = {"clusterIP": dns_address(cluster), "ports": ports, "selector": dict(_LABELS)}
    return resource("v1", "Service", "kube-dns", metadata=metadata, spec=spec)


def _corefile(cluster: ClusterConfiguration) -> str:
    domain = cluster.networking.dns_domain
    uncached = [f"disable success {domain}", f"disable denial {domain}"]
    plugins = {
        "errors": [],
        "health": ["lameduck 5s"],
        "ready": [],
        f"kubernetes {domain} in-addr.arpa ip6.arpa": ["pods insecure", "fallthrough in-addr.arpa ip6.arpa", "ttl 30"],
        "prometheus :9153": [],
        "forward . /etc/resolv.conf": ["max_concurrent 1000"],
        "cache 30": [] if cluster.release.coredns_caches_cluster_names else uncached,
        "loop": [],
        "reload": [],
        "loadbalance": [],
    }
    lines = [".:53 {"]
    for plugin, options in plugins.items():
        block = [f"    {plugin} {{", *(f"       {option}" for option in options), "    }"]
        lines += block if options else [f"    {plugin}"]
    return "\n".join([*lines, "}\n"])
