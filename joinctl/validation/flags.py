"""Finds the flags and feature gates that would stop a component at start. Flags' values are never quoted."""

import re
from collections.abc import Callable, Collection, Iterable

from joinctl.errors import Problem, Source
from joinctl.kubelet.flags import BOOLEANS, Word, parse
from joinctl.releases import etcd, release
from joinctl.releases.flags import COMPONENTS, Table, table
from joinctl.releases.successors import successor
from joinctl.releases.table import elsewhere, may_have
from joinctl.versions import Version


def check_arguments(component: str, arguments: Iterable[Word], version: Version) -> list[Problem]:
    """`arguments` are the words after the program's name, each with where the user wrote it."""
    known, words = table(component, version), list(arguments)
    problems: list[Problem] = []
    gates: list[Word] = []
    emulated = False
    for flag in parse(words, known.flags, known.switches):
        name, source = flag.name, flag.source
        if not name:
            cause = f"{component} is given a word that is neither a flag nor a flag's value"
            fix = "write each argument as --name=value, with two dashes; true and false need the = too"
            problems.append(Problem(code="InvalidArgument", cause=cause, fix=fix, source=source))
        elif name not in known.flags:
            problems.append(_unknown_flag(component, name, version, source))
        elif flag.bare and name not in known.switches:
            cause, fix = f"{component}'s --{name} has no value", f"write --{name}=VALUE"
            problems.append(Problem(code="InvalidArgument", cause=cause, fix=fix, source=source))
        elif name == "feature-gates":
            settings, wrong = _gate_settings(component, flag.value, source)
            gates, problems = gates + settings, problems + wrong
        emulated |= name == "emulated-version"
    if emulated:  # An older release's behaviour unlocks gates.
        gates = [(gate.partition("=")[0], source) for gate, source in gates]
    return problems + check_gates(component, gates, version)


def check_etcd_arguments(arguments: Iterable[Word], version: Version) -> list[Problem]:
    """There is no full table of etcd's flags, so this finds only those that belong to another version."""
    problems = []
    for word, source in arguments:
        name = word.lstrip("-").partition("=")[0]
        if word.startswith("-") and (fix := etcd.refusal(version, name)):
            cause = f"etcd {version.series_name} has no flag --{name}"
            problems.append(Problem(code="UnknownFlag", cause=cause, fix=fix, source=source))
    return problems


def check_gates(component: str, names: Iterable[Word], version: Version) -> list[Problem]:
    """Each is a gate's name, or `Name=true`, which also finds a gate that is locked to the other value."""
    known, problems = table(component, version), []
    for setting, source in names:
        name, _, value = setting.partition("=")
        if name not in known.gates:
            warning = _in_doubt(component, name, version, lambda table: table.gates)
            problems.append(
                Problem(
                    code="UnknownFeatureGate",
                    cause=_lacks(component, version, f"feature gate {name}", warning),
                    fix=_advice(component, name, version, lambda table: table.gates, ""),
                    source=source,
                    warning=warning,
                )
            )
        elif name in known.locked and BOOLEANS.get(value, known.locked[name]) != known.locked[name]:
            problems.append(
                Problem(
                    code="LockedFeatureGate",
                    cause=f"feature gate {name} is always {'on' if known.locked[name] else 'off'} in "
                    f"{component} v{release(version).basis.series_name}",
                    fix="remove it",
                    source=source,
                    warning=not release(version).in_table,
                )
            )
    return problems


def _gate_settings(component: str, text: str, source: Source | None) -> tuple[list[Word], list[Problem]]:
    settings, problems = [], []
    for entry in filter(None, text.split(",")):
        name, _, value = (part.strip() for part in entry.partition("="))
        name = name if component == "kubelet" else name.removeprefix("kube:").removeprefix(":")
        if "$(" in entry:
            continue
        settings.append((f"{name}={value}", source))
        if value not in BOOLEANS:
            cause = f"{component}'s feature gate {name} is set to neither true nor false"
            fix = "write --feature-gates=One=true,Another=false"
            problems.append(Problem(code="InvalidArgument", cause=cause, fix=fix, source=source))
    return settings, problems


def _unknown_flag(component: str, name: str, version: Version, source: Source | None) -> Problem:
    first, *value = re.split(r"[\s:]", name, maxsplit=1)  # What follows a space is a value, perhaps a secret one.
    if value:
        fix = f"put = between the flag and its value: --{first}=VALUE"
    elif name.startswith("-"):
        fix = f"write {name.lstrip('-')}: a name in extraArgs has no dashes before it"
    elif name in ("address", "port") and component != "kubelet":
        fix = "use --bind-address and --secure-port; there is no insecure port any more"
    else:
        fix = _advice(component, name, version, lambda table: table.flags, "--")
    warning = _in_doubt(component, name, version, lambda table: table.flags)
    cause = _lacks(component, version, f"flag --{first}{' ...' * len(value)}", warning)
    return Problem(code="UnknownFlag", cause=cause, fix=fix, source=source, warning=warning)


def _advice(component: str, name: str, version: Version, part: Callable[[Table], Collection[str]], dashes: str) -> str:
    import difflib

    if advice := elsewhere(version, lambda other: name in part(table(component, other.basis))):
        return f"{advice}; {successor(name)}" if successor(name) and advice.startswith("remove") else advice
    if successor(name) and dashes:
        return f"remove it; {successor(name)}"
    known = {known.lower(): known for known in part(table(component, version))}
    owners = [other for other in (*COMPONENTS, "kubeadm") if name in part(table(other, version))]
    close = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.9 if owners else 0.75)
    if close:
        return f"did you mean {dashes}{known[close[0]]}?"
    return f"it belongs to {', '.join(owners)}" if owners else "check its spelling, or remove it"


def _in_doubt(component: str, name: str, version: Version, part: Callable[[Table], Collection[str]]) -> bool:
    return may_have(version, lambda other: name in part(table(component, other.basis)))


def _lacks(component: str, version: Version, what: str, in_doubt: bool) -> str:
    entry = release(version)
    if in_doubt and not entry.in_table:
        doubt = f"and joinctl has no table for v{version.series_name}"
        return f"{component} v{entry.basis.series_name} has no {what}, {doubt}"
    return f"{component} v{version.series_name} has no {what}{' that joinctl knows of' * in_doubt}"
