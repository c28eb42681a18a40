"""Restarts the static pods, such as kube-vip, that run with a certificate or kubeconfig which has been replaced."""

import json
import os
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from joinctl import documents
from joinctl.config.control_plane import COMPONENTS
from joinctl.config.layout import Layout
from joinctl.engine import events, files
from joinctl.engine.changes import Changes
from joinctl.engine.waiting import NotYet, until
from joinctl.engine.wants import Json
from joinctl.errors import JoinctlError, Problem
from joinctl.host import crashes
from joinctl.host.cri import Container, CriError, Runtime
from joinctl.manifests import reading
from joinctl.node.installed import Installed

_CREDENTIALS = (".crt", ".key", ".conf", ".pem")
_SETTLED, _STEADY, _COME_BACK = 3.0, 60.0, 60.0
_GRACE = 30  # The kubelet's default.


@dataclass(frozen=True, kw_only=True)
class Mounter:
    """A static pod's container, and the replaced files that it mounts."""

    namespace: str
    pod: str
    name: str
    grace: int
    paths: tuple[Path, ...]
    is_component: bool

    def __str__(self) -> str:
        return f"the container {self.name} of {self.namespace}/{self.pod}"

    def containers(self, runtime: Runtime) -> list[Container]:
        own = (self.namespace, self.pod, self.name)
        return [each for each in runtime.containers() if (each.namespace, each.pod, each.name) == own]


def restart_mounters(
    replaced: Iterable[Path], installed: Installed, layout: Layout, runtime: Runtime, changes: Changes
) -> None:
    """One at a time. A container that was made after its files is left alone, so a second call does nothing."""
    for mounter in mounters(replaced, installed, layout):
        is_due = not mounter.is_component if changes.dry_run else _is_stale(mounter, runtime)
        if is_due:
            changes.act(f"restart {mounter}", partial(_restart, mounter, runtime))


def mounters(replaced: Iterable[Path], installed: Installed, layout: Layout) -> list[Mounter]:
    """A manifest that cannot be read has none: the kubelet does not run it, or this user cannot restart it."""
    paths, found = sorted({path for path in replaced if path.suffix in _CREDENTIALS}), list[Mounter]()
    own = [folder.resolve() for folder in (layout.kubernetes, installed.certificates_dir, layout.kubelet / "pki")]
    for manifest in sorted(layout.manifests.glob("[!.]*")) if paths and os.access(layout.manifests, os.R_OK) else ():
        with suppress(JoinctlError, LookupError, TypeError, AttributeError):
            found += _of_pod(documents.load(files.read(manifest) or b"", str(manifest)), paths, own, installed.name)
    return found


def _of_pod(pod: Json, paths: Sequence[Path], own_folders: Sequence[Path], node: str) -> Iterator[Mounter]:
    """A mounted file keeps its old content. In a mounted folder, only the control plane is known to read files again.

    A folder above the node's own, such as /, counts only for a file that the container names.
    """

    def is_read(path: Path, source: Path) -> bool:
        is_inside = any(each.resolve().is_relative_to(source) for each in (path, path.parent))
        is_meant = any(map(source.is_relative_to, own_folders)) or path.name in json.dumps(container)
        return source == path.resolve() or (is_inside and is_meant and not is_component)

    spec, metadata = pod["spec"], pod["metadata"]
    sidecars = [each for each in spec.get("initContainers") or [] if each.get("restartPolicy")]
    for container in (*sidecars, *spec["containers"]):
        name = container["name"]
        is_component = name == metadata["name"] and name in ("etcd", *COMPONENTS)
        sources = reading.mounts({"spec": spec | {"containers": [container]}}, name).values()
        read = tuple(path for path in paths if any(is_read(path, Path(source).resolve()) for source in sources))
        if read and container.get("restartPolicy", spec.get("restartPolicy", "Always")) == "Always":
            yield Mounter(
                namespace=metadata.get("namespace") or "default",
                pod=f"{metadata['name']}-{node}",
                name=name,
                grace=spec.get("terminationGracePeriodSeconds", _GRACE),
                paths=read,
                is_component=is_component,
            )


def _is_stale(mounter: Mounter, runtime: Runtime) -> bool:
    """A container from the future was made by a wrong clock, and may be of any age."""
    written = max((path.stat().st_ctime for path in mounter.paths if path.exists()), default=0)
    with suppress(CriError):  # With no runtime, nothing runs.
        return any(not written < last.created <= time.time() for last in mounter.containers(runtime)[-1:])
    return False


def _restart(mounter: Mounter, runtime: Runtime) -> None:
    """One that was crashing already is no reason to take valid certificates back."""
    old = mounter.containers(runtime)
    was_steady = any(each.running and (len(old) == 1 or time.time() - each.created > _STEADY) for each in old)
    for container in old:
        if container.running:
            runtime.stop(container, mounter.grace)
        with suppress(CriError):  # The kubelet would take it for a crash, and wait. It removes old ones too.
            runtime.remove(container)
    if not (was_steady or mounter.is_component):  # The kubelet heeds no dead container's removal for up to 90 s.
        runtime.remove_pods(mounter.pod)
    try:
        _wait(mounter, runtime, {container.id for container in old})
    except JoinctlError as error:
        if was_steady:
            raise
        cause = f"{mounter} was failing before its restart, and still does"
        events.warn([Problem(code="NotChecked", cause=cause, fix=error.problems[0].fix)])


def _wait(mounter: Mounter, runtime: Runtime, old: Collection[str]) -> None:
    fix = f"see its log in /var/log/pods/{mounter.namespace}_{mounter.pod}_*/{mounter.name}"
    running_since, exits = dict[str, float](), set[str]()

    def probe() -> None:
        with suppress(CriError):
            for each in (each for each in mounter.containers(runtime) if each.id not in old):
                if each.running and time.monotonic() - running_since.setdefault(each.id, time.monotonic()) > _SETTLED:
                    return
                exits.update([each.id] * each.exited)
                if each.exited and len(exits) > 1:
                    problem = crashes.crashed(mounter.pod, each, runtime.exit_of(each), len(exits))
                    raise JoinctlError(replace(problem, fix=fix))
        raise NotYet(f"{mounter} does not run yet", code="ComponentUnhealthy", fix=fix)

    until(probe, timeout=_COME_BACK, interval=0.25)
