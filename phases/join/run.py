"""The state of one join."""

from typing import Any

from joinctl.cluster.objects import ApiObjects
from joinctl.errors import Problem
from joinctl.node.installed import Installed
from joinctl.node.plan import EtcdMembers
from joinctl.node.settings import ClusterSettings
from joinctl.phases.common.node_run import NodeRun
from joinctl.phases.common.run import once
from joinctl.phases.join.cluster import Cluster
from joinctl.phases.join.etcd_check import Joiner


class JoinRun(NodeRun):
    workflow = "join"

    def __init__(
        self, *arguments: Any, wait_for_cluster: float = 0, unread_secrets: tuple[Problem, ...] = (), **others: Any
    ) -> None:
        super().__init__(*arguments, **others)
        self._wait, self._unread = wait_for_cluster, unread_secrets

    @once
    def cluster(self) -> Cluster:
        return Cluster(self.configuration, self.preflight, self.layout, self._wait, self._unread)

    @once
    def settings(self) -> ClusterSettings:
        return self.cluster.settings

    @once
    def objects(self) -> ApiObjects:
        return ApiObjects(self.changes, lambda: self.cluster.node_api)

    @once
    def joiner(self) -> Joiner:
        return Joiner(self.machine, self.plan, self.planned, lambda: self.cluster.admin, self.changes)

    def etcd_members(self, installed: Installed) -> EtcdMembers:
        return ("joiner" in vars(self) and self.joiner.written) or super().etcd_members(installed)
