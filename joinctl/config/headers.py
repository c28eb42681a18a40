"""Sorts a file's documents by their `kind` and `apiVersion`."""

from collections.abc import Iterable

from joinctl.config.kinds import API_VERSIONS, GROUP, V1BETA3
from joinctl.documents import Document
from joinctl.errors import Problem

# The newest kubeadm that can still migrate each.
_RETIRED = {"v1alpha1": "1.11", "v1alpha2": "1.12", "v1alpha3": "1.14", "v1beta1": "1.15", "v1beta2": "1.22"}


def kind_of(document: Document) -> str | None:
    kind = document.value.get("kind") if isinstance(document.value, dict) else None
    return kind if kind and isinstance(kind, str) else None


def by_kind(documents: Iterable[Document]) -> tuple[dict[str, Document], list[Problem]]:
    """A document with a wrong apiVersion is read as the nearest right one, so that its other mistakes show too."""
    found: dict[str, Document] = {}
    problems: list[Problem] = []
    for document in documents:
        problems += document.problems
        kind = kind_of(document)
        if kind is None:
            fix = "start it with apiVersion and kind, as in `joinctl config print init-defaults`, or remove a stray ---"
            cause = "this document has no kind" if isinstance(document.value, dict) else "this document is not a map"
            problems.append(Problem(code="InvalidDocument", cause=cause, fix=fix, source=document.locate()))
        elif kind not in API_VERSIONS:
            problems.append(_unknown_kind(document, kind))
        elif kind in found:
            cause = f"a second {kind}; the first is on line {found[kind].locate(['kind']).line}"
            fix = "merge them into one"
            problems.append(Problem(code="DuplicateKind", cause=cause, fix=fix, source=document.locate(["kind"])))
        else:
            found[kind] = document
            if document.value.get("apiVersion") not in API_VERSIONS[kind]:
                problems.append(_correct_version(document, kind))
    return found, problems


def _unknown_kind(document: Document, kind: str) -> Problem:
    import difflib

    known = {name.lower(): name for name in API_VERSIONS}
    groups = {versions[0].partition("/")[0] for versions in API_VERSIONS.values()}
    ours = str(document.value.get("apiVersion")).partition("/")[0] in groups
    close = difflib.get_close_matches(kind.lower(), known, n=1, cutoff=0.9)
    return Problem(
        code="UnknownKind",
        cause=f"a document of kind {kind} means nothing here" + ("" if ours or close else ", and is passed over"),
        fix=f"did you mean {known[close[0]]}?" if close else f"the kinds are {', '.join(API_VERSIONS)}",
        source=document.locate(["kind"]),
        warning=not (ours or close),
    )


def _correct_version(document: Document, kind: str) -> Problem:
    written, accepted = document.value.get("apiVersion"), API_VERSIONS[kind]
    group, _, version = str(written).partition("/")
    source = document.locate(["apiVersion"])
    if group == GROUP and version in _RETIRED and V1BETA3 in accepted:
        document.value["apiVersion"] = V1BETA3
        fix = f"change it to {V1BETA3}, which is nearly the same, then run `joinctl config migrate --old-config FILE`"
        if version != "v1beta2":
            fix = f"convert it with `kubeadm config migrate` of release {_RETIRED[version]}, or write it anew"
        return Problem(code="RetiredAPIVersion", cause=f"{written} is retired", fix=fix, source=source)
    document.value["apiVersion"] = accepted[0]
    cause = f"there is no {kind} in {written}" if isinstance(written, str) else f"this {kind} has no apiVersion"
    return Problem(code="UnknownAPIVersion", cause=cause, fix=f"write apiVersion: {accepted[0]}", source=source)
