"""The two flags that joinctl itself puts into the cluster's apiServer.extraArgs, where kubeadm finds them too.

A file that is applied later need not have them: each stays for as long as its reason does.
"""

from dataclasses import replace

from joinctl.change.api_server import ENCRYPTION, ApiServer
from joinctl.change.observed import Observed
from joinctl.change.rotation import beginning, progress
from joinctl.config.control_plane import API_SERVER
from joinctl.config.kinds import CLUSTER
from joinctl.config.model import Arg, ClusterConfiguration
from joinctl.engine.wants import Json
from joinctl.node.settings import ClusterSettings
from joinctl.objects import rotation as record
from joinctl.pki import providers

KUBELET_CA = "kubelet-certificate-authority"


def encrypting(cluster: ClusterConfiguration) -> Arg:
    return Arg(ENCRYPTION, f"{cluster.certificates_dir}/{providers.FILE}")


def verifying(cluster: ClusterConfiguration) -> Arg:
    return Arg(KUBELET_CA, f"{cluster.certificates_dir}/ca.crt")


def asks_for_certificates(kubelet: Json | None) -> bool:
    return (kubelet or {}).get("serverTLSBootstrap") is True


def has_flag(cluster: ClusterConfiguration, name: str) -> bool:
    return any(each.name == name for each in cluster.api_server.extra_args)


def with_flag(cluster: ClusterConfiguration, flag: Arg, is_on: bool = True) -> ClusterConfiguration:
    """A flag of that name with another value is the operator's, and stays."""
    args = cluster.api_server.extra_args
    args = (*args, flag) if is_on and not has_flag(cluster, flag.name) else args
    return replace(
        cluster,
        api_server=replace(cluster.api_server, extra_args=tuple(each for each in args if is_on or each != flag)),
    )


def settled(observed: Observed, settings: ClusterSettings, rotation: record.Rotation | None) -> ClusterSettings:
    if not observed.installed.is_control_plane:
        return settings
    cluster = _verification(observed, settings, _encryption(observed, settings.configuration, rotation))
    if cluster == settings.configuration:
        return settings
    return replace(settings, configuration=cluster, from_file=settings.from_file | {CLUSTER})


def _encryption(
    observed: Observed, cluster: ClusterConfiguration, rotation: record.Rotation | None
) -> ClusterConfiguration:
    """The node's own memory counts too, since a restored snapshot may be from before the flag."""
    flag, remembered = encrypting(cluster), observed.installed.remembered
    if rotation and rotation.subject == record.ENCRYPTION and not rotation.old:
        return with_flag(cluster, flag, not (rotation.back and progress.is_last(rotation)))
    earlier = (observed.stored, *([remembered.settings] if remembered else []))
    if flag in cluster.api_server.extra_args or not any(
        flag in each.configuration.api_server.extra_args for each in earlier
    ):
        return cluster
    content = ApiServer(observed.pod(API_SERVER), observed.read).encryption
    return with_flag(cluster, flag) if content and not beginning.is_plain(content) else cluster


def _verification(observed: Observed, settings: ClusterSettings, cluster: ClusterConfiguration) -> ClusterConfiguration:
    """It comes last, once every kubelet serves a certificate from the cluster's CA, and goes first."""
    flag, stored = verifying(cluster), observed.stored
    if not asks_for_certificates(settings.kubelet.value):
        return with_flag(cluster, flag, False) if asks_for_certificates(stored.kubelet.value) else cluster
    if has_flag(cluster, KUBELET_CA) or flag in stored.configuration.api_server.extra_args:
        return with_flag(cluster, flag)
    is_patched = ApiServer(observed.pod(API_SERVER), observed.read).values(KUBELET_CA)
    return cluster if is_patched or observed.ask.unreachable() or observed.ask.unserved() else with_flag(cluster, flag)
