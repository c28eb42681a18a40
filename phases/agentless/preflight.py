"""`preflight` without an agent: only what the processes use. That is no runtime, kernel setting, swap or CPU count."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from joinctl.agentless import processes
from joinctl.agentless.home import Home
from joinctl.agentless.inventory import Inventory
from joinctl.agentless.processes import Process
from joinctl.agentless.programs import Binary
from joinctl.agentless.settings import API
from joinctl.agentless.supervised import Supervised
from joinctl.config.control_plane import COMPONENTS
from joinctl.config.layout import Layout
from joinctl.engine import files
from joinctl.errors import Problem
from joinctl.host.checks import vacancy
from joinctl.node.plan import NodePlan
from joinctl.releases import skew
from joinctl.versions import Version

_FIRST_UNPRIVILEGED = Path("/proc/sys/net/ipv4/ip_unprivileged_port_start")


def not_applicable(plan: NodePlan) -> Iterator[Problem]:
    yield from processes.for_the_node(plan.spec.patches)
    for name in plan.pods:
        yield from processes.not_applicable(name, plan.unpatched[name], plan.patched[name])


def versions(programs: Mapping[str, Binary], last_run: str) -> Iterator[Problem]:
    """Kubernetes' own skew policy."""
    api = programs[API].version
    for name in COMPONENTS:
        program = programs[name]
        if not skew.same_or_next(program.version, api):
            cause = f"{program.path} is {program.version}, and cannot work with {API} {api}"
            yield Problem(code="KubernetesVersion", cause=cause, fix="put binaries of one version in --bin-dir")
    if last_run and not skew.same_or_next(Version.parse(last_run), api):
        cause = f"this cluster last ran {last_run}, and its data cannot go from there to {api}"
        fix = "give --bin-dir with binaries of that minor version or the next"
        yield Problem(code="KubernetesVersion", cause=cause, fix=fix)


def ports(home: Home, wanted: list[Process], running: list[Process]) -> Iterator[Problem]:
    """Ports that its running processes were given are its own."""
    ports = [port for process in wanted for port in process.ports()]
    own = {port for process in running for port in process.ports()}
    for problem in vacancy.check_ports(port for port in ports if port not in own):
        other = "give --apiserver-bind-port" if home.data_dir else "give --data-dir, which picks free ports"
        yield replace(problem, fix=f"stop what listens there, or {other}")
    lowest = int(files.read(_FIRST_UNPRIVILEGED) or 1024) if os.geteuid() else 0
    for port in (port for port in ports if port < lowest):
        cause = f"only root may listen on port {port}"
        yield Problem(code=f"Port-{port}", cause=cause, fix=f"choose a port from {lowest} up")


def vacant(inventory: Inventory, wanted: list[Process]) -> Iterator[Problem]:
    """Certificates and kubeconfigs may be put in place beforehand. Nothing else that exists is written over."""
    fix = "remove it, or choose another --data-dir"
    home, names = inventory.home, [process.name for process in wanted]
    taken = [*map(home.manifest, names), *Supervised(home).paths()]
    if not home.data_dir:  # A node's files.
        taken += [Layout().kubeconfig("kubelet"), *map(Layout().manifest, names)]
    taken += [Path(process.flag("data-dir"), "member") for process in wanted if process.name == "etcd"]
    for path in taken:
        if os.path.lexists(path) and not inventory.owns(path):
            code = vacancy.named(*(("DirAvailable", path.parent) if path.name == "member" else ("FileAvailable", path)))
            yield Problem(code=code, cause=f"{path} already exists, and is not this control plane's", fix=fix)
