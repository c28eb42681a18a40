"""What differs between versions of etcd."""

from typing import NamedTuple

from joinctl.versions import Version

# The oldest etcd that any supported kubeadm accepts. Some patch releases ask for more, for the sake of their upgrades.
OLDEST_EXTERNAL = Version(3, 4, 13)

_LIVEZ, _3_6, _3_7 = Version(3, 5, 11), Version(3, 6), Version(3, 7)
_V2_PROXY = "proxy proxy-failure-wait proxy-refresh-interval proxy-dial-timeout proxy-read-timeout proxy-write-timeout"
_REMOVED = {
    **dict.fromkeys(("enable-v2", "experimental-enable-v2v3"), (_3_6, "the v2 API is gone")),
    **dict.fromkeys(_V2_PROXY.split(), (_3_6, "the v2 proxy is gone")),
    **dict.fromkeys(("discovery", "discovery-proxy"), (_3_7, "v2 discovery is gone")),
}
# 3.6 gave each `experimental-` flag a successor, and 3.7 takes only that. Most just lost the prefix.
_GATES = {
    "compact-hash-check-enabled": "CompactHashCheck",
    "enable-lease-checkpoint": "LeaseCheckpoint",
    "enable-lease-checkpoint-persist": "LeaseCheckpointPersist",
    "initial-corrupt-check": "InitialCorruptCheck",
    "stop-grpc-service-on-defrag": "StopGRPCServiceOnDefrag",
    "txn-mode-write-with-shared-buffer": "TxnModeWriteWithSharedBuffer",
}
_RENAMED = (
    *("bootstrap-defrag-threshold-megabytes", "compact-hash-check-time", "compaction-batch-limit"),
    *("compaction-sleep-interval", "corrupt-check-time", "downgrade-check-time", "enable-distributed-tracing"),
    *(f"distributed-tracing-{name}" for name in ("address", "instance-id", "sampling-rate", "service-name")),
    *("memory-mlock", "peer-skip-client-san-verification", "snapshot-catchup-entries", "warning-apply-duration"),
    "watch-progress-notify-interval",
)

# For each series, a tag of Kubernetes' own image that can restore a snapshot. 3.6.4-0 has no such program.
_RESTORING = {(3, 5): "3.5.21-0", (3, 6): "3.6.5-0"}


class Stop(NamedTuple):
    """Where etcd halts on its way to the next series."""

    least: Version  # What every member must run before any goes on, by etcd's own upgrade guides.
    tag: str  # Of the image that an upgrade gives a member which is older.


STOPS = (Stop(Version(3, 5, 26), "3.5.33-0"), Stop(Version(3, 6, 11), "3.6.14-0"))


def in_image(image: str) -> Version | None:
    """A vendor's tag may hold a number of its own, such as a date, which says nothing of etcd."""
    version = Version.of_image(image)
    return version if version and version.major == 3 else None


def restoring_image(image: str) -> str:
    """The image of the same repository and series that stands in if `image` cannot restore. Empty if none is known."""
    version, repository = in_image(image), image.partition("@")[0].rpartition(":")[0]
    return f"{repository}:{_RESTORING[version.series]}" if version and version.series in _RESTORING else ""


def too_old(version: Version) -> bool:
    return version < OLDEST_EXTERNAL


def stops(has: Version, target: Version) -> list[Stop]:
    """Those that a member has yet to make, in their order."""
    return [stop for stop in STOPS if has < stop.least and stop.least.series < target.series]


def has_feature_gates(version: Version) -> bool:
    return version >= _3_6


def reads_v2_log(version: Version) -> bool:
    """One that does not panics as it starts, if a request of the v2 API is still in the log that it replays."""
    return version < _3_7


def has_livez(version: Version) -> bool:
    """And /readyz. Before them there was only /health."""
    return version >= _LIVEZ


def oldest_with(*, feature_gates: bool, livez: bool) -> Version:
    return _3_6 if feature_gates else _LIVEZ if livez else OLDEST_EXTERNAL


def refusal(version: Version, flag: str) -> str:
    """What to do about a flag that this version is known to refuse. Nothing for any other flag."""
    if flag in _REMOVED and version >= _REMOVED[flag][0]:
        return f"remove it; {_REMOVED[flag][1]}"
    plain = flag.removeprefix("experimental-")
    if plain != flag and version >= _3_7:
        return f"add {_GATES[plain]} to --feature-gates instead" if plain in _GATES else f"it is now --{plain}"
    if flag in _RENAMED and version < _3_6:
        return f"before etcd 3.6 it is --experimental-{flag}"
    return "it needs etcd 3.6 or later" if flag == "feature-gates" and version < _3_6 else ""
