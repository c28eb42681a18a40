"""What an upgrade needs besides the plan: where the node stands, and what of it stays."""

from dataclasses import replace

from joinctl import documents
from joinctl.change.hand_edits import TOOLS_FLAGS
from joinctl.change.pending import Pending
from joinctl.config.control_plane import COMPONENTS
from joinctl.config.model import Arg
from joinctl.engine.wants import File, Json, Reader
from joinctl.kubelet import flags
from joinctl.manifests import images, reading
from joinctl.manifests.etcd import written_for
from joinctl.node import compare
from joinctl.node.installed import Installed
from joinctl.node.merging import Difference
from joinctl.node.plan import KUBELET, EtcdMembers, NodePlan
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import NodeSpec
from joinctl.objects import versions
from joinctl.pki import contexts, kubeconfigs
from joinctl.releases import skew
from joinctl.releases.etcd import in_image
from joinctl.versions import Version


def at(settings: ClusterSettings, version: Version) -> ClusterSettings:
    return replace(settings, configuration=replace(settings.configuration, kubernetes_version=str(version)))


def settings_followed(
    installed: Installed, stored: ClusterSettings, node: Json | None, env_file: bytes
) -> ClusterSettings:
    """Those that the node's files were made from. kubeadm may have upgraded it since it last remembered any."""
    remembered = installed.remembered and installed.remembered.settings
    kubelet = versions.of_kubelet(node)
    version = _oldest_pod(installed)
    if remembered and version in (None, remembered.configuration.version):
        is_overtaken = kubelet and skew.newer_series(kubelet, remembered.configuration.version)
        return stored if is_overtaken else remembered
    # A worker has no pod that tells its release, but one that still has this flag has not followed the cluster.
    has_flag = flags.last(flags.in_env_file(env_file), "container-runtime-endpoint")
    is_behind = has_flag and stored.configuration.gate("NodeLocalCRISocket")
    return at(stored, version or (kubelet if is_behind else None) or stored.configuration.version)


def with_kubelet_flags(spec: NodeSpec, env_file: bytes) -> NodeSpec:
    """kubeadm keeps no other record of a node's kubeletExtraArgs, and its upgrade leaves them in the file."""
    own = tuple(Arg(flag.name, flag.value) for flag in flags.in_env_file(env_file) if flag.name not in TOOLS_FLAGS)
    return replace(spec, registration=replace(spec.registration, kubelet_extra_args=own))


def etcd_members(installed: Installed, settings: ClusterSettings, *, upgrade: bool) -> EtcdMembers:
    """With the release's etcd, unless the one that runs is newer or is to stay."""
    pod, asked = installed.pods.get("etcd", {}), images.etcd(settings.configuration)
    running = str(reading.container(pod, "etcd").get("image", ""))
    has, offered = in_image(running), in_image(asked)
    stays = running == asked or not upgrade or bool(has and offered and skew.goes_back(has, offered))
    version = written_for(pod) if stays and running and not has else None
    return replace(compare.members_of(installed, settings), image=running if stays else "", version=version)


def local_kubelet(plan: NodePlan, read: Reader) -> list[Pending]:
    """From the release that has it on, a control plane's kubelet calls the API server beside it."""
    path, server = plan.host.layout.kubeconfig(KUBELET), kubeconfigs.server(KUBELET, plan.cp)
    if not plan.spec.control_plane or server == plan.cp.shared_url:
        return []
    config = documents.load(read(path) or b"", str(path))
    cluster, _ = contexts.entries(config, path, read)
    if cluster.get("server") != plan.cp.shared_url:
        return []
    found, cluster["server"] = Difference("server", cluster["server"], server), server
    file = File(path=path, content=documents.dump(config).encode(), opaque=True)
    return [Pending.of(str(path), [found], KUBELET, restarts=True, wants=[file])]


def _oldest_pod(installed: Installed) -> Version | None:
    """An upgrade may have stopped half-way. A version that is far off is that of someone's own image."""
    own, others = installed.version, (reading.version(installed.pods.get(name, {}), name) for name in COMPONENTS)
    return own and min([own, *(each for each in others if each and skew.same_or_next(each, own))])
