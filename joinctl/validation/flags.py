"""Finds the flags and feature gates that would stop a component at start. Flags' values are never quoted."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator

from joinctl.errors import Problem, Source
from joinctl.validation.tables import COMPONENTS, Table, table
from joinctl.versions import TESTED, Version, nearest_tested

Word = tuple[str, Source | None]

_BOOLEANS = dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True)
_BOOLEANS |= dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False)
# Flags that went before the oldest table, but live on in old guides.
_LONG_GONE = {
    "policy-configmap policy-configmap-namespace policy-config-file use-legacy-policy-config algorithm-provider": (
        "scheduling policy now goes in a KubeSchedulerConfiguration (--config)"
    ),
    "insecure-port insecure-bind-address": "there is no insecure port any more",
    "network-plugin cni-bin-dir cni-conf-dir container-runtime": "the container runtime's own configuration decides",
    "logtostderr alsologtostderr log-dir log-file log-file-max-size": "components now always log to standard error",
    "pod-eviction-timeout": "set the API server's --default-not-ready-toleration-seconds instead",
    "experimental-cluster-signing-duration": "it is now --cluster-signing-duration",
}


def check_arguments(component: str, arguments: Iterable[Word], version: Version) -> list[Problem]:
    """`arguments` are the words after the program's name, each with where the user wrote it."""
    known, words = table(component, version), list(arguments)
    problems: list[Problem] = []
    gates: list[Word] = []
    emulated = False
    for name, value, source in _flags(words, known):
        if name is None:
            cause = f"{component} is given a word that is neither a flag nor a flag's value"
            fix = "write each argument as --name=value, with two dashes; true and false need the = too"
            problems.append(Problem(code="InvalidArgument", cause=cause, fix=fix, source=source))
        elif name not in known.flags:
            problems.append(_unknown_flag(component, name, version, source))
        elif value is None and name not in known.switches:
            cause, fix = f"{component}'s --{name} has no value", f"write --{name}=VALUE"
            problems.append(Problem(code="InvalidArgument", cause=cause, fix=fix, source=source))
        elif name == "feature-gates":
            settings, wrong = _gate_settings(component, value or "", source)
            gates, problems = gates + settings, problems + wrong
        emulated |= name == "emulated-version"
    if emulated:  # An older release's behaviour unlocks gates.
        gates = [(gate.partition("=")[0], source) for gate, source in gates]
    return problems + check_gates(component, gates, version)


def check_gates(component: str, names: Iterable[Word], version: Version) -> list[Problem]:
    """Each is a gate's name, or `Name=true`, which also finds a gate that is locked to the other value."""
    known, problems = table(component, version), []
    for setting, source in names:
        name, _, value = setting.partition("=")
        if name not in known.gates:
            problems.append(
                Problem(
                    code="UnknownFeatureGate",
                    cause=_lacks(component, version, f"feature gate {name}"),
                    fix=_advice(component, name, version, lambda table: table.gates, ""),
                    source=source,
                    warning=_in_doubt(component, name, version, lambda table: table.gates),
                )
            )
        elif name in known.locked and _BOOLEANS.get(value, known.locked[name]) != known.locked[name]:
            problems.append(
                Problem(
                    code="LockedFeatureGate",
                    cause=f"feature gate {name} is always {'on' if known.locked[name] else 'off'} in "
                    f"{component} {_series(nearest_tested(version))}",
                    fix="remove it",
                    source=source,
                    warning=nearest_tested(version).series != version.series,
                )
            )
    return problems


def _flags(words: list[Word], known: Table) -> Iterator[tuple[str | None, str | None, Source | None]]:
    """Name, value and source, as Go's pflag would read them. A stray word has no name."""
    index = 0
    while index < len(words):
        word, source = words[index]
        index += 1
        if word in ("", "--") or word.startswith("$("):  # The kubelet fills in $(VARIABLE) as it starts a pod.
            continue
        word = re.sub(r"^-v(?:=?([0-9]+))?$", lambda match: f"--v={match[1]}" if match[1] else "--v", word)
        if not word.startswith("--"):
            yield None, None, source
            continue
        name, equals, value = word[2:].partition("=")
        name = name.replace("_", "-")
        following = words[index][0] if index < len(words) else None
        # An unknown flag is taken to own the next word, so that one mistake is one problem.
        owns_next = name not in known.switches if name in known.flags else not (following or "").startswith("-")
        if not equals and following is not None and owns_next:
            index += 1
            yield name, following, source
        else:
            yield name, value if equals else None, source


def _gate_settings(component: str, text: str, source: Source | None) -> tuple[list[Word], list[Problem]]:
    settings, problems = [], []
    for entry in filter(None, text.split(",")):
        name, _, value = (part.strip() for part in entry.partition("="))
        name = name if component == "kubelet" else name.removeprefix("kube:").removeprefix(":")
        if "$(" in entry:
            continue
        settings.append((f"{name}={value}", source))
        if value not in _BOOLEANS:
            cause = f"{component}'s feature gate {name} is set to neither true nor false"
            fix = "write --feature-gates=One=true,Another=false"
            problems.append(Problem(code="InvalidArgument", cause=cause, fix=fix, source=source))
    return settings, problems


def _unknown_flag(component: str, name: str, version: Version, source: Source | None) -> Problem:
    first, *value = re.split(r"[\s:]", name, maxsplit=1)  # What follows a space is a value, perhaps a secret one.
    gone = next((advice for names, advice in _LONG_GONE.items() if name in names.split()), None)
    if value:
        fix = f"put = between the flag and its value: --{first}=VALUE"
    elif name.startswith("-"):
        fix = f"write {name.lstrip('-')}: a name in extraArgs has no dashes before it"
    elif name in ("address", "port") and component != "kubelet":
        fix = "use --bind-address and --secure-port; there is no insecure port any more"
    else:
        fix = f"remove it; {gone}" if gone else _advice(component, name, version, lambda table: table.flags, "--")
    cause = _lacks(component, version, f"flag --{first}{' ...' * len(value)}")
    warning = _in_doubt(component, name, version, lambda table: table.flags)
    return Problem(code="UnknownFlag", cause=cause, fix=fix, source=source, warning=warning)


def _advice(component: str, name: str, version: Version, part: Callable[[Table], Collection[str]], dashes: str) -> str:
    import difflib

    if others := [other for other in TESTED if name in part(table(component, other))]:
        if others[0] > version:
            return f"it needs {_series(others[0])} or later"
        return f"remove it: {_series(others[-1])} was the last to have it"
    known = {known.lower(): known for known in part(table(component, version))}
    owners = [other for other in (*COMPONENTS, "kubeadm") if name in part(table(other, version))]
    close = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.9 if owners else 0.75)
    if close:
        return f"did you mean {dashes}{known[close[0]]}?"
    return f"it belongs to {', '.join(owners)}" if owners else "check its spelling, or remove it"


def _in_doubt(component: str, name: str, version: Version, part: Callable[[Table], Collection[str]]) -> bool:
    """Whether the release may have it after all: it has no table, or a later patch release took it from a newer one."""
    tested = nearest_tested(version)
    if tested.series != version.series:
        return True
    return version > tested and any(name in part(table(component, other)) for other in TESTED if other > version)


def _lacks(component: str, version: Version, what: str) -> str:
    tested = nearest_tested(version)
    doubt = "" if tested.series == version.series else f", and joinctl has no table for {_series(version)}"
    return f"{component} {_series(tested)} has no {what}{doubt}"


def _series(version: Version) -> str:
    return f"v{version.major}.{version.minor}"
