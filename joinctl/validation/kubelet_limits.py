"""The settings with which a kubelet exits at start. A rule that depends on a release or a feature gate is left out."""

import re
from collections.abc import Iterator
from dataclasses import replace

from joinctl.documents.durations import parse_duration
from joinctl.errors import Problem
from joinctl.kubelet.settings import Settings
from joinctl.schema import syntax
from joinctl.schema.quantities import amount

_COUNTS = "eventBurst eventRecordQPS kubeAPIBurst kubeAPIQPS maxOpenFiles maxPods podsPerCore registryBurst"
_RANGES: dict[str, tuple[int, int | None]] = {
    **dict.fromkeys((*_COUNTS.split(), "registryPullQPS", "nodeLeaseDurationSeconds"), (0, None)),
    **dict.fromkeys(("port", "healthzPort", "readOnlyPort"), (0, 65535)),
    **dict.fromkeys(("imageGCHighThresholdPercent", "imageGCLowThresholdPercent"), (0, 100)),
    **dict.fromkeys(("maxParallelImagePulls", "containerLogMaxWorkers"), (1, None)),
    "containerLogMaxFiles": (2, None),
    "nodeStatusMaxImages": (-1, None),
    "oomScoreAdj": (-1000, 1000),
}
_CHOICES = {
    "cpuManagerPolicy": ("none", "static"),
    "hairpinMode": ("promiscuous-bridge", "hairpin-veth", "none"),
    "memoryManagerPolicy": ("None", "Static"),
    "topologyManagerPolicy": ("none", "best-effort", "restricted", "single-numa-node"),
    "topologyManagerScope": ("container", "pod"),
}
_RESERVABLE = ("cpu", "memory", "ephemeral-storage", "pid")
_SIGNALS = (
    *(f"{resource}.available" for resource in ("memory", "allocatableMemory", "pid")),
    *(f"{disk}.{measure}" for disk in ("nodefs", "imagefs", "containerfs") for measure in ("available", "inodesFree")),
)
_QUANTITY = "write a quantity such as 500m, 100Mi or 1Gi; the units have no B"


def check(settings: Settings) -> Iterator[Problem]:
    for rule in (_single_values, _pairs, _reserved, _enforced, _evictions):
        yield from rule(settings)


def _refused(settings: Settings, field: str, complaint: str, fix: str, key: str = "") -> Problem:
    name = settings.name(field) + (f"[{key}]" if key else "")
    cause = f"the kubelet would not start: {name} {complaint}"
    return Problem(code="KubeletSetting", cause=cause, fix=fix, source=settings.source(field, *filter(None, [key])))


def _conflict(settings: Settings, field: str, complaint: str, fix: str, key: str = "") -> Problem:
    """For a value that is wrong only beside another."""
    return replace(_refused(settings, field, complaint, fix, key), code="KubeletConflict")


def _single_values(settings: Settings) -> Iterator[Problem]:
    for field, (least, most) in _RANGES.items():
        number = settings.get(field, least)
        if number < least or (most is not None and number > most):
            fix = f"write {least} or more" if most is None else f"write a number from {least} to {most}"
            yield _refused(settings, field, f"is {number}", fix)
    for field, choices in _CHOICES.items():
        if (text := settings.get(field, choices[0])) not in choices:
            yield _refused(settings, field, f"is {syntax.quoted(text)}", f"write one of {', '.join(choices)}")
    if _amount(size := settings.get("containerLogMaxSize", "10Mi")) is None:
        yield _refused(settings, "containerLogMaxSize", f"is {syntax.quoted(size)}", _QUANTITY)
    addresses = [address for part in settings.get("nodeIP", "").split(",") if (address := syntax.address(part.strip()))]
    if len({address.version for address in addresses}) < len(addresses):
        yield _refused(settings, "nodeIP", "has two addresses of one family", "give one, or one IPv4 and one IPv6")


