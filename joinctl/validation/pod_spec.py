"""What makes the kubelet pass over a static pod's whole manifest, with one line in its log."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from joinctl.engine.wants import Json
from joinctl.errors import Problem
from joinctl.kubelet.request import Locate
from joinctl.schema.quantities import amount

_FROM_THE_API = ("configMap", "secret", "persistentVolumeClaim")


def check(component: str, spec: Json, locate: Locate) -> Iterator[Problem]:
    """`locate` takes a path in `spec`."""

    def invalid(complaint: str, fix: str, *path: str | int, warning: bool = False) -> Problem:
        cause = f"the pod {component} {complaint}"
        return Problem(code="InvalidPod", cause=cause, fix=fix, source=locate(*path), warning=warning)

    volumes = spec.get("volumes") or []
    for index, name in _repeated(volumes, "name"):
        yield invalid(f"has two volumes named {name}", "rename one", "volumes", index)
    for index, volume in enumerate(volumes):
        # Older kubelets do run such a pod, once another machine's API server answers.
        if kind := next((kind for kind in _FROM_THE_API if kind in volume), None):
            complaint = f"is static, so its volume {volume.get('name')} cannot rely on a {kind}"
            yield invalid(complaint, "use a hostPath", "volumes", index, warning=True)
    names = {volume.get("name") for volume in volumes}
    for part in ("initContainers", "containers"):
        for position, container in enumerate(spec.get(part) or []):
            mounts, at = container.get("volumeMounts") or [], (part, position)
            for index, mount in enumerate(mounts):
                if (name := mount.get("name")) not in names:
                    fix = f"add a volume named {name} to spec.volumes"
                    missing = invalid(f"mounts the volume {name}, which it lacks", fix, *at, "volumeMounts", index)
                    yield replace(missing, code="VolumeMissing")
            for index, path in _repeated(mounts, "mountPath"):
                both = [str(mount.get("name")) for mount in mounts if mount.get("mountPath") == path]
                fix = "keep one; an entry of extraVolumes replaces the built-in volume of the same name"
                yield invalid(f"mounts both {' and '.join(both)} at {path}", fix, *at, "volumeMounts", index)
            resources = container.get("resources") or {}
            for resource, limit in (resources.get("limits") or {}).items():
                if amount(request := (resources.get("requests") or {}).get(resource, "0")) > amount(limit):
                    complaint = f"requests {request} of {resource}, which is above its limit of {limit}"
                    fix = f"raise the limit, or lower resources.requests.{resource} too"
                    yield invalid(complaint, fix, *at, "resources", "limits", resource)


def _repeated(entries: Sequence[Json], key: str) -> Iterator[tuple[int, str]]:
    first: dict[str, int] = {}
    for index, entry in enumerate(entries):
        if first.setdefault(value := entry.get(key, ""), index) != index:
            yield index, value
