"""What the preflight phases of init and join share."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from joinctl.change import planning
from joinctl.engine import events
from joinctl.engine.changes import Changes
from joinctl.engine.graph import Selection
from joinctl.engine.wants import parsed
from joinctl.errors import InputError, PreflightError, Problem
from joinctl.host import images
from joinctl.host.checks import Needs
from joinctl.kubelet import flags
from joinctl.kubelet.overrides import value_at
from joinctl.machine import Machine
from joinctl.manifests import images as image_names
from joinctl.manifests import listening
from joinctl.node import compare
from joinctl.node.facts import HostFacts
from joinctl.node.installed import Installed
from joinctl.node.plan import NodePlan, registration_of
from joinctl.node.spec import NodeSpec
from joinctl.phases.common.report import Report
from joinctl.versions import Version

_KUBELET_PORT = 10250


@dataclass(frozen=True)
class Preflight:
    machine: Machine
    spec: NodeSpec
    host: Callable[[], HostFacts]
    installed: Installed
    version: Version  # The cluster's, as far as that is known before it is asked.
    selection: Selection
    changes: Changes
    report: Report

    def begin(self) -> str:
        """Gives the node's name. Root is checked first: without it, the other checks cannot read what they need."""
        self.report.require(self.machine.check_root())
        name, asked = registration_of(self.spec, self.host()).name, self.spec.registration.name
        if asked and asked != name:
            events.note(f"the kubelet's --hostname-override makes this node {name}, not {asked}")
        return name

    def refuse(self, *conflicts: Iterable[Problem]) -> None:
        """The first that there is. It cannot be ignored."""
        for problem in islice((problem for found in conflicts for problem in found), 1):
            raise PreflightError(problem)

    def check_basics(self) -> None:
        """What can be checked before anything is known of the cluster."""
        self.report.require(self.machine.check(self._basic_needs()))

    def check_input(self, plan: NodePlan) -> None:
        """Every mistake in what the later phases will write, at once."""
        self.report.require(planning.problems(plan), InputError)

    def check_host(
        self,
        plan: NodePlan,
        found: Iterable[Problem],
        *,
        url: str,
        own: bool,
        own_data: bool,
        absent: Iterable[Path] = (),
        checked: Iterable[Path] = (),
    ) -> None:
        """With `own`, the ports and files in the way are from an earlier try of this same job."""
        cluster, cp, kubelet, layout = plan.cp.cluster, plan.cp, plan.kubelet, plan.host.layout
        networking, is_control_plane = cluster.networking, plan.spec.control_plane
        subnets = tuple(filter(None, map(str.strip, f"{networking.service_subnet},{networking.pod_subnet}".split(","))))
        ports = (
            []
            if self.machine.kubelet_unit.runs_standalone()
            else [int(kubelet.setting("port", "port", str(_KUBELET_PORT)))]
        )
        ports += listening.of_pods(plan.pods)
        data = (compare.member_of(plan).data_dir,) if "etcd" in plan.pods else ()
        needs = replace(
            self._basic_needs(),
            version=cluster.version,
            ports=() if own else tuple(ports),
            absent_files=() if own else (*absent, *map(layout.manifest, plan.pods)),
            empty_directories=() if own_data else data,
            urls=tuple(dict.fromkeys((url, cp.local_url) if is_control_plane else (url,))),
            subnets=subnets if is_control_plane else (),
            ipv4=any(":" not in subnet for subnet in subnets),
            ipv6=any(":" in subnet for subnet in subnets),
            cgroup_driver=kubelet.setting("cgroup-driver", "cgroupDriver", "cgroupfs"),
            pause_image="" if cluster.release.newer_than_table else image_names.pause(cluster),
            data_directories=(Path(kubelet.setting("root-dir", "", str(layout.kubelet))), *data),
            address=cp.address if is_control_plane else "",
            networking=networking,
            pods=plan.pods,
            checked_files=tuple(checked),
            kubelet_command=kubelet.command,
            kubelet_config=kubelet.effective,
        )
        self.report.require(
            [
                *found,
                *self._overridden(plan),
                *compare.downgrades(plan, self.installed, plan.pods),
                *self.machine.check(needs, self.changes.command),
            ]
        )

    def pull(self, wanted: list[str]) -> None:
        node = registration_of(self.spec, self.host())
        if wanted:
            policy, serial = node.image_pull_policy, bool(node.image_pull_serial)
            self.report.require(
                images.pull_missing(
                    self.machine.runtime(node.cri_socket), wanted, policy=policy, serial=serial, changes=self.changes
                )
            )

    def _overridden(self, plan: NodePlan) -> Iterator[Problem]:
        """Only a kubelet setting that this run brings is refused, so a machine may go on overriding the cluster's."""
        layout, job, remembered = plan.host.layout, self.changes.command, self.installed.remembered
        held = parsed(self.changes.read(layout.kubelet_config) or b"")
        held_flags = flags.in_env_file(self.changes.read(layout.kubelet_flags) or b"")
        for each in plan.kubelet.overrides:
            if job in ("init", "join"):
                given = job == "init" and value_at(plan.settings.given.kubelet, each.path) is not None
                meant = each.source in (flag.source for flag in plan.kubelet.asked.flags)  # By its kubeletExtraArgs.
                if each.own or (given and not meant):  # A kubelet's own file need not have all of the cluster's.
                    yield each.problem(warning=not each.own and each.actual is None)
                continue
            is_new = each.wanted not in (value_at(held, each.path), flags.last(held_flags, each.path[0][2:]))
            followed = remembered.settings.kubelet.value if remembered else held
            shared = value_at(plan.settings.kubelet.value, each.path)
            if each.own or (is_new and each.wanted == shared != value_at(followed, each.path)):
                yield each.problem(warning=job != "apply" or not is_new)

    def _basic_needs(self) -> Needs:
        node = registration_of(self.spec, self.host())
        return Needs(
            node_name=node.name,
            cri_socket=node.cri_socket,
            control_plane=self.spec.control_plane,
            version=self.version,
            kubelet_version=self.host().kubelet_version,
            ipv4=False,
            starts_kubelet="register" in self.selection.chosen,
            cgroup_driver="",
        )
