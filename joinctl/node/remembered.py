"""What a node remembers: its spec, and enough of the last plan to tell a hand edit from a wanted change."""

from dataclasses import dataclass, field
from pathlib import Path

from joinctl import documents
from joinctl.config import write
from joinctl.config.load import stored_cluster
from joinctl.engine import stored
from joinctl.engine.wants import File, Json
from joinctl.errors import Source
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import NodeSpec
from joinctl.objects.kubelet_config import SharedKubelet


@dataclass(frozen=True, kw_only=True)
class Remembered:
    spec: NodeSpec
    pins: frozenset[str]  # Of the cluster's CA.
    machine_id: str
    settings: ClusterSettings  # The cluster's, as they were then: for when the API server is down.
    etcd_image: str = ""  # Before patches.
    proxy_environment: dict[str, str] = field(default_factory=dict, repr=False)  # That the pods were given.
    node: Json = field(default_factory=dict)  # The Node as planned.
    written: dict[str, str] = field(default_factory=dict)  # A digest of each file's meaning, by path.
    others: Json = field(default_factory=dict, repr=False, compare=False)  # All that was read, to keep unknown fields.

    def file(self, path: Path) -> File:
        cluster = self.settings.configuration
        known = {
            "spec": self.others.get("spec", {}) | self.spec.dump(),
            "caCertHashes": sorted(self.pins),
            "machineID": self.machine_id,
            "clusterConfiguration": write.document(cluster, cluster.version),
            "sharedKubelet": self.settings.kubelet.value,
            "kubeProxy": self.settings.proxy,
            "etcdImage": self.etcd_image,
            "proxyEnvironment": self.proxy_environment,
            "node": self.node,
            "written": self.written,
        }
        return stored.file(path, self.others | known)

    @classmethod
    def parse(cls, data: bytes, path: Path) -> "Remembered":
        fix = "use the joinctl that wrote it, or move it away: the node then works as one that kubeadm made"
        with stored.opened(data, path, "record of what the node was asked to be", fix) as value:
            return cls(
                spec=NodeSpec.parse(value["spec"], Source(str(path))),
                pins=frozenset(value["caCertHashes"]),
                machine_id=str(value["machineID"]),
                settings=ClusterSettings(
                    configuration=stored_cluster(documents.dump(value["clusterConfiguration"])),
                    kubelet=SharedKubelet(value=dict(value["sharedKubelet"]), user_supplied=True),
                    proxy=value.get("kubeProxy"),
                ),
                etcd_image=str(value["etcdImage"]),
                proxy_environment=dict(value["proxyEnvironment"]),
                node=dict(value["node"]),
                written=dict(value["written"]),
                others=value,
            )
