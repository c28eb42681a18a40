"""What `joinctl doctor` reads from this machine. It needs no API server, which may be the very thing that is broken."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from functools import cached_property
from pathlib import Path

from joinctl import documents, kubeconfig, logs
from joinctl.doctor import expiry
from joinctl.doctor.report import Skipped
from joinctl.errors import InputError, JoinctlError, Problem
from joinctl.host import crashes, files, network, systemd
from joinctl.host.checks.vacancy import room
from joinctl.host.cri import Container, CriError, Runtime, detect_socket
from joinctl.kubelet import flags
from joinctl.layout import Layout
from joinctl.machine import COMPONENTS
from joinctl.pki.keys import common_name, load_certificates
from joinctl.wants import Json

_RECENT_SECONDS = 600
_SETTLED_SECONDS = 30
_KUBECONFIGS = ("admin", "super-admin", "controller-manager", "scheduler", "kubelet")
_ETCD_URLS = "kubeadm.kubernetes.io/etcd.advertise-client-urls"


class HostExamination:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.reported_pods: set[str] = set()

    @cached_property
    def is_node(self) -> bool:
        return any(map(os.path.exists, (self._layout.kubelet_config, self._layout.kubeconfig("kubelet"))))

    def kubelet(self) -> Iterator[Problem]:
        self._need_node()
        unit = systemd.show("kubelet", "SubState", "NRestarts", "ExecMainStatus", "ExecMainStartTimestampMonotonic")
        if not (state := unit["SubState"]):
            raise Skipped("systemd does not run here")
        age = time.monotonic() - int(unit["ExecMainStartTimestampMonotonic"] or 0) / 1e6
        restarting = state.startswith("auto-restart") or (int(unit["NRestarts"] or 0) > 1 and age < _SETTLED_SECONDS)
        if state == "dead":
            yield Problem(code="KubeletStopped", cause="the kubelet is not running", fix="systemctl start kubelet")
        elif state == "failed" or restarting:
            cause = f"the kubelet is crashing; systemd has restarted it {unit['NRestarts'] or 0} times"
            yield logs.crash("kubelet", cause, logs.telling(self._journal))

    def static_pods(self) -> Iterator[Problem]:
        self._need_node()
        try:
            runtime = Runtime(self._socket())
            containers = runtime.containers()
        except CriError as error:
            yield from error.problems
            return
        name = self._node_name()
        for component in ("etcd", *COMPONENTS):
            if not self._layout.manifest(component).exists():
                continue
            if problem := self._static_pod(
                runtime, component, name, crashes.of_static_pod(containers, component, name)
            ):
                self.reported_pods.add(f"{component}-{name}")
                yield problem

    def disks(self) -> Iterator[Problem]:
        self._need_node()
        volumes = self._document(self._layout.manifest("etcd")).get("spec", {}).get("volumes") or []
        folders = [Path(each["hostPath"]["path"]) for each in volumes if each.get("name") == "etcd-data"]
        with suppress(JoinctlError):
            folders += Runtime(self._socket()).image_directories()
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
                access = (data := files.read(file)) and kubeconfig.parse(data, str(file), files.read)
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
            yield from expiry.findings(pem, name, now, within, rotates=name == rotating)

    def etcd_urls(self) -> list[str]:
        annotations = self._document(self._layout.manifest("etcd")).get("metadata", {}).get("annotations") or {}
        return [url for url in annotations.get(_ETCD_URLS, "").split(",") if url]

    def _static_pod(self, runtime: Runtime, component: str, node: str, containers: list[Container]) -> Problem | None:
        last = containers[-1] if containers else None
        ended = [container for container in containers if container.exited]
        # A container that has just been started again may be about to crash again. One that a reboot ended has not.
        if last and ended and (last.exited or (last.attempt > 1 and time.time() - last.created < _SETTLED_SECONDS)):
            end = runtime.exit_of(ended[-1])
            if end.code and end.reason != "Unknown":
                return crashes.crashed(component, ended[-1], end, ended[-1].attempt + 1)
        if last and last.running:
            return None
        return crashes.not_starting(component, node, self._journal) or Problem(
            code="ComponentNotStarting",
            cause=f"{component} has a manifest, but no running container",
            fix="read the kubelet's log: journalctl -u kubelet",
            detail=logs.telling(line for line in self._journal if f"{component}-{node}" in line),
        )

    def _need_node(self) -> None:
        if not self.is_node:
            raise Skipped("this machine is not a node")
        if os.geteuid():
            raise Skipped("it needs root")

    @cached_property
    def _journal(self) -> list[str]:
        return systemd.journal("kubelet", time.time() - _RECENT_SECONDS)

    @cached_property
    def _flags(self) -> list[flags.Flag]:
        return flags.parse((systemd.command_line("kubelet", files.read) or [])[1:])

    def _socket(self) -> str:
        configured = self._document(self._layout.kubelet_config).get("containerRuntimeEndpoint")
        return flags.last(self._flags, "container-runtime-endpoint") or configured or detect_socket()

    def _node_name(self) -> str:
        """A cloud provider may have named the node, so its certificate knows best."""
        file = self._layout.kubeconfig("kubelet")
        with suppress(JoinctlError, ValueError):
            certificate = kubeconfig.parse(files.read(file) or b"", str(file), files.read).certificate
            return common_name(load_certificates(certificate)[0]).removeprefix("system:node:")
        return flags.last(self._flags, "hostname-override").lower() or network.hostname()

    def _document(self, file: Path) -> Json:
        """A file that is broken shows in the log of the component that reads it."""
        with suppress(JoinctlError):
            if isinstance(value := documents.load(files.read(file) or b"", str(file)), dict):
                return value
        return {}
