"""`preflight` without an agent: only what the processes use. That is no runtime, kernel setting, swap or CPU count."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from joinctl.agentless import processes
from joinctl.agentless.processes import Process
from joinctl.agentless.settings import API
from joinctl.cluster import etcd
from joinctl.errors import InputError, Problem
from joinctl.host.checks import vacancy
from joinctl.layout import Layout
from joinctl.machine import COMPONENTS
from joinctl.manifests.etcd import etcd_pod
from joinctl.manifests.pods import static_pod
from joinctl.phases import init_preflight
from joinctl.phases.agentless_run import AgentlessRun
from joinctl.versions import Version

_FIRST_UNPRIVILEGED = Path("/proc/sys/net/ipv4/ip_unprivileged_port_start")


def check(run: AgentlessRun) -> None:
    pods = init_preflight.check_input(run)
    wanted = [processes.process_of(name, pods[name], run.programs[name].path) for name in run.names]
    run.require(_not_applicable(run), InputError)
    problems = [*_versions(run), *_ports(run, wanted), *_files(run, wanted), *vacancy.room([run.home.root])]
    if run.cluster.etcd.external:
        problems += etcd.check_external(run.cluster, run.changes.read)
    run.require(problems)


def _not_applicable(run: AgentlessRun) -> Iterator[Problem]:
    yield from processes.for_the_node(run.patches)
    for name in run.names:
        pod = etcd_pod(run.cp) if name == "etcd" else static_pod(name, run.cp)
        yield from processes.not_applicable(name, pod, run.patches.apply(name, pod, run.cluster.version))


def _versions(run: AgentlessRun) -> Iterator[Problem]:
    """Kubernetes' own skew policy."""
    api = run.programs[API].version
    for name in COMPONENTS:
        program = run.programs[name]
        if api.minor - program.version.minor not in (0, 1):
            cause = f"{program.path} is {program.version}, and cannot work with {API} {api}"
            yield Problem(code="KubernetesVersion", cause=cause, fix="put binaries of one version in --bin-dir")
    if run.before.version and api.minor - Version.parse(run.before.version).minor not in (0, 1):
        cause = f"this cluster last ran {run.before.version}, and its data cannot go from there to {api}"
        fix = "give --bin-dir with binaries of that minor version or the next"
        yield Problem(code="KubernetesVersion", cause=cause, fix=fix)


def _ports(run: AgentlessRun, wanted: list[Process]) -> Iterator[Problem]:
    """Ports that its running processes were given are its own."""
    ports = [port for process in wanted for port in process.ports()]
    pods = {name: pod for name in run.names if run.was_up and (pod := run.manifest(name))}
    own = {port for name, pod in pods.items() for port in processes.process_of(name, pod, Path(name)).ports()}
    for problem in vacancy.check_ports(port for port in ports if port not in own):
        other = "give --apiserver-bind-port" if run.home.data_dir else "give --data-dir, which picks free ports"
        yield replace(problem, fix=f"stop what listens there, or {other}")
    lowest = int(run.changes.read(_FIRST_UNPRIVILEGED) or 1024) if os.geteuid() else 0
    for port in (port for port in ports if port < lowest):
        cause = f"only root may listen on port {port}"
        yield Problem(code=f"Port-{port}", cause=cause, fix=f"choose a port from {lowest} up")


def _files(run: AgentlessRun, wanted: list[Process]) -> Iterator[Problem]:
    """Certificates and kubeconfigs may be put in place beforehand. Nothing else that exists is written over."""
    fix = "remove it, or choose another --data-dir"
    taken = [*map(run.home.manifest, run.names), *run.supervised.paths()]
    if not run.home.data_dir:  # A node's files.
        taken += [Layout().kubeconfig("kubelet"), *map(Layout().manifest, run.names)]
    taken += [Path(process.flag("data-dir"), "member") for process in wanted if process.name == "etcd"]
    for path in taken:
        if os.path.lexists(path) and not run.ledger.owns(path):
            code = vacancy.named(*(("DirAvailable", path.parent) if path.name == "member" else ("FileAvailable", path)))
            yield Problem(code=code, cause=f"{path} already exists, and is not this control plane's", fix=fix)
