"""Second manifests of a component, such as backups. The kubelet reads every file whose name starts with no dot."""

from collections.abc import Iterable, Iterator

from joinctl.change.questions import Duplicate
from joinctl.config.control_plane import PODS
from joinctl.engine.wants import parsed
from joinctl.machine import Machine


def find(machine: Machine, extra_pods: Iterable[str] = ()) -> Iterator[Duplicate]:
    """The `extra_pods` need not have their own manifests yet."""
    layout, disk = machine.layout, machine.disk
    present = (name for name in PODS if disk.is_file(layout.manifest(name)))
    own = {name: layout.manifest(name) for name in (*present, *extra_pods)}
    for file in disk.entries(layout.manifests) if own else ():
        if file not in own.values() and not file.name.startswith(".") and disk.is_file(file):
            pod = parsed(content := disk.read(file) or b"")
            metadata = pod.get("metadata") if isinstance(pod, dict) else None
            if isinstance(metadata, dict) and metadata.get("namespace") == "kube-system":
                named = (name for name in own if name == metadata.get("name"))
                yield from (Duplicate(name, file, is_copy=content == disk.read(own[name])) for name in named)
