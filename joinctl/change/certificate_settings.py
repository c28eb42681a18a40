"""The cluster's configuration as the certificate commands see it. They also work on a machine that is no node."""

from dataclasses import replace
from pathlib import Path

from joinctl.change.observed import Observed
from joinctl.config.control_plane import ControlPlane
from joinctl.config.kinds import CLUSTER
from joinctl.config.layout import Layout
from joinctl.config.load import Configuration
from joinctl.config.model import ExternalEtcd
from joinctl.errors import InputError
from joinctl.node.installed import Installed
from joinctl.node.settings import ClusterSettings
from joinctl.releases.table import NEWEST
from joinctl.validation import config
from joinctl.validation.review import Review
from joinctl.versions import Version


def settings_of(
    observed: Observed, given: Configuration, folder: Path | None, review: Review, *, asks_cluster: bool
) -> ClusterSettings:
    """The file's, else the cluster's, else the copy that the node remembers, else defaults. `folder` is --cert-dir."""
    installed = observed.installed
    try:
        version: Version = given.cluster.version
    except ValueError:
        version = installed.version or observed.ask.kubelet_version() or NEWEST
    review.require([*given.problems, *(config.check(given, "init", version) if given.kinds else ())], InputError)
    found = ClusterSettings.of(given, replace(given.cluster, kubernetes_version=str(version)))
    if CLUSTER not in given.kinds:
        remembered = installed.remembered and installed.remembered.settings
        found = (
            (asks_cluster and ClusterSettings.stored(observed.config_map)) or remembered or _guessed(found, installed)
        )
    pki = str(folder.absolute()) if folder else found.configuration.certificates_dir
    return replace(found, configuration=replace(found.configuration, certificates_dir=pki))


def files_of(settings: ClusterSettings, layout: Layout) -> ControlPlane:
    """Enough to find the files. Certificates that exist already say whose they are."""
    return ControlPlane(cluster=settings.configuration, name="", address="", layout=layout)


def _guessed(defaults: ClusterSettings, installed: Installed) -> ClusterSettings:
    cluster = replace(defaults.configuration, certificates_dir=str(installed.certificates_dir))
    if "kube-apiserver" in installed.pods and not installed.etcd:
        cluster = replace(cluster, etcd=replace(cluster.etcd, local=None, external=ExternalEtcd()))
    return replace(defaults, configuration=cluster, guessed=True)
