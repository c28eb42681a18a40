"""Adopted edits as patch files that last: they count no list's entries, and kubeadm takes them too.

A flag is appended to the command, and all else is merged by name. What cannot be said that way is named.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from joinctl import documents
from joinctl.engine.wants import Json
from joinctl.errors import Problem
from joinctl.kubelet import flags
from joinctl.manifests import reading
from joinctl.node import merging
from joinctl.node.adopted import KUBELET_FLAGS
from joinctl.node.plan import NodePlan
from joinctl.schema.types import Structs, element, structs

# Given twice, these add to their first value. Of any other flag the last counts, as of all etcd's but its gates.
_SETS = ("enable-admission-plugins", "disable-admission-plugins", "controllers", "feature-gates")
ACCUMULATING = (
    *_SETS,
    *("admission-control", "allow-metric-labels", "api-audiences", "authorization-always-allow-paths"),
    *("authorization-mode", "cors-allowed-origins", "disabled-metrics", "emulated-version", "etcd-servers"),
    *("etcd-servers-overrides", "kubelet-preferred-address-types", "oidc-required-claim", "oidc-signing-algs"),
    *("requestheader-allowed-names", "requestheader-extra-headers-prefix", "requestheader-group-headers"),
    *("requestheader-uid-headers", "requestheader-username-headers", "runtime-config", "service-account-issuer"),
    *("service-account-key-file", "strict-transport-security-directives", "tls-cipher-suites", "tls-sni-cert-key"),
    *("vmodule", "watch-cache-sizes"),
)
_SUFFIXES = ("+json.yaml", "+strategic.yaml", "+merge.yaml")


@dataclass
class Patches:
    files: dict[str, str | None] = field(default_factory=dict)  # By name. None is for one that has to go.
    left_out: list[Problem] = field(default_factory=list)

    def leave_out(self, what: str, fix: str) -> None:
        cause = f"the patches lack {what}; `apply --drop-adopted` would undo that"
        self.left_out.append(Problem(code="NoPatch", cause=cause, fix=fix, warning=True))


def of(plan: NodePlan, targets: Iterable[str]) -> Patches:
    """A file that has become one of the node's own patches is not replaced: the new one gets a number."""
    found, taken = Patches(), {file.path.partition("+")[0] for file in plan.spec.patches.files}
    for target in sorted(plan.patched.keys() & targets):
        stem = next(each for n in count(1) if (each := f"{target}_adopted{n if n > 1 else ''}") not in taken)
        found.files |= dict.fromkeys(stem + suffix for suffix in _SUFFIXES)
        old, new = plan.spec.adopted.get(target, ({}, {}))
        if old and target in plan.pods:
            contents = _of_pod(target, old, new, structs(plan.cp.cluster.version), found)
        else:
            contents = {"+merge.yaml": _merge_patch(old, new, {}, "")}
        found.files |= {stem + suffix: documents.dump(value) for suffix, value in contents.items() if value}
    if KUBELET_FLAGS in plan.spec.adopted:
        edited = ", ".join(each.field for each in merging.differences(*plan.spec.adopted[KUBELET_FLAGS]))
        found.leave_out(f"the kubelet's {edited}, as no patch reaches its flags", "put them in kubeletExtraArgs")
    return found


def _of_pod(name: str, old: Json, new: Json, table: Structs, found: Patches) -> dict[str, Any]:
    had, has = reading.container(old, name), reading.container(new, name)
    if had["image"] != has.get("image"):
        what = f"the image of {name}, which would then stay the same through every upgrade"
        found.leave_out(what, "set imageRepository, or write that patch yourself")
    own = has | {"command": had["command"], "image": had["image"]}
    containers = [own if each is has else each for each in new["spec"]["containers"]]
    merge = _merge_patch(old, new | {"spec": new["spec"] | {"containers": containers}}, table, "Pod")
    if listed := merge.get("spec", {}).get("containers"):  # Those that a patch names go first, and flags count on that.
        named = {each["name"]: each for each in listed}
        merge["spec"]["containers"] = [
            *(named.pop(each["name"], {"name": each["name"]}) for each in old["spec"]["containers"]),
            *named.values(),
        ]
    container = f"/spec/containers/{old['spec']['containers'].index(had)}"
    words = _appended(name, had["command"], has.get("command") or [""], found)
    added = [{"op": "add", "path": f"{container}/command/-", "value": word} for word in words]
    check = {"op": "test", "path": f"{container}/name", "value": name}
    return {"+json.yaml": added and [check, *added], "+strategic.yaml": merge}


def _appended(name: str, old: list[str], new: list[str], found: Patches) -> Iterator[str]:
    """The words after which the old command means what the new one does."""
    had, has = _values(old), _values(new)
    if old[0] != new[0] or "" in has:
        found.leave_out(f"the command of {name}, which is more than its program and flags", "leave it adopted")
        return
    for flag in {**had, **has}:
        before, after = had.get(flag, []), has.get(flag, [])
        if not after:
            what = f"the removal of --{flag} from {name}, as a patch can remove a flag only by its place"
            found.leave_out(what, "give it the program's default in extraArgs, or leave it adopted")
        elif (more := _additions(flag, before, after)) is None:
            what = f"the new --{flag} of {name}, as a second --{flag} could only add to the first"
            found.leave_out(what, "put it in extraArgs, where it replaces the built-in value")
        else:
            yield from (f"--{flag}={value}" for value in more)


def _additions(flag: str, before: list[str], after: list[str]) -> list[str] | None:
    """None if the flag accumulates, and has lost an item or the order that counts."""
    if after[: len(before)] == before:
        return after[len(before) :]
    if flag not in ACCUMULATING:
        return after[-1:]
    had, has = (",".join(values).split(",") for values in (before, after))
    if has[: len(had)] == had or (flag in _SETS and {*had} <= {*has}):
        return [",".join(more)] if (more := [item for item in has if item not in had]) else []
    return None


def _values(command: list[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for flag in flags.parse([(word, None) for word in command[1:]]):
        found.setdefault(flag.name, []).append(flag.value)
    return found


def _merge_patch(old: Json, new: Json, table: Structs, type_: str) -> Json:
    """A strategic one, as far as `table` gives keys for the lists. Any other list is replaced whole."""
    patch: Json = {key: None for key in old if new.get(key) is None and old[key] is not None}
    for key, value in new.items():
        was, known = old.get(key), table.get(type_, {}).get(key)
        if merging.meaning(was, key) == merging.meaning(value, key):
            continue
        if isinstance(was, dict) and isinstance(value, dict):
            patch[key] = _merge_patch(was, value, table, known.type.lstrip("*") if known else "")
        elif was and value and known and known.merge_key:
            patch[key] = list(_entries(was, value, table, element(known.type), known.merge_key))
        else:
            patch[key] = value
    return patch


def _entries(old: list[Json], new: list[Json], table: Structs, type_: str, key: str) -> Iterator[Json]:
    before, after = ({each.get(key): each for each in entries} for entries in (old, new))
    yield from ({key: name, "$patch": "delete"} for name in before if name not in after)
    for name, entry in after.items():
        if patch := _merge_patch(before.get(name, {}), entry, table, type_):
            yield {key: name} | patch
