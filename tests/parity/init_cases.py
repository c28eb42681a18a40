"""Varied configurations for `init`, to give to both kubeadm and joinctl."""

from dataclasses import dataclass, field

import yaml

from lab.config import CERTIFICATE_KEY, TOKEN, merged

V4, V6 = "10.77.0.11/24", "fd77::11/64"


@dataclass(frozen=True, kw_only=True)
class Case:
    init: dict = field(default_factory=dict)
    cluster: dict = field(default_factory=dict)
    kubelet: dict | None = None
    proxy: dict | None = None
    api: str = "v1beta4"
    addresses: tuple = (V4,)
    env: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    flags: tuple = ()  # Instead of a configuration file.
    since: str = ""
    before: str = "2"

    def arguments(self, box):
        """Puts what the case needs into the sandbox, and returns the arguments for `init`."""
        for path, content in self.files.items():
            box.write(path, content if isinstance(content, str) else yaml.safe_dump(content))
        if self.flags:
            return [f"--kubernetes-version=v{box.version}", *self.flags]
        api = f"kubeadm.k8s.io/{self.api}"
        init = {"bootstrapTokens": [{"token": TOKEN}], "certificateKey": CERTIFICATE_KEY}
        # RSA keys take seconds to make, so only the cases about them use them.
        quick = {"encryptionAlgorithm": "ECDSA-P256"} if self.api == "v1beta4" else {}
        cluster = {"kubernetesVersion": f"v{box.version}", **quick}
        documents = [
            (api, "InitConfiguration", merged(init, self.init)),
            (api, "ClusterConfiguration", merged(cluster, self.cluster)),
            ("kubelet.config.k8s.io/v1beta1", "KubeletConfiguration", self.kubelet),
            ("kubeproxy.config.k8s.io/v1alpha1", "KubeProxyConfiguration", self.proxy),
        ]
        present = [{"apiVersion": api, "kind": kind, **body} for api, kind, body in documents if body is not None]
        box.write("/etc/init.yaml", yaml.safe_dump_all(present))
        return ["--config=/etc/init.yaml"]


def args(*pairs):
    return {"extraArgs": [dict(zip(("name", "value"), pair.split("=", 1), strict=True)) for pair in pairs]}


def volume(name, path, **more):
    return {"name": name, "hostPath": path, "mountPath": path, **more}


def external(ca, certificate, key):
    endpoints = ["https://10.77.0.5:2379", "https://10.77.0.6:2379"]
    return {"etcd": {"external": {"endpoints": endpoints, "caFile": ca, "certFile": certificate, "keyFile": key}}}


SIDECAR = {"spec": {"containers": [{"name": "sidecar", "image": "example.com/sidecar:1"}]}}
POD_NAME = {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}

