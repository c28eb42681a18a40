"""`joinctl etcd restore` on a new machine."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from joinctl.change import planning
from joinctl.config.kubeconfig import Access
from joinctl.engine.wants import File, Json
from joinctl.errors import PreflightError, Problem, Source
from joinctl.etcd.client import credentials
from joinctl.kubelet import node as nodes
from joinctl.node import compare, conflicts, successor
from joinctl.node.plan import EtcdMembers, NodePlan
from joinctl.node.remembered import Remembered
from joinctl.node.spec import NodeSpec
from joinctl.phases.common.files import NodeFiles
from joinctl.phases.common.run import once
from joinctl.phases.etcd.archive import made_anew
from joinctl.phases.etcd.restore import RestoreRun
from joinctl.pki import certificates


class RebuildRun(RestoreRun):
    """Its init has the archive's configuration and keys, and finds etcd's data in place."""

    is_new_machine = True

    def check_machine(self) -> None:
        if not self.backup.node:
            cause = "this machine is no control plane, and a plain snapshot has no keys or configuration to make one"
            fix = "restore an archive from `joinctl etcd snapshot FILE --with-pki`, or run this on a control plane"
            raise PreflightError(Problem(code="EtcdNotHere", cause=cause, fix=fix, source=Source(str(self.file))))
        self.init.preflight.refuse(conflicts.half_reset(self.installed))
        self._plan_init()
        self.init.preflight.check_input(self.plan)
        own = bool(self.unfinished.get("newMachine"))
        self.init.preflight.refuse(self._moved_on() if own else ())
        found = [*successor.problems(self.plan, self.archived, self.installed.identity)]
        found += self.unpacking.lacking(self.api_server, made_anew(self.plan))
        written = [file.path for file in self.unpacking.missing]
        self.init.preflight.check_host(
            self.plan, found, url=self.plan.cp.shared_url, own=own, own_data=True, checked=written
        )
        for name in self.plan.certificates:
            if certificates.is_external(self.plan.cp, self._read, certificates.CATALOG[name].issuer or ""):
                compare.wanted(self.plan, f"certs/{name}", self._read)  # Raises unless it is here already.

    def begin(self) -> None:
        self.init.preflight.pull(self.plan.images(*self.plan.static_pods))
        self.changes.unless_dry_run(lambda: self.restorer)
        self.unfinished.set("workflow", self.changes.command)
        self.unfinished.set("newMachine", True)
        self.swap.begin(self.job)

    def replace_node(self) -> None:
        """The snapshot may have a Node of this name. Its provider ID cannot change, and is that of a dead machine."""
        node, wanted = self.init.node_object, nodes.provider_id_of(self.plan.kubelet.node)
        held = self.changes.unless_dry_run(lambda: nodes.provider_id_of(node.get() or {}))
        if held and held != wanted:
            self.changes.act(f"delete Node {node.name} of {held}", lambda: self.init.admin.api.delete(node.target))

    def finish(self) -> None:
        self.changes.unless_dry_run(lambda: self.init.remember(self.plan))
        super().finish()

    @property
    def archived(self) -> Remembered:
        assert self.backup.node
        return self.backup.node

    @property
    def pins(self) -> frozenset[str]:
        return self.installed.pins or self.archived.pins

    @property
    def api_server(self) -> Json:
        return self.plan.pods["kube-apiserver"]

    @property
    def plan(self) -> NodePlan:
        return self.init.plan

    @once
    def pod(self) -> Json:
        return self.plan.pods["etcd"]

    @once
    def cgroup_driver(self) -> str:
        return self.plan.kubelet.setting("cgroup-driver", "cgroupDriver", "cgroupfs")

    def access(self) -> Access:
        """With a certificate that is made for the occasion, and never written."""
        made = {file.path: file.content for file in self._client_certificate()}
        return credentials(self.plan.cp.cluster.certificates_dir, lambda path: made.get(path) or self._read(path))

    def _plan_init(self) -> None:
        """Certificates that are here already may be for another name or address, so they are issued again."""
        init, archived, given = self.init, self.archived, self.init.configuration
        init.version, init.settings = archived.settings.configuration.version, archived.settings
        init.check_input()
        asked = NodeSpec.of(given, "init", init.kubelet_flags, init.patches)
        init.spec = asked.over(successor.inheritable(archived.spec), given)
        found = self.machine.facts(init.spec, self.machine.kubelet_version(), self.unpacking.read)
        init.host = replace(
            planning.with_ca(found, init.settings, self._read),
            proxy_environment=found.proxy_environment or archived.proxy_environment,
        )
        members = EtcdMembers(names_and_urls=(), image=archived.etcd_image)
        init.plan = planning.planned(init.spec, init.settings, init.host, members, self.report)
        init.files = NodeFiles(self.machine, init.plan, self.installed, self.changes, self.report, lambda _: True)

    def _client_certificate(self) -> list[File]:
        return certificates.ensure("etcd-healthcheck-client", self.plan.cp, self._read, reissue=True)

    def _read(self, path: Path) -> bytes | None:
        """As it will be once the archive's files are written."""
        return self.changes.read(path) or self.unpacking.read(path)

    def _moved_on(self) -> Iterator[Problem]:
        """The data of an earlier try names its peer URL."""
        had, asked = self.unfinished.get("etcdPeerURL"), self.local.peer_url
        pairs = {"the address": (urlsplit(had or asked).hostname or "", urlsplit(asked).hostname or "")}
        pairs["the node's name"] = (self.installed.name or self.plan.name, self.plan.name)
        return conflicts.other_cluster(pairs, "this restore was begun with other settings")
