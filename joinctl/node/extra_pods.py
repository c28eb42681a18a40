"""The static pods that a patch folder carries whole, such as kube-vip. Each is a component under its own name."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from joinctl import schema
from joinctl.config.control_plane import PODS
from joinctl.documents import Document
from joinctl.engine.wants import Json
from joinctl.errors import InputError, Problem, errors_in
from joinctl.node.spec import NodeSpec
from joinctl.objects.core import SYSTEM
from joinctl.patching import TARGETS, PatchFile, names
from joinctl.schema.retyping import retype
from joinctl.validation import pod_spec
from joinctl.versions import Version

_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
_TAKEN = (*PODS, *TARGETS, "kubelet", "kubelet-flags", "objects")  # The parts of a change have these names.


@dataclass(frozen=True)
class ExtraPod:
    value: Json
    document: Document = field(compare=False, repr=False)
    problems: tuple[Problem, ...] = ()


def files(spec: NodeSpec) -> list[PatchFile]:
    """Those that are for this node's role."""
    own = names.WHOLE_PODS if spec.control_plane else (names.ANY_NODE,)
    return [file for file in spec.patches.files if file.target in own]


def names_of(spec: NodeSpec) -> tuple[str, ...]:
    """For a spec that has been checked."""
    return tuple(document.value["metadata"]["name"] for file in files(spec) for document in file.documents)


def of(spec: NodeSpec, version: Version) -> dict[str, ExtraPod]:
    """Raises InputError for one that the kubelet would not run, or that joinctl could not wait for."""
    found: dict[str, ExtraPod] = {}
    if broken := errors_in(problem for file in files(spec) for problem in file.problems):
        raise InputError(*broken)
    for document in (document for file in files(spec) for document in file.documents):
        problems = list(schema.check("Pod", document.value, version, document.locate))
        if errors := errors_in(problems):
            raise InputError(*errors)
        pod = retype("Pod", document.value, version)
        pod["metadata"].setdefault("namespace", SYSTEM)
        if errors := list(_faults(pod, document, found)):
            raise InputError(*errors)
        name = pod["metadata"]["name"]
        problems += pod_spec.check(name, pod["spec"], lambda *path, of=document: of.locate(("spec", *path)))
        found[name] = ExtraPod(pod, document, tuple(problems))
    return found


def _faults(pod: Json, document: Document, earlier: dict[str, ExtraPod]) -> Iterator[Problem]:
    def invalid(complaint: str, fix: str, *path: str | int) -> Problem:
        return Problem(code="InvalidPod", cause=f"this pod {complaint}", fix=fix, source=document.locate(path))

    name, spec = pod["metadata"].get("name", ""), pod["spec"]
    if not _NAME.fullmatch(name):
        yield invalid(f"cannot be named {name!r}", "use up to 63 lower-case letters, digits and dashes", "metadata")
    elif name in _TAKEN or name in earlier:
        owner = f"the pod in {earlier[name].document.locate(())}" if name in earlier else "a part of the node"
        yield invalid(f"is named {name}, like {owner}", "give it another name", "metadata", "name")
    if pod["metadata"]["namespace"] != SYSTEM:
        yield invalid(f"is not in {SYSTEM}", f"set its namespace to {SYSTEM}", "metadata", "namespace")
    if spec.get("restartPolicy", "Always") != "Always":
        yield invalid("may end, and joinctl waits until it runs", "remove restartPolicy", "spec", "restartPolicy")
    if not spec.get("containers") or not all(each.get("name") and each.get("image") for each in spec["containers"]):
        yield invalid("lacks a container, or its name or image", "add that", "spec", "containers")
