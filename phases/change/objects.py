"""Carries out the changes of API objects through the journal, and takes them back."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from joinctl.change.decide.rollback import changed_since
from joinctl.change.deltas import TARGETS, Delta
from joinctl.cluster.api import Api, Conflict, Forbidden, path, path_of
from joinctl.config.model import Timeouts
from joinctl.engine import events
from joinctl.engine.changes import Changes
from joinctl.engine.journal import Journal
from joinctl.engine.waiting import Clock, NotYet
from joinctl.engine.wants import Json
from joinctl.errors import DeadlineError, Problem
from joinctl.objects import cluster_info, endpoint, revisions
from joinctl.objects.core import SYSTEM, describe
from joinctl.phases.change.add_ons import AddOnRollout


@dataclass(frozen=True)
class Objects:
    clock: Clock
    connect: Callable[[], Api]
    changes: Changes
    journal: Journal
    timeouts: Timeouts
    check_lease: Callable[[], None]

    def api(self) -> Api:
        """One that answers now."""
        return self.clock.until(self.connect, timeout=self.timeouts.kubernetes_api_call, interval=0.25)

    def try_out(self, deltas: Iterable[Delta]) -> None:
        """Has the API server check each change without storing it. One that conflicts was allowed."""
        for delta in deltas:
            api = self.api()
            try:
                with suppress(Conflict):
                    if live := api.get(target := path_of(delta.new)):
                        self.clock.until(
                            partial(api.once, "PUT", f"{target}?dryRun=All", delta.onto(live)), timeout=api.timeout
                        )
            except Forbidden as error:
                cause = f"this node's credentials may not make this change to {describe(delta.new)}: {error}"
                fix = "give --kubeconfig with credentials that may, or make that change with kubectl first"
                raise Forbidden(Problem(code="Forbidden", cause=cause, fix=fix)) from None

    def apply(self, deltas: Iterable[Delta], seen: Mapping[str, Json]) -> None:
        """`seen` has the shared ConfigMaps as the plan saw them: a write of one expects that content."""
        for delta in deltas:
            self.check_lease()
            self._note((*self.journal.notes.objects, (delta.old, delta.new)))
            what = f"{'update' if delta.old else 'create'} {describe(delta.new)}"
            self.changes.act(what, partial(self._store_planned, delta, seen))

    def await_add_ons(self) -> None:
        """For those that a killed run had changed, and may not have seen roll out."""
        for new in (new for _, new in self.journal.notes.objects if new["kind"] in TARGETS):
            self.changes.unless_dry_run(partial(self.store, Delta(new, new)))

    def put_back(self, undoings: Iterable[Delta]) -> None:
        for delta in undoings:
            live = self.api().get(path_of(delta.new))
            events.warn(changed_since(delta, live, warning=True))
            if live and delta.onto(live) != live:
                self.changes.act(f"put back {describe(delta.new)}", partial(self.store, delta))
            if len({endpoint.server_in(each, "kubeconfig.conf") for each in (delta.old, delta.new)}) > 1:
                self.restart_kube_proxy()
        if marks := self.journal.notes.marks:
            self.changes.unless_dry_run(partial(self.store, Delta(marks[1], marks[0])))

    def restart_kube_proxy(self) -> None:
        """On every node at once. It reads its kubeconfig only as it starts, and its rules stay in force meanwhile."""
        pods = f"{path('Pod', namespace=SYSTEM)}?labelSelector=k8s-app%3Dkube-proxy"
        self.changes.act("restart kube-proxy on every node", lambda: self.api().delete(pods))

    def restart_own_proxy(self, node: str) -> None:
        """A kubelet may do this."""
        own = {"labelSelector": "k8s-app=kube-proxy", "fieldSelector": f"spec.nodeName={node}"}

        def running() -> list[Json]:
            pods = self.api().items(path("Pod", namespace=SYSTEM), **own)
            return [pod | {"kind": "Pod"} for pod in pods if pod.get("status", {}).get("phase") == "Running"]

        def is_replaced() -> None:
            if not any(pod["metadata"]["uid"] != old[0]["metadata"]["uid"] for pod in running()):
                fix = "see `kubectl -n kube-system describe daemonset kube-proxy`"
                raise NotYet("no new kube-proxy runs on this node yet", code="ComponentUnhealthy", fix=fix)

        def restart() -> None:
            self.api().delete(path_of(old[0]))
            self.clock.until(is_replaced, timeout=self.timeouts.control_plane_component_health_check, interval=0.5)

        if old := running():
            self.changes.act("restart this node's kube-proxy", restart)

    def mark_followed(self, node: Json, new: Mapping[str, str]) -> None:
        """These annotations are for `status` and `doctor`. They are no change to the node, and not counted as one."""
        name, found = node["metadata"]["name"], (self.journal.notes.marks or [node])[0]
        old = {key: value for key, value in found["metadata"].get("annotations", {}).items() if key in new}
        was, has = ({"kind": "Node", "metadata": {"name": name, "annotations": {**each}}} for each in (old, new))
        if self.journal.notes.is_change:
            self.journal.note(replace(self.journal.notes, marks=(was, has)))
        self.store(Delta(was, has))

    def _note(self, objects: tuple[tuple[Json, Json], ...]) -> None:
        notes = self.journal.notes
        self.changes.unless_dry_run(
            partial(self.journal.note, replace(notes, objects=objects, steps=notes.steps or ()))
        )

    def _store_planned(self, delta: Delta, seen: Mapping[str, Json]) -> None:
        """A ConfigMap that no API server could show to the plan gets only the fields that change."""
        name = delta.new["metadata"]["name"]
        if delta.new["kind"] != "ConfigMap" or name not in revisions.PLANNED_FROM:
            return self.store(delta)

        def expect(live: Json) -> None:
            if name in seen and live.get("data") not in (seen[name].get("data"), delta.onto(live).get("data")):
                self._note(self.journal.notes.objects[:-1])
                cause = f"{describe(live)} has changed since this run made its plan, and that change would be lost"
                raise DeadlineError(Problem(code="ChangedMeanwhile", cause=cause, fix="run the same command again"))

        return self.store(replace(delta, by_field=name not in seen), expect)

    def store(self, delta: Delta, expect: Callable[[Json], None] = lambda _: None) -> None:
        """Past the journal. It also waits for a workload's rollout."""
        api, rollouts = self.api(), list[AddOnRollout]()

        def change(live: Json | None) -> Json | None:
            if not (live and delta.old):
                return None if live or delta.old else delta.new
            expect(live)
            if live["kind"] in TARGETS and not rollouts:
                rollouts.append(
                    AddOnRollout.of(live, api, self.connect, self.timeouts.control_plane_component_health_check)
                )
            body = delta.onto(live)
            return cluster_info.unsigned(body) if body != live and body["metadata"]["name"] == "cluster-info" else body

        api.update(path_of(delta.new), change)
        for rollout in rollouts:
            rollout.wait()
