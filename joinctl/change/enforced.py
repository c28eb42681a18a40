"""What a control plane enforces, in a form in which two that enforce the same are equal."""

import hmac
import re
from collections.abc import Collection
from pathlib import Path

from joinctl.config.control_plane import API_SERVER
from joinctl.engine.wants import Json, Reader, parsed
from joinctl.manifests import named
from joinctl.manifests.program import Program

A_FILE = "a file"  # Where it lies is the node's own affair. Its content is compared by `digests`.

# The API server's flags that may differ: a machine's addresses and key pairs, its logs, its capacity and its patience.
_PER_NODE = re.compile(
    r"(peer-)?advertise-.*|bind-address|secure-port|external-hostname|cert-dir|etcd-(?!prefix).*|.*-socket-path"
    r"|tls-(cert-file|private-key-file|sni-cert-key)|(kubelet|proxy)-client-.*|kubelet-preferred-address-types"
    r"|v|vmodule|log(ging)?-.*|tracing-.*|.*metric.*|(contention-)?profiling|audit-log-max.*|audit-\w+-batch-.*"
    r"|max-.*|http2-.*|goaway-chance|.*watch-cache.*|.*-workers|shutdown-.*|.*-timeout|livez-.*|permit-.*-sharing"
)
# The few of the controller manager's and the scheduler's that say what happens, and not just how fast.
_OF_OTHERS = re.compile(r"feature-gates|controllers|use-service-account-credentials|cluster-signing-duration")
# Each use of these adds to a list whose order says nothing. Of any other flag, the last use counts.
_SETS = re.compile(
    r"feature-gates|controllers|runtime-config|(en|dis)able-admission-plugins|api-audiences|service-account-issuer"
    r"|requestheader-allowed-names|oidc-(required-claim|signing-algs)|tls-cipher-suites"
)


def flags(component: str, pod: Json) -> dict[str, str]:
    """Each flag that has to be the same on all control planes, with its value."""
    program, found = Program.of(component, pod), {}
    paths = {flag.name for flag, _ in program.paths()}
    for name in (flag.name for flag in program.flags if _counts(component, flag.name)):
        if name in paths or name == "audit-log-path":
            found[name] = A_FILE
        elif _SETS.fullmatch(name):
            found[name] = ",".join(sorted({*program.items(name)}))
        elif name == "authorization-mode":
            found[name] = ",".join(program.items(name))
        else:
            found[name] = program.value(name) or "true"
    return found


def names_read_file(flag: str, value: str) -> bool:
    return value == A_FILE and flag != "audit-log-path"


def digests(pod: Json, read: Reader, key: bytes, edited: Collection[Path]) -> dict[str, str]:
    """For each of those flags of the API server, one of the files that it leads to; or nothing if one is `edited`.

    Many may read a Node. With a `key` that only control planes have, none of them can test a guess of a token file.
    """
    program, found = Program.of(API_SERVER, pod), {}
    for flag in (flag for flag, value in flags(API_SERVER, pod).items() if names_read_file(flag, value)):
        # One flag at a time, since a file that two of them name is listed only once.
        command = [API_SERVER, *(each.word for each in program.flags if each.name == flag)]
        alone = pod["spec"] | {"containers": [program.container | {"command": command, "args": []}]}
        paths = named.files_of(API_SERVER, {"spec": alone}, read)
        contents = [None if path in edited else read(path) for path in paths]
        if "config" in flag:  # A webhook's key pair is the node's own.
            contents = [each for each in contents if not (each and each.lstrip().startswith(b"-----BEGIN"))]
        is_known = contents and None not in contents
        found[flag] = digest(key, repr(sorted(map(_meaning, filter(None, contents))))) if is_known else ""
    return found


def digest(key: bytes, text: str) -> str:
    return hmac.new(key, text.encode(), "sha256").hexdigest()[:16]


def _counts(component: str, flag: str) -> bool:
    return bool(flag and not _PER_NODE.fullmatch(flag) if component == API_SERVER else _OF_OTHERS.fullmatch(flag))


def _meaning(content: bytes) -> str:
    """Without a YAML file's comments and layout, and a kubeconfig's own credentials."""
    value = parsed(content)
    if not isinstance(value, dict):
        return repr(content.strip())
    return repr(_sorted({key: item for key, item in value.items() if key != "users" or "clusters" not in value}))


def _sorted(value: object) -> object:
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value, key=str)}
    return [*map(_sorted, value)] if isinstance(value, list) else value
