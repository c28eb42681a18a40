"""What a patch file's name means: `<target>[suffix][+strategic|+merge|+json].<yaml|json>`."""

import difflib
import re

from joinctl.errors import Problem, Source

# Each target and its kind: kubeadm's seven, and joinctl's `node`.
TARGETS = {
    "etcd": "Pod",
    "kube-apiserver": "Pod",
    "kube-controller-manager": "Pod",
    "kube-scheduler": "Pod",
    "kubeletconfiguration": "KubeletConfiguration",
    "corednsdeployment": "Deployment",
    "kubeproxydaemonset": "DaemonSet",
    "node": "Node",
}
TYPES = ("strategic", "merge", "json")
# A file with one of these in the target's place is no patch, but a whole static pod. kubeadm skips it.
ANY_NODE, CONTROL_PLANE = WHOLE_PODS = ("staticpod", "controlplanepod")
_STARTS = (*TARGETS, *WHOLE_PODS)

_NAME = re.compile(rf"({'|'.join(_STARTS)})[^.+\n]*(\+({'|'.join(TYPES)})?)?")
# Notepad adds .txt unasked. Other endings (.bak, .orig, .j2, ~) mark files that are not meant to apply.
_MEANT = re.compile(r"(?![.#]|~\$)(.+)\.(ya?ml|json)(\.txt)?\s*", re.IGNORECASE)
# What people call the targets, longest first where one contains another.
_SPELLINGS = {
    ANY_NODE: r"^static[-_.]?pod",
    CONTROL_PLANE: r"^control[-_.]?plane[-_.]?pod",
    "kubeletconfiguration": r"kubelet([-_.]?config(uration)?)?",
    "kube-controller-manager": r"(kube[-_.]?)?controller[-_.]?manager",
    "kube-apiserver": r"(kube[-_.]?)?api[-_.]?server",
    "kube-scheduler": r"(kube[-_.]?)?scheduler",
    "corednsdeployment": r"core[-_.]?dns([-_.]?deployment)?",
    "kubeproxydaemonset": r"kube[-_.]?proxy[-_.]?(daemon[-_.]?set|ds)",
    "etcd": "etcd",
    "node": r"(?<![a-z])node(?![a-z])",
}


def meaning(name: str) -> tuple[str, str] | None:
    """The target and the patch type, or None for a name that kubeadm would skip or refuse."""
    match = _NAME.match(name)
    if not match or not name.endswith((".yaml", ".json")) or match[2] == "+":
        return None
    return match[1], "pod" if match[1] in WHOLE_PODS else match[3] or "strategic"


def with_type(name: str, type_: str) -> str:
    """The name that the file needs to be a patch of this type."""
    stem, _, extension = name.rpartition(".")
    stem = stem.partition("+")[0].replace(".", "-")
    return f"{stem}{'' if type_ == 'strategic' else '+' + type_}.{extension}"


def problem_with(name: str, source: Source) -> Problem | None:
    """Why this file would not be applied as its author meant. READMEs and editors' leftovers have no problem."""
    match = _MEANT.fullmatch(name)
    if not match:
        if re.fullmatch(_NAME, name) and name.partition("+")[0] in _STARTS:
            return _misnamed(source, "it has no extension", f"{name}.yaml")
        return None
    stem, plus, written_type = match[1].partition("+")
    type_ = next(iter(difflib.get_close_matches(re.split(r"\W", written_type.lower())[0], TYPES, n=1)), None)
    if meant := meaning(name):
        if type_ in (None, meant[1]) or meant[0] in WHOLE_PODS:
            return None
        cause = f"a dot before +{type_} hides the type, so this is applied as a strategic patch"
        fix = f"rename it to {with_type(name, type_ or '')}"
        return Problem(code="PatchFileName", cause=cause, fix=fix, source=source, warning=True)
    needed = _with_target_first(stem)
    if needed is None:
        fix = f"if it is a patch, start its name with one of {', '.join(TARGETS)}; if a whole pod, with {ANY_NODE}"
        cause = "this file is skipped: its name starts with no patch target"
        return Problem(code="PatchFileSkipped", cause=cause, fix=fix, source=source, warning=True)
    if not name.startswith(_STARTS):
        reason = "its name must start with the target, in lower case"
    elif name.endswith((".yaml", ".json")):
        reason = "the type after + must be strategic, merge or json"
    else:
        reason = "its name must end in .yaml or .json"
    if plus:
        needed = f"{needed.replace('.', '-')}+{type_ or 'strategic'}"
    return _misnamed(source, reason, f"{needed}.{'json' if match[2].lower() == 'json' else 'yaml'}")


def _misnamed(source: Source, reason: str, needed: str) -> Problem:
    cause = f"this patch would not be applied: {reason}"
    return Problem(code="PatchFileName", cause=cause, fix=f"rename it to {needed}", source=source)


def _with_target_first(stem: str) -> str | None:
    if stem.startswith(_STARTS):
        return stem
    for target, spelling in _SPELLINGS.items():
        if match := re.search(spelling, stem, re.IGNORECASE):
            parts = (target, stem[: match.start()], stem[match.end() :])
            return "-".join(filter(None, (part.strip("-_. ") for part in parts)))
    return next(iter(difflib.get_close_matches(stem.lower(), TARGETS, n=1, cutoff=0.75)), None)
