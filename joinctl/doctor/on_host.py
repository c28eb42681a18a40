"""What `joinctl doctor` reads from this machine. It needs no API server, which may be the very thing that is broken."""

import os
import re
import socket
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from functools import cached_property
from pathlib import Path

from joinctl.cluster.api import Api
from joinctl.config.control_plane import COMPONENTS
from joinctl.doctor import expiry, loaded, serving
from joinctl.doctor.report import NOT_A_CONTROL_PLANE, Skipped
from joinctl.engine import files
from joinctl.errors import InputError, JoinctlError, Problem, Source
from joinctl.host import crashes, logs
from joinctl.host.checks.vacancy import room
from joinctl.host.cri import Container, CriError, Runtime
from joinctl.inputs import observe
from joinctl.inputs.component_files import ComponentFiles
from joinctl.inputs.installed import read_installed
from joinctl.inputs.observer import Observer
from joinctl.machine import Machine
from joinctl.manifests import health
from joinctl.node import conflicts
from joinctl.node.installed import Installed
from joinctl.pki import contexts

_RECENT_SECONDS = 600
_SETTLED_SECONDS = 30
_KUBECONFIGS = ("admin", "super-admin", "controller-manager", "scheduler", "kubelet")


class HostExamination:
    def __init__(self, machine: Machine) -> None:
        self._machine, self._layout = machine, machine.layout
        self.reported_pods: set[str] = set()

    @cached_property
    def installed(self) -> Installed:
        return read_installed(self._machine)

    @property
    def is_node(self) -> bool:
        return self.installed.is_node or bool(self.installed.unfinished) or self.installed.resetting

    def machine(self) -> Iterator[Problem]:
        self._need_node()
        yield from conflicts.of_machine(self.installed)
        yield from self._unreached_address()

    def kubelet(self) -> Iterator[Problem]:
        self._need_node()
        unit = self._machine.systemd.show(
            "kubelet", "SubState", "NRestarts", "ExecMainStatus", "ExecMainStartTimestampMonotonic"
        )
        if not (state := unit["SubState"]):
            raise Skipped("systemd does not run here")
        age = time.monotonic() - int(unit["ExecMainStartTimestampMonotonic"] or 0) / 1e6
        restarting = state.startswith("auto-restart") or (int(unit["NRestarts"] or 0) > 1 and age < _SETTLED_SECONDS)
        if state == "dead":
            yield Problem(
                code="KubeletStopped", cause="the kubelet is not running", fix="run `systemctl start kubelet`"
            )
        elif state == "failed" or restarting:
            cause = f"the kubelet is crashing; systemd has restarted it {unit['NRestarts'] or 0} times"
            yield logs.crash(
                "kubelet", cause, logs.telling(logs.last_failure(self._machine.systemd.journal("kubelet", 0)))
            )

    def static_pods(self) -> Iterator[Problem]:
        self._need_node()
        yield from self._missing_manifests()
        try:
            runtime = self._components.runtime
            containers = runtime.containers()
        except CriError as error:
            yield from error.problems
            return
        name = self._components.node
        for component in ("etcd", *COMPONENTS):
            if not self._layout.manifest(component).exists():
                continue
            if problem := self._static_pod(
                runtime, component, name, crashes.of_static_pod(containers, component, name)
            ):
                self.reported_pods.add(f"{component}-{name}")
                yield problem

    def loaded(self) -> Iterator[Problem]:
        self._need_node()
        return loaded.findings(observe.live(self._machine))

    def own_api_server(self) -> Iterator[Problem]:
        """One that does not run at all is a finding of `static_pods`."""
        self._need_node()
        pod, access = self.installed.pods.get("kube-apiserver"), self.installed.credentials("admin")
        if not (pod and access):
            raise Skipped("this machine has no admin.conf that is valid" if pod else NOT_A_CONTROL_PLANE)
        return serving.findings(Api(health.local_access(access, pod), timeout=2, direct=True), self.installed.name)

    def disks(self) -> Iterator[Problem]:
        self._need_node()
        folders = self.installed.etcd.folders if self.installed.etcd else []
        with suppress(JoinctlError):
            folders += self._components.runtime.image_directories()
        return room([*folders, self._layout.kubelet, self._layout.kubernetes, Path("/var/log/pods")])

    def certificates(self, folder: Path, within: timedelta, in_use: Path | None) -> Iterator[Problem]:
        """Those in `folder` and in the kubeconfigs, the one that doctor itself uses included."""
        found = {
            str(file): files.read(file) or b""
            for each in ((folder, folder / "etcd") if self.is_node else ())
            for file in files.entries(each)
            if file.suffix == ".crt"
        }
        own = [self._layout.kubeconfig(name) for name in _KUBECONFIGS if self.is_node and not os.geteuid()]
        for file in dict.fromkeys([*own, *([in_use] if in_use else [])]):
            try:
                access = (data := files.read(file)) and contexts.access(data, file, files.read)
            except InputError as error:
                yield from error.problems
                continue
            if access and access.certificate:
                found[str(file)] = access.certificate
            if access and access.ca and access.ca not in found.values():
                found[f"{file} (its CA)"] = access.ca
        if not found:
            raise Skipped("there are none on this machine")
        now, rotating = datetime.now(timezone.utc), str(self._layout.kubeconfig("kubelet"))
        for name, pem in found.items():
            is_own = name != str(in_use) or in_use in own
            yield from expiry.findings(pem, name, now, within, rotates=name == rotating, own=is_own)
        yield from expiry.loopback_findings(self._machine, now, within)

    def _unreached_address(self) -> Iterator[Problem]:
        """With external etcd nothing binds the address, and behind NAT it is rightly another machine's."""
        installed, endpoint = self.installed, self.installed.endpoint
        if installed.etcd or installed.moving or endpoint.advertise_address in ("", *installed.identity.addresses):
            return
        try:
            socket.create_connection((endpoint.advertise_address, endpoint.bind_port), 2).close()
        except OSError:
            old = endpoint.advertise_address
            cause = f"this control plane advertises {old}, which this machine does not have, and nothing answers there"
            fix = f"run `{conflicts.move_command(installed.identity.successor_of(old))}`, or give it that address back"
            yield Problem(code="AddressChanged", cause=cause, fix=fix)

    def _missing_manifests(self) -> Iterator[Problem]:
        missing = [name for name in COMPONENTS if not self._layout.manifest(name).exists()]
        if len(missing) < len(COMPONENTS) or self._layout.kubeconfig("scheduler").exists():
            for name in missing:
                phase = f"joinctl init phase control-plane {name.removeprefix('kube-')}"
                yield Problem(
                    code="ManifestMissing",
                    cause=f"no such file, so this control plane runs no {name}",
                    fix=f"put it back, or write it anew with `{phase}` and this node's --config and --patches",
                    source=Source(str(self._layout.manifest(name))),
                )

    def _static_pod(self, runtime: Runtime, component: str, node: str, containers: list[Container]) -> Problem | None:
        last = containers[-1] if containers else None
        ended = [container for container in containers if container.exited]
        # What the kubelet said of an earlier manifest, or before it last made the container, no longer holds.
        written = self._layout.manifest(component).stat().st_ctime
        since = max(time.time() - _RECENT_SECONDS, written, last.created if last else 0)
        journal = [] if last and last.running else self._machine.systemd.journal("kubelet", since)
        if problem := crashes.not_starting(component, node, journal):
            return problem
        # A container that has just been started again may be about to crash again. One that a reboot ended has not.
        if last and ended and (last.exited or (last.attempt > 1 and time.time() - last.created < _SETTLED_SECONDS)):
            end = runtime.exit_of(ended[-1])
            if end.code and end.reason != "Unknown":
                return crashes.crashed(component, ended[-1], end, ended[-1].attempt + 1)
        if last and last.running:
            return None
        return Problem(
            code="ComponentNotStarting",
            cause=f"{component} has a manifest, but no running container",
            fix="read the kubelet's log: journalctl -u kubelet",
            detail=logs.telling(line for line in journal if re.search(f"{component}(-{node}|.yaml)", line)),
        )

    def _need_node(self) -> None:
        if not self.is_node:
            raise Skipped("this machine is not a node")
        if os.geteuid():
            raise Skipped("it needs root")

    @cached_property
    def _components(self) -> ComponentFiles:
        return Observer(self._machine, self.installed).files
