"""Whether each component runs with what is on this machine's disk."""

from collections.abc import Iterator

from joinctl.components import duplicates
from joinctl.config.control_plane import COMPONENTS
from joinctl.drift import duplicate, showing
from joinctl.errors import Problem, Source
from joinctl.inputs.component_files import ComponentFiles
from joinctl.node.plan import KUBELET
from joinctl.validation import named

_APPLY = "run `joinctl apply`"


def findings(files: ComponentFiles) -> Iterator[Problem]:
    parts = ("etcd", *COMPONENTS, KUBELET)
    yield from (doubled := list(duplicate.problems(duplicates.find(files.machine), parts)))
    for component in parts:
        if not doubled and (differences := files.unloaded_manifest(component)):
            cause, source = (
                f"the running {component} was not made from it",
                Source(str(files.machine.layout.manifest(component))),
            )
            fix, detail = (
                f"if the kubelet is not replacing it just now, {_APPLY}",
                tuple(map(showing.line, differences)),
            )
            yield Problem(code="NotLoaded", cause=cause, fix=fix, source=source, detail=detail, warning=True)
        for edit in files.edits(component):
            content = files.machine.disk.look(edit.path).content
            cause, source = f"it has changed since {component} read it", Source(str(edit.path))
            unloaded = Problem(code="NotLoaded", cause=cause, fix=_APPLY, source=source, warning=True)
            yield from list(
                named.check(component, files.static_pod(component).manifest(), edit.flag, edit.path, content)
            ) or [unloaded]
