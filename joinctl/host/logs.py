"""Finding, in a component's log, the few lines that say why it stopped."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import datetime

from joinctl.config.control_plane import PODS
from joinctl.errors import Problem

NO_SPACE = "no space left on device"
FREE_SPACE = "free some space, then run again"
NEEDS_CREDENTIALS = (
    "give the container runtime valid credentials for that registry or its mirror, and restart it: "
    "registry.configs.\"HOST\".auth among containerd's CRI settings, or CRI-O's global_auth_file"
)

_FATAL = re.compile(
    r'^(F\d{4} |[Ee]rror: |panic: |fatal error: |exec )|"level":"(fatal|panic)"|"command failed"|Failed to start '
    r"|flag provided but not defined|^invalid (boolean )?value |Failed (at step|to load environment|to locate)"
)
_ERROR = re.compile(r'^E\d{4} |"level":"error"|"err":')
_WARNING = re.compile(r'^W\d{4} |"level":"warn"')
_NOISE = re.compile(r"^Flag --\S+ has been deprecated|^\s*$")
_STAMP = re.compile(r'^[IWEF]\d{4} [\d:.]+ +\d+ |"ts":"[^"]*",|,"stacktrace":".*"')
_MOMENT = re.compile(r"^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.\d+)?(Z|[+-]\d\d:\d\d)(?: std(?:out|err) [FP])? ?")
_LAST_SECONDS = 120  # Longer than a liveness probe takes to give up.
_UNIT_START = re.compile(r"^(Started|Stopped|Failed to start) \S+\.service|^\S+\.service: Scheduled restart job")
_LONGEST = 700
_LOST_LEASE = re.compile(r"leader ?election lost", re.IGNORECASE)
_NO_ETCD = "error creating storage factory: context deadline exceeded"
# The kubelet's reasons for a container whose image it has failed to get. CRI-O causes the last three.
PULL_FAILURES = (
    *("ErrImagePull", "ErrImageNeverPull", "InvalidImageName"),
    *("RegistryUnavailable", "SignatureValidationFailed", "ImageInspectError"),
)
_PULL_FIXES = {
    "SignatureValidationFailed|image rejected": "use an image that the runtime's policy.json accepts, or change that",
    "short[ -]name": "put the registry in the image's name, as in docker.io/library/busybox",
    "not found|manifest unknown|invalid reference|InvalidImageName": (
        "check the image's name and tag: imageRepository, imageTag, kubernetesVersion and any patch"
    ),
    "unauthorized|forbidden|denied|authorization failed": NEEDS_CREDENTIALS,
    "x509: certificate has expired or is not yet valid": "check the clock, or renew the registry's certificate",
    "x509: (certificate is (not )?valid for|cannot validate certificate for|certificate relies on)": (
        "call the registry by a name that its certificate has, or give it a certificate for this one"
    ),
    "x509": (
        "add the CA of that registry or its mirror to the system's (update-ca-certificates, or update-ca-trust) and "
        "restart the container runtime; or name it as `ca` in containerd's hosts.toml"
    ),
    "HTTP response to HTTPS": (
        "give the registry TLS; or allow plain HTTP, in containerd's hosts.toml or with `insecure` in CRI-O's "
        "registries.conf"
    ),
    "ErrImageNeverPull": "load the image into the container runtime, or change its imagePullPolicy",
}


def moment(text: str) -> float:
    """The RFC 3339 time that `text` starts with, to the second, or 0."""
    found = _MOMENT.match(text)
    return datetime.fromisoformat(found[1] + found[2].replace("Z", "+00:00")).timestamp() if found else 0


def from_container(data: bytes, ended: float = 0) -> list[str]:
    """A container's log, without the runtime's prefix. What it logged long before it `ended` is no cause of that."""
    lines = map(_unwrapped, data.decode(errors="replace").splitlines())
    return [_MOMENT.sub("", line) for line in lines if (moment(line) or ended) >= ended - _LAST_SECONDS]


def _unwrapped(line: str) -> str:
    """Under cri-dockerd the file is Docker's own, with a JSON object for each line."""
    try:
        entry = json.loads(line)
        return f"{entry['time']} {entry['stream']} F {entry['log']}".rstrip("\n")
    except (ValueError, LookupError, TypeError):
        return line


def last_failure(journal: Sequence[str]) -> Sequence[str]:
    """Of a unit's journal, the last run that failed. An earlier one may have failed for a reason that is now gone."""
    ends = [index for index, line in enumerate(journal) if "Failed with result" in line]
    runs = [journal[start + 1 : end] for start, end in zip([-1, *ends], ends, strict=False)]
    tried = [run for run in runs if run and "Start request repeated too quickly" not in run[-1]]
    run = tried[-1] if tried else journal
    starts = [index for index, line in enumerate(run) if _UNIT_START.search(line)]
    return run[starts[-1] + 1 :] if starts else run


def telling(lines: Iterable[str], limit: int = 5) -> tuple[str, ...]:
    """The last lines of the gravest kind that there is, each once."""
    lines = [line for line in lines if not _NOISE.match(line)]
    for kind in (_FATAL, _ERROR, _WARNING):
        if grave := [line for line in lines if kind.search(line)]:
            lines = grave
            break
    latest = dict.fromkeys(_STAMP.sub("", line).strip() for line in reversed(lines))
    return tuple(_shortened(line) for line in reversed(list(latest)[:limit]))


def _shortened(line: str) -> str:
    """Go wraps errors from the outside in, so the end of a long line matters as much as its start."""
    return line if len(line) <= _LONGEST else f"{line[: _LONGEST // 2]} ... {line[-_LONGEST // 2 :]}"


def crash(component: str, cause: str, detail: tuple[str, ...]) -> Problem:
    """A crash as a problem. A full disk is named as such, whichever component it stopped."""
    if any(NO_SPACE in line.lower() for line in detail):
        return Problem(code="DiskFull", cause=f"the disk is full: {cause}", fix=FREE_SPACE, detail=detail)
    if component == "kubelet":
        fix = "correct its flags or its configuration; `journalctl -u kubelet` has the whole log"
        return Problem(code="KubeletCrashing", cause=cause, fix=fix, detail=detail)
    if has_lost_lease(detail):
        cause = f"{component} has ended, since no API server answered in time for it to renew its Lease"
        fix = (
            "the kubelet starts it again, as after each restart of the API server; if that keeps happening, "
            "`joinctl doctor` shows whether the API server and etcd are well"
        )
        return Problem(code="ComponentCrashing", cause=cause, fix=fix, detail=detail[-2:])
    place = f"extraArgs or a patch for {component}" if component in PODS else f"the manifest of {component}"
    fix = f"correct what the log names, usually in {place}; its log is in /var/log/pods"
    if any(_NO_ETCD in line for line in detail):
        fix = "it has found no etcd: mend that first, or else correct the API server's flags --etcd-*"
    return Problem(code="ComponentCrashing", cause=cause, fix=fix, detail=detail)


def has_lost_lease(detail: Sequence[str]) -> bool:
    """Whether these last words are those of a leader that steps down, which is no fault of its own."""
    return any(_LOST_LEASE.search(line) for line in detail[-1:])


def pull_fix(reason: str) -> str:
    return next(
        (fix for signs, fix in _PULL_FIXES.items() if re.search(signs, reason, re.IGNORECASE)),
        "check that the container runtime reaches the registry (it has proxy settings of its own), "
        "set imageRepository to a mirror, or load the image beforehand",
    )