CASES = {
    "defaults": Case(cluster={"encryptionAlgorithm": None}),
    "flags": Case(
        flags=(
            "--apiserver-advertise-address=10.77.0.11",
            "--apiserver-bind-port=7443",
            "--apiserver-cert-extra-sans=api.example.com,192.0.2.7",
            "--control-plane-endpoint=lb.example.com",
            "--pod-network-cidr=10.244.0.0/16",
            "--service-cidr=10.100.0.0/16",
            "--service-dns-domain=corp.local",
            "--node-name=first",
            "--image-repository=mirror.example.com/k8s",
            "--cert-dir=/etc/certs",
        )
    ),
    "rsa-3072": Case(
        cluster={"encryptionAlgorithm": "RSA-3072", "etcd": {"external": {"endpoints": ["http://10.77.0.5:2379"]}}}
    ),
    "ecdsa-p384": Case(cluster={"encryptionAlgorithm": "ECDSA-P384"}, since="1.34"),
    "validity": Case(cluster={"certificateValidityPeriod": "720h", "caCertificateValidityPeriod": "17520h30m"}),
    "endpoint-name": Case(
        cluster={"controlPlaneEndpoint": "lb.example.com"}, init={"localAPIEndpoint": {"bindPort": 8443}}
    ),
    "endpoint-address": Case(cluster={"controlPlaneEndpoint": "10.77.0.100:443", "clusterName": "production"}),
    "names": Case(
        cluster={
            "apiServer": {"certSANs": ["*.example.com", "node1", "10.77.0.11", "2001:db8::1", "a.example.com"]},
            "etcd": {"local": {"serverCertSANs": ["etcd.example.com"], "peerCertSANs": ["192.0.2.9", "peer"]}},
        }
    ),
    "long-node-name": Case(init={"nodeRegistration": {"name": "a" * 30 + ".eu-central-1.compute.internal"}}),
    "ipv6": Case(
        addresses=(V6,),
        init={"localAPIEndpoint": {"advertiseAddress": "fd77::11"}},
        cluster={
            "controlPlaneEndpoint": "[fd77::100]:6443",
            "networking": {"podSubnet": "fd00:244::/56", "serviceSubnet": "fd00:96::/112"},
        },
    ),
    "dual-stack": Case(
        addresses=(V4, V6),
        cluster={
            "networking": {"podSubnet": "10.244.0.0/16,fd00:244::/56", "serviceSubnet": "10.96.0.0/16,fd00::/112"}
        },
    ),
    "dual-stack-ipv6-first": Case(
        addresses=(V4, V6),
        init={"localAPIEndpoint": {"advertiseAddress": "fd77::11"}},
        cluster={"networking": {"serviceSubnet": "fd00:96::/112,10.96.0.0/16", "dnsDomain": "k8s.example"}},
    ),
    "images": Case(
        cluster={
            "imageRepository": "mirror.example.com:5000/k8s",
            "dns": {"imageTag": "v1.11.4"},
            "etcd": {"local": {"imageRepository": "etcd.example.com/etcd", "imageTag": "3.5.17-1"}},
        },
        before="1.36",  # From then on kubeadm gives every etcd the flags of 3.6, with which this one cannot start.
    ),
    "etcd-tag-without-version": Case(cluster={"etcd": {"local": {"imageTag": "stable"}}}, since="1.35"),
    "etcd-http-endpoints": Case(
        cluster={"etcd": {"external": {"endpoints": ["http://10.77.0.5:2379"], "httpEndpoints": ["http://a:1"]}}},
        since="1.35",
    ),
    "folders": Case(cluster={"certificatesDir": "/var/lib/pki", "etcd": {"local": {"dataDir": "/var/lib/data/etcd"}}}),
    "extra-args": Case(
        cluster={
            "apiServer": args("audit-log-path=-", "enable-admission-plugins=AlwaysPullImages", "secure-port=9443"),
            "controllerManager": args("node-monitor-period=2s", "flex-volume-plugin-dir=/opt/flex"),
            "scheduler": args("v=4", "leader-elect=false"),
        }
    ),
    "repeated-args": Case(
        cluster={
            "apiServer": args("service-account-issuer=https://a.example", "service-account-issuer=https://b.example")
        }
    ),
    "authorization-mode": Case(cluster={"apiServer": args("authorization-mode=RBAC,Node")}),
    "authorization-config": Case(
        cluster={"apiServer": args("authorization-config=/etc/kubernetes/pki/authorization.yaml")},
        files={"/etc/kubernetes/pki/authorization.yaml": "{}"},
    ),
    "bind-addresses": Case(
        cluster={"controllerManager": args("bind-address=0.0.0.0"), "scheduler": args("bind-address=10.77.0.11")}
    ),
    "etcd-args": Case(
        cluster={
            "etcd": {
                "local": args(
                    "listen-metrics-urls=http://0.0.0.0:2391,http://127.0.0.1:2392",
                    "advertise-client-urls=https://node1:2379",
                    "quota-backend-bytes=8589934592",
                )
            }
        }
    ),
    "extra-volumes": Case(
        cluster={
            "apiServer": {
                "extraVolumes": [
                    volume("logs", "/var/log/audit", pathType="DirectoryOrCreate"),
                    volume("ca-certs", "/etc/own-certs", readOnly=True),
                ]
            },
            "scheduler": {"extraVolumes": [volume("a-config", "/etc/hosts", readOnly=True, pathType="File")]},
        }
    ),
    "environment": Case(
        env={"HTTPS_PROXY": "http://127.0.0.1:3128", "no_proxy": "10.0.0.0/8,.svc"},
        cluster={
            "apiServer": {"extraEnvs": [{"name": "no_proxy", "value": "*"}, {"name": "GOGC", "value": "50"}]},
            "scheduler": {"extraEnvs": [POD_NAME]},
            "etcd": {"local": {"extraEnvs": [{"name": "GOMAXPROCS", "value": "2"}]}},
        },
    ),
    "host-ca-folders": Case(
        files={"/etc/pki/ca-trust/a": "", "/etc/pki/tls/certs/a": "", "/etc/ca-certificates/a": ""}
    ),
    "external-etcd": Case(cluster=external("/etc/etcd/ca.crt", "/etc/etcd/client/a.crt", "/var/lib/keys/a.key")),
    "external-etcd-in-pki": Case(
        cluster=external("/etc/ssl/certs/etcd.crt", "/etc/kubernetes/pki/e/a.crt", "/etc/kubernetes/pki/e/a.key")
    ),
    "timeouts": Case(init={"timeouts": {"controlPlaneComponentHealthCheck": "95s"}}),
    "kubelet-not-local": Case(
        cluster={"controlPlaneEndpoint": "lb:6443", "featureGates": {"ControlPlaneKubeletLocalMode": False}},
        before="1.36",
    ),
    "kubelet-local": Case(
        cluster={"controlPlaneEndpoint": "lb:6443", "featureGates": {"ControlPlaneKubeletLocalMode": True}},
        before="1.36",
    ),
    "registration": Case(
        init={
            "nodeRegistration": {
                "name": "other",
                "criSocket": "unix:///run/crio/crio.sock",
                "taints": [],
                "kubeletExtraArgs": args("node-ip=10.77.0.11", "v=2")["extraArgs"],
            }
        }
    ),
    "components": Case(
        cluster={"networking": {"podSubnet": "10.244.0.0/16"}},
        kubelet={
            "cgroupDriver": "cgroupfs",
            "clusterDNS": ["169.254.20.10"],
            "authentication": {"webhook": {"cacheTTL": "90s"}},
            "evictionHard": {"memory.available": "200Mi"},
            "healthzPort": 0,
            "logging": {"flushFrequency": "60s", "verbosity": 2},
            "maxPods": 200,
            "readOnlyPort": 0,
            "resolvConf": "/etc/resolv.conf",
            "rotateCertificates": False,
            "serverTLSBootstrap": True,
            "shutdownGracePeriod": "1m",
        },
        proxy={"mode": "ipvs", "ipvs": {"strictARP": True, "syncPeriod": "1m"}, "conntrack": {"maxPerCore": 0}},
    ),
    "patches": Case(
        init={"patches": {"directory": "/etc/patches"}},
        files={
            "/etc/patches/kube-apiserver.yaml": SIDECAR,
            "/etc/patches/etcd+merge.yaml": {"metadata": {"annotations": {"example.com/backup": "yes"}}},
            "/etc/patches/kube-scheduler+json.yaml": [
                {"op": "add", "path": "/spec/containers/0/command/-", "value": "--v=3"}
            ],
            "/etc/patches/kubeletconfiguration.yaml": {"maxPods": 50},
        },
    ),
    "v1beta3": Case(
        api="v1beta3",
        init={"nodeRegistration": {"kubeletExtraArgs": {"v": "2", "node-ip": "10.77.0.11"}}},
        cluster={
            "apiServer": {"extraArgs": {"profiling": "false"}},
            "etcd": {"local": {"extraArgs": {"heartbeat-interval": "200"}}},
            "featureGates": {"PublicKeysECDSA": True},
        },
    ),
}
