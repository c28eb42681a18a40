"""Previews a configuration and patches, also with templates for instance data. It needs no root, runtime or cluster."""

from contextlib import suppress
from dataclasses import replace

from joinctl.cloud import filling
from joinctl.config.control_plane import COMPONENTS
from joinctl.config.load import Configuration
from joinctl.config.model import ClusterConfiguration, LocalEtcd
from joinctl.host import facts
from joinctl.kubelet.flags import Flag
from joinctl.manifests.images import pause
from joinctl.node.preview import Preview, stand_in_plan
from joinctl.node.spec import Workflow
from joinctl.patching import PatchSet
from joinctl.releases.table import NEWEST
from joinctl.versions import Version


def preview(
    configuration: Configuration,
    patches: PatchSet,
    control_plane: bool | None = None,
    *,
    workflow: Workflow | None = None,
    flags: tuple[Flag, ...] = (),
    version: Version | None = None,
) -> Preview:
    """The version is the given one, else the configuration's, the installed kubelet's or the newest tested."""
    only_join = "JoinConfiguration" in configuration.kinds and "InitConfiguration" not in configuration.kinds
    workflow = workflow or ("join" if only_join else "init")
    with suppress(ValueError):
        version = version or configuration.cluster.version
    version = version or facts.kubelet_version() or NEWEST
    configuration, flags = filling.with_stand_ins(configuration, flags)
    return stand_in_plan(configuration, patches, workflow, flags, version, control_plane)


def images(cluster: ClusterConfiguration) -> list[str]:
    """All that init would use, in kubeadm's order. Only the fields that bear on them need to be valid."""
    local = cluster.etcd.local
    etcd = replace(
        cluster.etcd, local=local and LocalEtcd(image_repository=local.image_repository, image_tag=local.image_tag)
    )
    named = {name: getattr(cluster, name) for name in ("kubernetes_version", "image_repository", "dns", "proxy")}
    found = preview(Configuration(cluster=ClusterConfiguration(etcd=etcd, **named)), PatchSet()).plan
    return [*found.images(*COMPONENTS, *found.add_ons), pause(cluster), *found.images("etcd")]
