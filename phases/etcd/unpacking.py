"""Which of an archive's files a restore writes, and whether the API server can then read the restored data."""

import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from joinctl.change.rotation import copies, node_stage
from joinctl.engine import files
from joinctl.engine.wants import File, Json, parsed
from joinctl.errors import Problem, Source
from joinctl.etcd import encryption
from joinctl.etcd.backup import Backup
from joinctl.manifests import named, reading
from joinctl.node import successor
from joinctl.node.facts import MachineIdentity
from joinctl.objects.rotation import ENCRYPTION
from joinctl.pki import providers

_SERVER, _FLAG = "kube-apiserver", "encryption-provider-config"
_SETS_NOTHING = re.compile(rb"""\s*([#;].*|\w+=(""|'')?\s*)?""")  # A line of an env file as a package ships it.
_WHERE_ELSE = (
    "it is in that file as it was at the time; if joinctl retired it, copy here the folder "
    f"pki/{copies.FOLDER} of a control plane that was there then, or of a later archive"
)


def _keys_file(server: Json) -> Path | None:
    value = reading.flag(server, _SERVER, _FLAG)
    return reading.on_host(server, _SERVER, value) if value else None


@dataclass(frozen=True)
class Unpacking:
    """A file that this machine has stays as it is, so no restore takes a key away."""

    backup: Backup
    machine: MachineIdentity
    is_new_machine: bool
    certificates_dir: Path

    @cached_property
    def missing(self) -> list[File]:
        """An empty file is what a volume of type FileOrCreate leaves."""
        return [file for file in self._offered if not files.read(file.path) or self._is_packages(file.path)]

    def read(self, path: Path) -> bytes | None:
        """The file as it will be once the missing ones are written."""
        return next((file.content for file in self.missing if file.path == path), None) or files.read(path)

    def problems(self, server: Json) -> Iterator[Problem]:
        """`server` is the API server's pod, as it will run."""
        keys = _keys_file(server)
        yield from self._missing_keys(server)
        old = self.backup.node.spec.endpoint.advertise_address if self.backup.node else ""
        for file in self._offered:
            source = Source(str(file.path))
            if parsed(self.read(file.path) or b"") != parsed(file.content):
                code = "EncryptionDiffers" if file.path == keys else "SharedFileDiffers"
                cause, fix = "it differs from the archive's, and stays", f"compare it with `{self._shown(file.path)}`"
                yield Problem(code=code, cause=cause, fix=fix, source=source, warning=True)
            elif file in self.missing and old not in self.machine.addresses and successor.names(file.content, old):
                cause, fix = f"it names the old machine's address, {old}", "correct that after the restore"
                yield Problem(code="OldAddress", cause=cause, fix=fix, source=source, warning=True)

    def lacking(self, server: Json, made_anew: Collection[Path]) -> Iterator[Problem]:
        """The files without which the API server cannot start, and that nothing will provide."""
        provided = {*made_anew, *(file.path for file in self.missing)}
        for path, flag in named.files_of(_SERVER, server, self.read).items():
            if flag.endswith(("-file", "-config", "-key")) and path not in provided and not path.exists():
                cause = f"{_SERVER} --{flag} leads to this file, and neither this machine nor the archive has it"
                yield Problem(code="SharedFileMissing", cause=cause, fix="put it there", source=Source(str(path)))

    def with_retired_keys(self, server: Json) -> File | None:
        """The encryption configuration, with each key that the snapshot needs and a rotation has retired."""
        paths = [*files.entries(self.certificates_dir / copies.FOLDER), *(file.path for file in self.backup.files)]
        retired = [each for each in copies.among(paths, self.read) if each.rotation.subject == ENCRYPTION]
        if not (retired and (keys := _keys_file(server)) and (held := self.read(keys))):
            return None
        content, candidates = (
            held,
            [each for copy in retired for each in (copy.old, node_stage.encryption_at(copy, ""))],
        )
        for kind, name in sorted({(each.provider, each.key) for each in self._unreadable(server, held)}):
            content = next(
                filter(None, (providers.with_retired(content, each, kind, name) for each in candidates)), content
            )
        return File(path=keys, content=content, opaque=True) if content != held else None

    def _unreadable(self, server: Json, configuration: bytes) -> list[encryption.Unreadable]:
        with self.backup.database() as database:
            prefix = reading.flag(server, _SERVER, "etcd-prefix") or "/registry"
            return encryption.unreadable(database.current(), configuration, prefix=prefix)

    def _missing_keys(self, server: Json) -> Iterator[Problem]:
        keys, mended = _keys_file(server), self.with_retired_keys(server)
        archived = next((file for file in self.backup.files if encryption.entries_in(file.content)), None)
        archived = next((file for file in self.backup.files if file.path == keys), archived)
        found = self._unreadable(server, mended.content if mended else (keys and self.read(keys)) or b"")
        whence = f"`{self._shown(archived.path)}` shows it" if archived else _WHERE_ELSE
        for each in found:
            what = f"the {each.provider} key {each.key}" if each.key else "the provider identity"
            if not keys:
                lack, fix = f"the API server has no --{_FLAG}", "give it that flag, and a file with that key"
            elif each.name_is_known:
                lack, fix = "the key of that name here has another secret", "add the old key under the same name"
            else:
                lack, fix = "this file lacks it", f"add it to the providers of {each.resource}"
            yield Problem(
                code="EncryptionKeyMissing",
                cause=f"{each.count} of the snapshot's {each.resource} need {what}, and {lack}",
                fix=f"{fix}; {whence}" if each.key else fix,
                source=Source(str(keys or self.backup.path)),
            )

    @cached_property
    def _offered(self) -> list[File]:
        """On another machine than the archive's, the kubelet's files lose what was that machine's own."""
        is_same = self.backup.node and self.backup.node.machine_id == self.machine.id
        of_kubelet = (
            file if is_same else replace(file, content=successor.kubelet_file(file.content))
            for file in self.backup.kubelet_files
        )
        return [*self.backup.files, *of_kubelet]

    def _is_packages(self, path: Path) -> bool:
        is_kubelets = self.is_new_machine and any(file.path == path for file in self.backup.kubelet_files)
        return is_kubelets and all(map(_SETS_NOTHING.fullmatch, (files.read(path) or b"").splitlines()))

    def _shown(self, path: Path) -> str:
        return shlex.join(["tar", "-xOf", str(self.backup.path), f"files{path}"])
