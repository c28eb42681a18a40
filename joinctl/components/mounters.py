"""Restarts the static pods, such as kube-vip, that run with a certificate or kubeconfig which has been replaced."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from joinctl import documents
from joinctl.components.static_pod import StaticPod, grace_period
from joinctl.components.waits import wait_until_serving
from joinctl.config.control_plane import PODS
from joinctl.engine import events
from joinctl.engine.changes import Changes
from joinctl.engine.wants import Json
from joinctl.errors import JoinctlError, Problem
from joinctl.host.cri import Container, CriError, Runtime
from joinctl.machine import Machine
from joinctl.manifests import reading
from joinctl.node.installed import Installed

_CREDENTIALS = (".crt", ".key", ".conf", ".pem")
_STEADY, _COME_BACK = 60.0, 60.0


class Mounter(StaticPod):
    """One container of any static pod, and the replaced files that it mounts. It serves once a new one runs."""

    settles, interval = 3.0, 0.25

    def __init__(
        self, machine: Machine, runtime: Runtime, pod: Json, container: str, node: str, paths: list[Path]
    ) -> None:
        super().__init__(machine, runtime, pod["metadata"]["name"], node)
        self.pod, self.container, self.paths = pod, container, paths
        self.namespace = pod["metadata"].get("namespace") or "default"
        self.waiting_for = f"{self} does not run yet"
        self.fix = f"see its log in /var/log/pods/{self.namespace}_{self.pod_name}_*/{container}"

    def __str__(self) -> str:
        return f"the container {self.container} of {self.namespace}/{self.pod_name}"

    def containers(self) -> list[Container]:
        own = (self.namespace, self.pod_name, self.container)
        return [each for each in self.runtime.containers() if (each.namespace, each.pod, each.name) == own]

    def serving_instance(self) -> str:
        with suppress(CriError):
            return next((each.id for each in self.containers() if each.running and each.created > self.since), "")
        return ""

    def failure(self) -> Problem | None:
        problem = super().failure()
        return replace(problem, fix=self.fix) if problem and problem.code == "ComponentCrashing" else problem

    def is_stale(self) -> bool:
        """A container from the future was made by a wrong clock, and may be of any age."""
        written = max(self.machine.disk.times(path).changed for path in self.paths)
        with suppress(CriError):  # With no runtime, nothing runs.
            return any(not written < last.created <= self.machine.clock.time() for last in self.containers()[-1:])
        return False


def restart(mounters: Iterable[Mounter], changes: Changes) -> None:
    """One at a time. A container that was made after its files is left alone, so a second call does nothing."""
    for mounter in mounters:
        if not _is_component(mounter.pod, mounter.container) if changes.dry_run else mounter.is_stale():
            changes.act(f"restart {mounter}", partial(_restart, mounter))


def find(machine: Machine, runtime: Runtime, installed: Installed, replaced: Iterable[Path]) -> list[Mounter]:
    """A manifest that cannot be read has none: the kubelet does not run it, or this user cannot restart it."""
    layout, disk, found = machine.layout, machine.disk, list[Mounter]()
    paths = sorted({path for path in replaced if path.suffix in _CREDENTIALS})
    own = list(map(disk.resolve, (layout.kubernetes, installed.certificates_dir, layout.kubelet / "pki")))
    for manifest in disk.glob(layout.manifests, "[!.]*") if paths else ():
        with suppress(JoinctlError, LookupError, TypeError, AttributeError):
            pod = documents.load(disk.read(manifest) or b"", str(manifest))
            for container, read in _readers(machine, pod, paths, own):
                found.append(Mounter(machine, runtime, pod, container, installed.name, read))
    return found


def _readers(
    machine: Machine, pod: Json, paths: Sequence[Path], own_folders: Sequence[Path]
) -> Iterator[tuple[str, list[Path]]]:
    """A mounted file keeps its old content. In a mounted folder, only the control plane is known to read files again.

    A folder above the node's own, such as /, counts only for a file that the container names.
    """
    spec, resolve = pod["spec"], machine.disk.resolve

    def is_read(path: Path, source: Path) -> bool:
        is_inside = any(resolve(each).is_relative_to(source) for each in (path, path.parent))
        is_meant = any(map(source.is_relative_to, own_folders)) or path.name in json.dumps(container)
        return source == resolve(path) or (is_inside and is_meant and not _is_component(pod, container["name"]))

    sidecars = [each for each in spec.get("initContainers") or [] if each.get("restartPolicy")]
    for container in (*sidecars, *spec["containers"]):
        mounts = reading.mounts({"spec": spec | {"containers": [container]}}, container["name"])
        sources = [resolve(Path(source)) for source in mounts.values()]
        read = [path for path in paths if any(is_read(path, source) for source in sources)]
        if read and container.get("restartPolicy", spec.get("restartPolicy", "Always")) == "Always":
            yield container["name"], read


def _is_component(pod: Json, container: str) -> bool:
    return container in PODS and container == pod["metadata"]["name"]


def _restart(mounter: Mounter) -> None:
    """One that was crashing already is no reason to take valid certificates back."""
    old, mounter.since = mounter.containers(), mounter.machine.clock.time()
    was_steady = any(each.running and (len(old) == 1 or mounter.since - each.created > _STEADY) for each in old)
    mounter.restart(grace_period(mounter.pod))
    try:
        wait_until_serving([mounter], _COME_BACK)
    except JoinctlError as error:
        if was_steady:
            raise
        cause = f"{mounter} was failing before its restart, and still does"
        events.warn([Problem(code="NotChecked", cause=cause, fix=error.problems[0].fix)])
