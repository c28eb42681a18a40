"""Whether each component runs with what is on this machine's disk, by the rules of `joinctl diff`."""

from collections.abc import Iterator
from pathlib import Path

from joinctl.change import drift, guards, showing
from joinctl.change.model import ORDER
from joinctl.change.observed import Observed
from joinctl.errors import Problem, Source
from joinctl.validation import named

_APPLY = "run `joinctl apply`"


def findings(observed: Observed) -> Iterator[Problem]:
    yield from (doubled := list(guards.duplicates(observed, ORDER)))
    for component in ORDER:
        flags = {str(edit.path): edit.flag for edit in observed.ask.edits(component)}
        for each in drift.not_loaded(observed, component, manifest=not doubled):
            if each.subject in flags:
                path, cause = Path(each.subject), f"it has changed since {component} read it"
                invalid = named.check(
                    component, observed.pod(component), flags[each.subject], path, observed.read(path)
                )
                yield from list(invalid) or [
                    Problem(code="NotLoaded", cause=cause, fix=_APPLY, source=Source(each.subject), warning=True)
                ]
            else:
                cause = f"the running {component} was not made from it"
                source = Source(str(observed.layout.manifest(component)))
                fix = f"if the kubelet is not replacing it just now, {_APPLY}"
                detail = showing.lines(difference for difference, _ in each.differences)
                yield Problem(code="NotLoaded", cause=cause, fix=fix, source=source, detail=detail, warning=True)
