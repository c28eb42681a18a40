"""remove-etcd-member: leaves etcd, and only then deletes the member's data."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from joinctl.cluster.api import Api, path
from joinctl.components.static_pod import StaticPod
from joinctl.config.model import LocalEtcd, Timeouts
from joinctl.engine import events, files
from joinctl.engine.changes import Changes
from joinctl.engine.waiting import until
from joinctl.errors import JoinctlError, PreflightError, Problem, Source
from joinctl.etcd import removal as etcd_removal
from joinctl.etcd.client import Etcd
from joinctl.host import deadlines, mounts
from joinctl.host.cri import Runtime
from joinctl.inputs import stored_settings as live
from joinctl.inputs.cluster import connect_etcd
from joinctl.inputs.installed import member_in
from joinctl.machine import Machine
from joinctl.node.etcd_members import Member, voters
from joinctl.node.member import LocalMember
from joinctl.phases.common.report import Report
from joinctl.phases.common.run import once
from joinctl.phases.reset import remains
from joinctl.phases.reset.cleanup import only_warning, refuse_unsafe
from joinctl.phases.reset.node import OwnNode

REMAINS = "EtcdMemberRemains"
_INSIST = f"--ignore-preflight-errors={REMAINS}"


@dataclass
class Leaver:
    node: OwnNode
    machine: Machine
    timeouts: Timeouts
    changes: Changes
    report: Report
    is_learner: bool  # By the record of an unfinished join.

    @property
    def patience(self) -> float:
        asked = self.timeouts.etcd_api_call
        return deadlines.etcd(etcd_removal.PATIENCE) if asked == Timeouts.etcd_api_call else asked

    @once
    def member(self) -> LocalMember | None:
        """Where someone has moved the manifest away, only the cluster may know the data's folder."""
        installed = self.node.installed
        if damage := installed.damage("EtcdManifest"):
            raise JoinctlError(*damage)
        if not installed.etcd and (installed.certificates_dir / "etcd/peer.crt").exists():
            with suppress(JoinctlError):
                settings = live.stored(Api.from_file(self.node.kubeconfig, timeout=0))
                if local := settings and settings.configuration.etcd.stacked:
                    return member_in(self.machine, Path(local.data_dir), installed.certificates_dir)
        return installed.etcd

    def leaving(self, local: LocalMember) -> tuple[Etcd, Member, list[Member]] | None:
        """None if there is nothing to leave: the member is gone already, is the last, or is another machine's."""
        installed = self.node.installed
        has_left = self.machine.layout.retired_etcd.exists() and not self.machine.layout.manifest("etcd").exists()
        # The manifest of a cluster's first member names no peer, so only the database can show that it is alone.
        if has_left or not (local.others() or local.stored is None or (local.joined and not local.stored)):
            return None
        if installed.lost_address and (installed.looks_cloned or self._has_original()):
            self._leave_to_original(local)
            return None
        etcd = connect_etcd(self.machine, installed, local, self.node.kubeconfig)
        members = until(etcd.members, timeout=self.patience, interval=0.5)
        own = local.among(members, etcd.cluster_id)
        if own and installed.lost_address and etcd.status(own):  # It answers, and cannot be running here.
            self._leave_to_original(local)
            return None
        return (etcd, own, members) if own and voters(members) != [own] else None

    @contextmanager
    def data_protected(self, local: LocalMember) -> Iterator[None]:
        """Turns a failure to leave into a refusal, unless the operator has allowed it or there is no data to lose."""
        try:
            yield
        except JoinctlError as error:
            if error.code == "EtcdLastMember":  # The others left while this one waited.
                return
            first, lost = error.problems[0], self.node.installed.lost_address
            remedy = f"run `{_removal(local)}` on a healthy one"
            remedy = first.fix if isinstance(error, PreflightError) else f"give it {lost} back" if lost else remedy
            problem = Problem(
                code=REMAINS,
                cause=f"this control plane's etcd member cannot be removed: {first}",
                fix=f"{remedy}, then reset again. To delete its data all the same, add {_INSIST}",
                detail=first.detail,
            )
            if not local.has_data or self.is_learner:
                problem = replace(
                    problem, warning=True, fix="look for it with `joinctl etcd members` on a control plane"
                )
            self.report.require([problem])
            self.report.result["etcdMemberRemains"] = True

    def _has_original(self) -> bool:
        """Whether the Node was last reported by a machine with other IDs."""
        with suppress(JoinctlError):
            node = Api.from_file(self.node.kubeconfig, timeout=0).get(path("Node", self.node.name)) or {}
            known = node.get("status", {}).get("nodeInfo", {}).get("machineID")
            return bool(known) and not self.node.installed.identity.has_ids_of(node)
        return False

    def _leave_to_original(self, local: LocalMember) -> None:
        cause = f"this disk seems to be a copy of the control plane at {local.listens_at}, whose etcd member stays"
        fix = f"only if that machine is gone for good, or was this one, run `{_removal(local)}` on a control plane"
        self.report.require([Problem(code=REMAINS, cause=cause, fix=fix, warning=True)])
        self.report.result["etcdMemberRemains"] = True


def check_leaving(leaver: Leaver) -> None:
    """Raises what `remove_etcd_member` would, before anything has changed."""
    if local := leaver.member:
        refuse_unsafe(*local.folders)
        with leaver.data_protected(local):
            if leaving := leaver.leaving(local):
                etcd_removal.check(*leaving)


def remove_etcd_member(leaver: Leaver, runtime: Runtime) -> None:
    local, changes = leaver.member, leaver.changes
    if local is None:
        if (folder := Path(LocalEtcd().data_dir)).joinpath("member").exists():
            cause = "this etcd data was kept: nothing shows that it is this node's, and another etcd may be using it"
            fix = f"if nothing needs it, run `rm -r {folder}/member`"
            events.warn([Problem(code="EtcdDataKept", cause=cause, fix=fix, source=Source(str(folder)))])
        return
    refuse_unsafe(*local.folders)
    if not leaver.report.result.get("etcdMemberRemains"):
        with leaver.data_protected(local):
            if leaving := leaver.leaving(local):
                etcd_removal.check(*leaving)
                remove = partial(etcd_removal.remove, *leaving[:2], leaver.machine.clock, leaver.patience)
                changes.act(f"remove {leaving[1]} from etcd", remove)
    _stop(leaver.machine, runtime, changes)
    for folder in remains.moved_aside(local):
        changes.act(f"remove {folder}, etcd's earlier data", partial(mounts.remove, folder))
    for folder in filter(files.entries, local.folders):
        changes.act(f"empty {folder}", partial(mounts.empty, folder))


def _removal(local: LocalMember) -> str:
    return f"joinctl etcd remove {f'{local.identity[1]:x}' if local.identity else 'NAME'}"


def _stop(machine: Machine, runtime: Runtime, changes: Changes) -> None:
    """A first member that the kubelet restarted on an empty folder would found a new, empty cluster."""
    if (manifest := machine.layout.manifest("etcd")).exists():
        changes.act(f"take {manifest} from the kubelet", partial(files.move, manifest, machine.layout.retired_etcd))
    with only_warning():
        for pod in StaticPod.all_named(machine, runtime, "etcd"):
            changes.act(f"stop the pod {pod.pod_name}", pod.remove)
