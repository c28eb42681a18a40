"""The state of one init."""

from dataclasses import replace
from typing import Any

from joinctl.change import server_flags
from joinctl.cluster.objects import ApiObjects
from joinctl.config.control_plane import API_SERVER
from joinctl.config.kinds import CLUSTER
from joinctl.config.model import ClusterConfiguration
from joinctl.engine.wants import Json
from joinctl.errors import InputError, Problem
from joinctl.host import called
from joinctl.inputs import stored_settings as live
from joinctl.node.settings import ClusterSettings
from joinctl.phases.common.node_run import NodeRun
from joinctl.phases.common.run import once
from joinctl.phases.init import encryption
from joinctl.phases.init.admin import Admin
from joinctl.phases.init.components import Components, StaticPods
from joinctl.phases.init.options import InitOptions
from joinctl.phases.init.uploads import Uploads
from joinctl.releases import skew
from joinctl.versions import Version


class InitRun(NodeRun):
    workflow = "init"

    def __init__(self, *arguments: Any, options: InitOptions, **others: Any) -> None:
        super().__init__(*arguments, **others)
        self.options = options

    def expected_version(self) -> Version:
        try:
            return self.configuration.cluster.version
        except ValueError:
            return (not self.selection.whole and self.installed.version) or super().expected_version()

    @once
    def cluster(self) -> ClusterConfiguration:
        """As given. A label such as `stable-1` means the installed version: nothing is looked up on the internet."""
        given, version = self.configuration.cluster, self.expected_version()
        if (series := Version.of_label(given.kubernetes_version)) and not skew.same_series(series, version):
            cause = f"{given.kubernetes_version} cannot be looked up offline, and the installed version is {version}"
            source = self.configuration.locate(CLUSTER, "kubernetesVersion")
            raise InputError(Problem(code="KubernetesVersion", cause=cause, fix="give a full version", source=source))
        return replace(given, kubernetes_version=str(version))

    @once
    def shared(self) -> ClusterSettings:
        """What is stored for other nodes. For a phase on a live node, the cluster's own fills in what is not given."""
        given = ClusterSettings.of(self.configuration, self._with_own_flags(self.cluster))
        if self.selection.whole or not (self.installed.has_run or self.options.kubeconfig):
            return given
        return live.under(given, self.installed, self.machine, self.options.kubeconfig)

    def _served(self) -> Json | None:
        """The API server that has run here, if any."""
        return self.installed.pods.get(API_SERVER, {}) if self.installed.has_run else None

    def _with_own_flags(self, cluster: ClusterConfiguration) -> ClusterConfiguration:
        """In a new cluster no kubelet has signed its own certificate, so all can be verified from the start."""
        is_new = self.selection.whole or not self.installed.has_run
        if (
            is_new
            and self.has_node
            and not called.as_kubeadm()
            and server_flags.asks_for_certificates(self.configuration.kubelet)
        ):
            cluster = server_flags.with_flag(cluster, server_flags.verifying(cluster))
        return encryption.with_flag(cluster, self._served()) if self.options.encrypt_secrets else cluster

    @once
    def settings(self) -> ClusterSettings:
        return self.shared

    @once
    def admin(self) -> Admin:
        return Admin(self.layout, self.changes, self.options.kubeconfig, self.spec.timeouts.kubernetes_api_call)

    @once
    def objects(self) -> ApiObjects:
        return ApiObjects(self.changes, lambda: self.admin.api)

    @once
    def uploads(self) -> Uploads:
        return Uploads(self.plan, self.shared, self.configuration.init, self.options, self.objects, self.report)

    @once
    def components(self) -> Components:
        return StaticPods(self.preflight, lambda: self.plan, lambda: self.kubelet, self.admin, self.options)
