"""What a restore and a recovery share: each leaves this control plane as etcd's only member."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from joinctl.change import adoption, fixed
from joinctl.cluster.api import path
from joinctl.config.kubeconfig import Access
from joinctl.engine.waiting import NotYet
from joinctl.engine.wants import Json
from joinctl.errors import JoinctlError, PreflightError, Problem
from joinctl.etcd import snapshot
from joinctl.etcd.client import credentials
from joinctl.etcd.programs import Restorer, StagingArea
from joinctl.etcd.store import contents_of
from joinctl.etcd.survey import LEAVE, Survey
from joinctl.host.one_off import OneOff
from joinctl.kubelet.identity import ROLE_LABEL
from joinctl.manifests import reading
from joinctl.manifests.reading import pod_in
from joinctl.node import conflicts
from joinctl.node.installed import Installed
from joinctl.node.member import LocalMember
from joinctl.node.settings import ClusterSettings
from joinctl.objects.core import SYSTEM
from joinctl.phases.common.run import Run, once
from joinctl.phases.etcd import restorer
from joinctl.phases.etcd.swap import Swap, hidden_manifest
from joinctl.phases.init.run import InitRun
from joinctl.releases import skew

RESTORE, RECOVER = "etcd restore", "etcd recover"
_JOIN_COMMAND = (
    "joinctl token create --print-join-command"
    ' --certificate-key "$(joinctl init phase upload-certs --upload-certs | tail -1)"'
)
_LOG_BYTES = 128 << 20  # etcd sets aside two files of its log as it starts.

# Says what will be lost, and raises unless the run may go on.
Confirm = Callable[[Sequence[str]], None]


class SoleMemberRun(Run):
    """It holds an init, whose tools start a control plane that has no others."""

    def __init__(self, init: InitRun, confirm: Confirm) -> None:
        super().__init__(init.changes.command, init.selection, init.machine)
        self.init, self.confirm = init, confirm
        self.report, self.changes, self.unfinished = init.report, init.changes, init.unfinished
        self.is_resumed = False  # An earlier run has made the new data.

    @property
    def installed(self) -> Installed:
        return self.init.installed

    def result(self) -> Json:
        return self.init.result()

    @property
    def job(self) -> str:
        return self.changes.command

    def examine(self) -> list[str]:
        """Raises what rules the job out. Otherwise tells what will be lost."""
        raise NotImplementedError

    def start(self) -> None:
        self.report.require(self.machine.check_root())
        self.check_machine()
        self.is_resumed = self.unfinished.get("prepared") and self.unfinished.get("job") == self.job
        if self.is_resumed:
            self.report.result |= self.unfinished.get("result")
            return
        lost = self.examine()
        self.report.result["lost"] = lost
        self.confirm(lost)

    def check_machine(self) -> None:
        installed = self.installed
        if damage := installed.damage("EtcdManifest"):
            raise JoinctlError(*damage)
        if installed.resetting:
            raise PreflightError(*conflicts.half_reset(installed))
        if installed.unfinished not in ("", RESTORE, RECOVER) or self.unfinished.get("newMachine"):
            raise PreflightError(*conflicts.not_set_up(installed))
        if installed.remembered:
            self.init.spec = installed.remembered.spec.at(installed.endpoint, installed.name)
        else:
            self.init.spec = adoption.spec_of(installed, self.layout, self.changes.read, None)
        self.changes.on_failure(self.swap.give_up)

    def begin(self) -> None:
        self.init.preflight.pull([self.image])
        self.changes.unless_dry_run(lambda: self.restorer)
        self.swap.begin(self.job)

    def commit(self) -> None:
        self.unfinished.set("result", {key: self.report.result.get(key) for key in ("lost", "etcd")})
        self.swap.commit()

    def wait(self) -> None:
        self.init.kubelet.wait_for_control_plane("control-plane all")

    def finish(self) -> None:
        self.changes.unless_dry_run(self._summarize)
        self.unfinished.close()

    def check_room(self, size: int) -> None:
        snapshot.check_room(self.local.data_dir, size + _LOG_BYTES, "a second copy of etcd's data")

    @once
    def pod(self) -> Json:
        manifests = (self.layout.manifest("etcd"), hidden_manifest(self.layout))
        if found := next(filter(None, (pod_in(manifest, self.changes.read) for manifest in manifests)), None):
            return found
        cause = f"this machine is no control plane with stacked etcd: it has no {manifests[0]}"
        fix = "run this on one; an empty machine takes `joinctl etcd restore FILE` with an archive from --with-pki"
        raise PreflightError(Problem(code="EtcdNotHere", cause=cause, fix=fix))

    @property
    def image(self) -> str:
        return str(reading.container(self.pod, "etcd")["image"])

    @once
    def local(self) -> LocalMember:
        return self.machine.with_etcd_data(LocalMember.of(self.pod))

    @once
    def survey(self) -> Survey:
        return Survey.take(self.access(), self.local)

    def access(self) -> Access:
        return credentials(self.local.certificates_dir or self.installed.certificates_dir, self.changes.read)

    @once
    def revision(self) -> int | None:
        """This member's, before the run."""
        known = self.survey.own.status or contents_of(self.local.folder / "snap/db")
        return known.revision if known else None

    @once
    def cgroup_driver(self) -> str:
        return str(self.machine.kubelet_unit.settings().get("cgroupDriver", "cgroupfs"))

    @once
    def swap(self) -> Swap:
        image = self.image  # First, since it tells if this is no control plane.
        one_off = OneOff(
            self.machine.runtime(self.init.node.cri_socket), image, self.cgroup_driver, self.layout.run / "etcd"
        )
        staging = StagingArea(self.local, reading.flag(self.pod, "etcd", "name") or "default", one_off)
        return Swap(staging, one_off, self.machine, self.changes, self.unfinished)

    @once
    def restorer(self) -> Restorer:
        return restorer.find(self.swap.one_off, self.init.preflight.pull)

    def _summarize(self) -> None:
        told, nodes = self.report.result["etcd"], self._other_control_planes()
        told["oldData"] = kept = [str(aside) for aside in self.swap.asides.values() if aside.exists()]
        lines = [f"{self.init.node.name} is now the only member of etcd."]
        lines[0] += f" Its old data is in {' and '.join(kept)}; delete that once all is well." if kept else ""
        if lost := self.installed.lost_address:
            lines.append(f"It cannot start at {lost}. Run `joinctl apply --apiserver-advertise-address NEW` next.")
        if told["others"]:
            lines.append(
                f"Keep the old control planes ({', '.join(told['others'])}) out of the load balancer until they are "
                "reset: together they could still serve the old data."
            )
        kubectl = f"kubectl --kubeconfig {self.layout.kubeconfig('admin')}"
        steps = {
            "Here, for the others' old Nodes": f"{kubectl} delete node {' '.join(nodes)}" if nodes else "",
            "On each old control plane that comes back": LEAVE,
            "Here, for the command that joins each": _JOIN_COMMAND,
        }
        self.report.result["rejoin"] = list(filter(None, steps.values()))
        lines += ["To rejoin the other control planes, or add new ones:"]
        lines += [f"  # {where}:\n  {command}" for where, command in steps.items() if command]
        if advice := self._other_release():
            self.report.result["next"] = advice
            lines.append(advice)
        self.report.text = "\n\n".join(lines)

    def _other_release(self) -> str:
        """What to do if the data is from before an upgrade of this control plane, or from after one that it missed."""
        if self.installed.lost_address or not (own := self.installed.version):
            return ""
        with suppress(NotYet, JoinctlError):  # The job is done, and this is for a hint.
            found = ClusterSettings.stored(lambda name: self.init.admin.api.get(path("ConfigMap", name, SYSTEM)))
            if found and (stored := found.configuration.version) != own:
                fix = fixed.either_way(own, stored) if skew.goes_back(own, stored) else "run `joinctl upgrade node`"
                when = "Once the others' old Nodes are deleted, and before any joins"
                return f"This control plane runs {own}, and the data says {stored}. {when}, {fix}."
        return ""

    def _other_control_planes(self) -> list[str]:
        with suppress(NotYet, JoinctlError):  # The job is done, and this is for a hint.
            nodes = (
                [] if self.installed.lost_address else self.init.admin.api.items(path("Node"), labelSelector=ROLE_LABEL)
            )
            return sorted({node["metadata"]["name"] for node in nodes} - {self.init.node.name})
        return []