def _pairs(settings: Settings) -> Iterator[Problem]:
    whole, critical = settings.seconds("shutdownGracePeriod"), settings.seconds("shutdownGracePeriodCriticalPods")
    if critical > whole:
        fix = "raise shutdownGracePeriod: it is the whole time, of which the critical pods get the last part"
        yield _conflict(settings, "shutdownGracePeriodCriticalPods", "is longer than shutdownGracePeriod", fix)
    if whole and settings.config.get("shutdownGracePeriodByPodPriority"):
        yield _conflict(settings, "shutdownGracePeriodByPodPriority", "is set with shutdownGracePeriod", "keep one")
    low, high = settings.get("imageGCLowThresholdPercent", 80), settings.get("imageGCHighThresholdPercent", 85)
    if low >= high:
        field = "imageGCLowThresholdPercent" if high == 85 else "imageGCHighThresholdPercent"
        fix = "set imageGCLowThresholdPercent (by default 80) below imageGCHighThresholdPercent (by default 85)"
        yield _conflict(settings, field, f"leaves the low threshold, {low}, not below the high one, {high}", fix)
    if 0 < settings.seconds("imageMaximumGCAge") <= settings.seconds("imageMinimumGCAge", 120):
        yield _conflict(settings, "imageMaximumGCAge", "is not above imageMinimumGCAge, by default 2m", "raise it")
    if settings.get("maxParallelImagePulls", 1) > 1 and settings.get("serializeImagePulls", False):
        yield _conflict(settings, "maxParallelImagePulls", "is above 1", "set serializeImagePulls: false")
    if settings.get("systemCgroups", "") and not settings.get("cgroupRoot", ""):
        yield _conflict(settings, "systemCgroups", "is set without cgroupRoot", "add cgroupRoot: /")


def _reserved(settings: Settings) -> Iterator[Problem]:
    cpus = settings.get("reservedSystemCPUs", "")
    reserves_cpu = bool(cpus)
    for field in ("systemReserved", "kubeReserved"):
        for resource, text in settings.get(field, dict[str, str]()).items():
            if resource == "cpu" and cpus:  # The kubelet puts the number of those CPUs in its place.
                continue
            reserves_cpu |= resource == "cpu" and _amount(text) != 0
            if resource not in _RESERVABLE:
                yield _refused(settings, field, "cannot be reserved", f"use {', '.join(_RESERVABLE)}", resource)
            elif _amount(text) is None:
                yield _refused(settings, field, f"is {syntax.quoted(text)}", _QUANTITY, resource)
        if cpus and settings.get(f"{field}Cgroup", ""):
            yield _conflict(settings, "reservedSystemCPUs", f"is set with {field}Cgroup", "keep one")
    if settings.get("cpuManagerPolicy", "") == "static" and not reserves_cpu:
        fix = "set reservedSystemCPUs, or cpu in kubeReserved or systemReserved"
        yield _conflict(settings, "cpuManagerPolicy", "is static, and no CPU is reserved", fix)


def _enforced(settings: Settings) -> Iterator[Problem]:
    enforced = settings.get("enforceNodeAllocatable", ["pods"])
    for owner in ("system", "kube"):
        field = f"{owner}ReservedCgroup"
        if any(entry.startswith(f"{owner}-reserved") for entry in enforced) and not settings.get(field, ""):
            yield _conflict(settings, "enforceNodeAllocatable", f"has {owner}-reserved", f"set {field} too")
    if set(enforced) - {"none"} and not settings.get("cgroupsPerQOS", True):
        yield _conflict(settings, "cgroupsPerQOS", "is false", "set enforceNodeAllocatable: [none] too")


def _evictions(settings: Settings) -> Iterator[Problem]:
    periods = settings.get("evictionSoftGracePeriod", dict[str, str]())
    for field in ("evictionHard", "evictionSoft", "evictionSoftGracePeriod"):
        for signal, text in settings.get(field, dict[str, str]()).items():
            if signal not in _SIGNALS:
                yield _refused(settings, field, "is no signal", f"use {', '.join(_SIGNALS)}", signal)
            elif field == "evictionSoftGracePeriod":
                if not _is_period(text):
                    yield _refused(settings, field, f"is {syntax.quoted(text)}", "write a duration such as 90s", signal)
            elif not _is_threshold(text):
                fix = "write a share such as 10%, or a quantity above zero such as 500Mi; 0% switches it off"
                yield _refused(settings, field, f"is {syntax.quoted(text)}", fix, signal)
            elif field == "evictionSoft" and signal not in periods and text not in ("0%", "100%"):
                yield _conflict(settings, field, "has no grace period", "add it to evictionSoftGracePeriod", signal)


def _amount(text: str) -> float | None:
    """None for what is no quantity, or is below zero."""
    try:
        return float(amount(text)) if amount(text) >= 0 else None
    except (ValueError, OverflowError):
        return None


def _is_threshold(text: str) -> bool:
    share = re.fullmatch(r"\+?([0-9]+\.?[0-9]*|\.[0-9]+)%+", text)
    return float(share[1]) <= 100 if share else bool(_amount(text))


def _is_period(text: str) -> bool:
    try:
        return parse_duration(text) >= 0
    except ValueError:
        return False
