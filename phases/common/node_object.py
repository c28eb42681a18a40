"""This machine's Node: creating it whole, taking over one that exists, and checking what was stored."""

import json
from collections.abc import Sequence
from datetime import datetime, timezone
from functools import partial

from joinctl import documents
from joinctl.cluster.api import Conflict, path
from joinctl.cluster.objects import ApiObjects
from joinctl.config.model import Taint
from joinctl.engine import events
from joinctl.engine.compare import diff
from joinctl.engine.unfinished import UnfinishedRun
from joinctl.engine.waiting import NotYet, until
from joinctl.engine.wants import Json
from joinctl.errors import JoinctlError, PreflightError, Problem
from joinctl.host import facts
from joinctl.kubelet import identity
from joinctl.kubelet import node as nodes
from joinctl.kubelet.request import registration_taints
from joinctl.node import leftover
from joinctl.node.installed import Installed
from joinctl.node.plan import NodePlan
from joinctl.phases.common.kubelet import KubeletService
from joinctl.phases.common.report import Report


class NodeObject:
    def __init__(
        self, plan: NodePlan, installed: Installed, objects: ApiObjects, report: Report, unfinished: UnfinishedRun
    ) -> None:
        self._plan, self._installed, self._objects = plan, installed, objects
        self._changes, self._report, self._unfinished = objects.changes, report, unfinished
        self.name, self.target = plan.name, path("Node", plan.name)
        self.uid: str | None = None  # Of the Node that this run created or took over.

    def get(self) -> Json | None:
        return self._objects.read(self.target)

    def create(self) -> Json | None:
        """The new Node; or None in a dry run, or if one exists after all."""
        wanted = self._plan.kubelet.node

        def post() -> Json | None:
            try:
                return self._objects.connect().create(wanted | {"status": self._first_status()})
            except Conflict:
                return None

        return self._changes.act(f"create Node {self.name}", post, detail=diff("", documents.dump(wanted)))

    def take_over(self) -> tuple[Json | None, tuple[Taint, ...]]:
        """The Node with all that it lacked, and the taints that were due."""

        def claim() -> tuple[Taint, ...]:
            if (node := self.get()) is None:
                return ()
            created = self._unfinished.get("node") == "created"
            if problems := self._report.ignored.split(leftover.problems(node, self._plan, self._installed, created))[0]:
                raise PreflightError(*problems)
            events.note(f"Node {self.name} exists; taking it over")
            if not self._installed.identity.has_ids_of(node):  # Of two machines that try at once, this lets one win.
                status = self._first_status()
                status["nodeInfo"]["kubeletVersion"] = ""
                self._patch(node, {"status": status}, f"claim Node {self.name} for this machine", "/status")
            return leftover.taints_due(node, self._plan, self._installed)

        taints = until(claim, timeout=self._plan.spec.timeouts.kubernetes_api_call)
        return self.complete(self._plan.kubelet.node, taints), taints

    def complete(self, wanted: Json, taints: Sequence[Taint]) -> Json | None:
        """Adds to the Node what it lacks. None in a dry run that has no Node."""

        def missing() -> None:
            fix = f"`joinctl {self._changes.command} phase register` creates it"
            raise NotYet(f"there is no Node {self.name}", code="NodeNotReporting", fix=fix)

        def attempt() -> Json | None:
            if (node := self.get()) is None:
                return self._changes.unless_dry_run(missing)
            patch = nodes.lacking(node, wanted, taints=taints)
            return (patch and self._patch(node, patch, f"patch Node {self.name}")) or node

        return until(attempt, timeout=self._plan.spec.timeouts.kubernetes_api_call)

    def mark(self, *, born_marked: bool) -> None:
        """Adds the role's labels and taints. If it was born with them, a taint that is gone was removed on purpose."""
        labels = identity.CONTROL_PLANE_LABELS
        taints = registration_taints(self._plan.registration, as_control_plane=True)
        if born_marked:
            born = nodes.labels_of(self._plan.kubelet.node)
            labels, taints = {key: born[key] for key in labels if key in born}, ()
        self.complete({"metadata": {"labels": labels}}, taints)

    def verify(self, node: Json, taints: Sequence[Taint]) -> None:
        """An admission webhook may have changed what was stored. The result tells only what the Node really has."""
        wanted = self._plan.kubelet.node
        if lacking := nodes.lacking(node, nodes.without_cloud_values(wanted), taints=taints):
            cause = f"Node {self.name} is not what was asked for; it lacks {json.dumps(lacking)}"
            fix = "look for a webhook or controller that changes Nodes"
            raise JoinctlError(Problem(code="NodeDiffers", cause=cause, fix=fix))
        if self.uid is None:  # Later, a controller may have taken its own taint off.
            self._report.require(leftover.taints_not_applied(node, self._plan, self._installed))
        self.uid, labels, absent = node["metadata"]["uid"], nodes.labels_of(node), nodes.missing_taints
        self._report.result["node"] = {
            "uid": self.uid,
            "providerID": nodes.provider_id_of(node),
            "labels": {key: labels[key] for key in nodes.labels_of(wanted) if key in labels},
            "taints": [identity.taint_json(taint) for taint in nodes.taints_of(wanted) if not absent(node, [taint])],
        }

    def confirm(self, kubelet: KubeletService) -> None:
        """A cloud controller may delete a Node that is not Ready, and the kubelet would then register a lesser one."""

        def reported() -> Json:
            kubelet.crashes.check()
            found = self._objects.connect().watch("Node", self.name, nodes.is_reporting)
            if found and kubelet.kubelet.manages_containers():  # It reports before that, and may still end.
                return found
            cause = (
                f"the kubelet has not {'started its container manager' if found else 'reported'} for Node {self.name}"
            )
            raise NotYet(cause, code="NodeNotReporting", fix="see `journalctl -u kubelet`")

        node = until(reported, timeout=kubelet.timeouts.kubelet_health_check, interval=0.02)
        if self.uid not in (None, node["metadata"]["uid"]):
            cause = f"Node {self.name} was deleted meanwhile, and registered again by its kubelet"
            fix = "check that the cloud controller knows this machine's provider ID, then run the same command again"
            raise JoinctlError(Problem(code="NodeReplaced", cause=cause, fix=fix))
        if self.uid:
            self.verify(node, ())

    def _first_status(self) -> Json:
        resources = facts.resources() | {"pods": "110"}  # The kubelet's default; it soon posts its own.
        return nodes.first_status(resources, self._installed.identity.node_info(), datetime.now(timezone.utc))

    def _patch(self, node: Json, patch: Json, what: str, part: str = "") -> Json | None:
        """Taints are one list, so a patch holds only if nobody has changed the Node meanwhile."""
        metadata = patch.get("metadata", {}) | {"resourceVersion": node["metadata"]["resourceVersion"]}
        send = partial(self._objects.connect().patch, self.target + part, patch | {"metadata": metadata})
        try:
            return self._changes.act(what, send, detail=json.dumps(patch))
        except Conflict as conflict:
            raise NotYet(str(conflict), code=conflict.code) from None
