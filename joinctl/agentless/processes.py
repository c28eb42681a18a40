"""A static pod as a host process, and the parts of its patches that a process has no use for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from joinctl.engine.wants import Json
from joinctl.errors import InputError, Problem, Source
from joinctl.kubelet import flags
from joinctl.manifests import listening, reading
from joinctl.patching import Patched, PatchSet, tree

ORDER = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")  # They stop in reverse.
CODE = "PatchNotApplicable"
_APPLIED = ("name", "command", "args", "env", "volumeMounts", "workingDir")
_REFERENCE = re.compile(r"\$\$|\$\(([^)]*)\)")
_PATH = re.compile(r"(?:^|(?<=[=,])|(?<=unix://))/(?!/)[^,]*")
_INSTEAD = {"image": "the binary decides the version", "resources": "limit it in a systemd drop-in or a container"}


@dataclass(frozen=True, kw_only=True)
class Process:
    name: str
    argv: tuple[str, ...]
    environment: dict[str, str] = field(default_factory=dict)
    directory: str = "/"

    def flag(self, name: str) -> str:
        return flags.last(flags.parse([(word, None) for word in self.argv]), name)

    def ports(self) -> list[int]:
        return [port for _, port in listening.by_flags(self.flag, ("client", "peer", "metrics"))]


def process_of(name: str, pod: Json, program: Path) -> Process:
    """As a kubelet would run it: `$(NAME)` is expanded, and a path under a mount leads to the host's file."""
    container, mounts = _container(name, pod), reading.mounts(pod, name)
    command: list[str] = container.get("command") or [""]
    first, *words = command + list(container.get("args") or [])
    if first.rpartition("/")[2] != name:
        cause = f"the manifest of {name} runs {first or 'the entry point of its image'}, and there is no image here"
        fix = f"keep {name} as the command's first word; a wrapper can go into --bin-dir under that name"
        raise InputError(Problem(code=CODE, cause=cause, fix=fix))
    variables: dict[str, str] = {}
    for variable in container.get("env") or []:
        if "valueFrom" not in variable:
            variables[variable["name"]] = _expanded(variable.get("value", ""), variables)
    return Process(
        name=name,
        argv=(str(program), *(_on_host(_expanded(word, variables), mounts) for word in words)),
        environment={key: _on_host(value, mounts) for key, value in variables.items()},
        directory=_on_host(container.get("workingDir") or "/", mounts),
    )


def folders_of(name: str, pod: Json) -> list[Path]:
    """Those that a kubelet would make for the component to write to."""
    written = {mount["name"] for mount in _container(name, pod).get("volumeMounts") or [] if not mount.get("readOnly")}
    sources = [volume.get("hostPath") or {} for volume in pod["spec"].get("volumes") or [] if volume["name"] in written]
    return [Path(source["path"]) for source in sources if source.get("type") == "DirectoryOrCreate"]


def not_applicable(name: str, before: Json, patched: Patched) -> Iterator[Problem]:
    """One warning for each field that a patch changed and that only a kubelet could honour.

    It is an error where the component would then miss a file that its command line names.
    """

    def warning(what: str, *path: str | int, fix: str = "") -> Problem:
        node = tree.find(patched.traced, path) if patched.traced is not None else None
        sources = [] if node is None else [inner.source for inner, _ in tree.walk(node) if inner.source]
        cause = f"{what} cannot apply: {name} runs as a host process"
        return Problem(code=CODE, cause=cause, fix=fix, source=next(iter(sources), None), warning=True)

    after = patched.value
    for part in ("metadata", "spec"):
        for key in _changed(before[part], after[part], ignoring=("containers", "volumes")):
            yield warning(f"{part}.{key}", part, key)
    for index, volume in enumerate(after["spec"].get("volumes") or []):
        if "hostPath" not in volume:
            found = warning(f"the volume {volume['name']}", "spec", "volumes", index, fix="use a hostPath volume")
            user = "" if "emptyDir" in volume else _first_user(volume["name"], _container(name, after))
            yield replace(found, cause=f"{found.cause}, and {user} needs it", warning=False) if user else found
    for index, container in enumerate(after["spec"]["containers"]):
        at: tuple[str | int, ...] = ("spec", "containers", index)
        if container.get("name") != name:
            yield warning(f"the container {container.get('name')}", *at)
            continue
        for key in _changed(_container(name, before), container, ignoring=_APPLIED):
            yield warning(f"the container's {key}", *at, key, fix=_INSTEAD.get(key, ""))
        for position, variable in enumerate(container.get("env") or []):
            if "valueFrom" in variable:
                yield warning(f"valueFrom of {variable['name']}", *at, "env", position, fix="give a value")


def for_the_node(patches: PatchSet) -> Iterator[Problem]:
    for file in (*patches.files_for("kubeletconfiguration"), *patches.files_for("node")):
        cause, fix = "it cannot apply: this machine has no kubelet and no Node", "give it to `joinctl join` instead"
        yield Problem(code=CODE, cause=cause, fix=fix, source=Source(file.name), warning=True)


def _first_user(volume: str, container: Json) -> str:
    folders = [mount["mountPath"] for mount in container.get("volumeMounts") or [] if mount["name"] == volume]
    for word in (*(container.get("command") or []), *(container.get("args") or [])):
        if any(PurePosixPath(path).is_relative_to(folder) for path in _PATH.findall(word) for folder in folders):
            return str(word.partition("=")[0])
    return ""


def _changed(before: Json, after: Json, *, ignoring: tuple[str, ...]) -> list[str]:
    return sorted(key for key in {*before, *after} if key not in ignoring and before.get(key) != after.get(key))


def _container(name: str, pod: Json) -> Json:
    if container := reading.container(pod, name):
        return container
    raise InputError(Problem(code=CODE, cause=f"the manifest of {name} has no container of that name", fix="keep it"))


def _expanded(text: str, variables: dict[str, str]) -> str:
    return _REFERENCE.sub(lambda found: "$" if found[0] == "$$" else variables.get(found[1], found[0]), text)


def _on_host(text: str, mounts: dict[PurePosixPath, PurePosixPath]) -> str:
    def moved(found: re.Match[str]) -> str:
        path = PurePosixPath(found[0])
        mount = next((folder for folder in (path, *path.parents) if folder in mounts), None)
        return found[0] if mount is None or mounts[mount] == mount else str(mounts[mount] / path.relative_to(mount))

    return _PATH.sub(moved, text)
