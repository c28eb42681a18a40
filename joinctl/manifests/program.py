"""A component's program in its finished static pod: its flags, and the files that they name."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from joinctl.engine.wants import Json
from joinctl.kubelet import flags
from joinctl.kubelet.flags import Flag, Word
from joinctl.kubelet.request import Locate, nowhere

WRITTEN = ("audit-log-path", "data-dir", "wal-dir")
_READ = re.compile(r"(file|config|-certificate|-certificate-authority|-key)$")
_IN_EVERY_CONTAINER = ("/dev/", "/proc/")


@dataclass(frozen=True, kw_only=True)
class Program:
    """It has no flags if a patch wrapped it in another program, whose words are not ours to judge."""

    pod: Json
    container: Json
    words: tuple[Word, ...]
    flags: tuple[Flag, ...]

    @classmethod
    def of(cls, component: str, pod: Json, locate: Locate = nowhere) -> "Program":
        """`locate` takes a word, and then its path in the pod."""
        for position, container in enumerate(pod["spec"].get("containers") or []):
            command = container.get("command") or [""]
            if container.get("name") == component and command[0].rpartition("/")[2] == component:
                words = [
                    (word, locate(word, "spec", "containers", position, part, index))
                    for part in ("command", "args")
                    for index, word in enumerate(container.get(part) or [])
                ][1:]
                return cls(pod=pod, container=container, words=tuple(words), flags=tuple(flags.parse(words)))
        return cls(pod=pod, container={}, words=(), flags=())

    def flag(self, name: str) -> Flag | None:
        """The one that counts, unless the kubelet is yet to fill a variable into it."""
        found = next((flag for flag in reversed(self.flags) if flag.name == name), None)
        return found if found and found.value and "$(" not in found.value else None

    def value(self, name: str) -> str:
        return flags.last(self.flags, name)

    def items(self, name: str) -> list[str]:
        """A flag that takes a list adds to it each time that it is given."""
        return [item for flag in self.flags if flag.name == name for item in flag.value.split(",") if item]

    def paths(self) -> Iterator[tuple[Flag, Json | None]]:
        """Each flag that names a file or folder, with the mount that holds it."""
        mounts = sorted(self.container.get("volumeMounts") or [], key=lambda mount: -len(mount_point(mount).parts))
        for name in dict.fromkeys(flag.name for flag in self.flags if flag.name in WRITTEN or _READ.search(flag.name)):
            if (flag := self.flag(name)) and flag.value[0] == "/" and not flag.value.startswith(_IN_EVERY_CONTAINER):
                path = PurePosixPath(posixpath.normpath(flag.value))
                yield flag, next((mount for mount in mounts if path.is_relative_to(mount_point(mount))), None)

    def probe_port(self) -> str:
        """Where the kubelet asks whether it is alive; empty if it does not ask by HTTP."""
        port = ((self.container.get("livenessProbe") or {}).get("httpGet") or {}).get("port", "")
        named = {entry.get("name"): entry.get("containerPort") for entry in self.container.get("ports") or []}
        return str(named.get(port, port))


def mount_point(mount: Json) -> PurePosixPath:
    return PurePosixPath("/", posixpath.normpath(mount.get("mountPath", "")))
