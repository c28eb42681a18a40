"""Proof, before a joining API server starts, that it and the others can read each other's data and tokens."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from joinctl.cluster.api import Api, Forbidden, path
from joinctl.engine.changes import Changes
from joinctl.engine.waiting import until
from joinctl.engine.wants import File, Json
from joinctl.errors import JoinctlError, Problem, Source
from joinctl.etcd import values
from joinctl.etcd.client import Etcd, endpoints_of
from joinctl.host import deadlines
from joinctl.manifests import reading
from joinctl.manifests.program import Program
from joinctl.node.plan import NodePlan
from joinctl.phases.common import received
from joinctl.pki import encryption, named_files, token_keys

_SERVER = "kube-apiserver"
_RESOURCES = {"secrets": "Secret", "configmaps": "ConfigMap"}
_SAME_FILE = "give it the same --encryption-provider-config as the other control planes, and a copy of their file"
_SAME_KEYS = "give it the other control planes' --service-account-key-file flags, and copies of their files"


@dataclass(frozen=True)
class Peers:
    plan: NodePlan
    admin: Api
    changes: Changes
    patience: float  # For etcd to answer.

    def check_encryption(self) -> list[Problem]:
        """By what etcd holds, so it needs no upload, and an upload that is out of date does not mislead it."""
        file = named_files.in_pods(self.plan.pods).get(named_files.ENCRYPTION)
        here, others = reading.encrypts(self._pod), set[bool]()
        with suppress(Forbidden):
            pods = self.admin.items(path("Pod", namespace="kube-system"), labelSelector=f"component={_SERVER}")
            others = {reading.encrypts(pod) for pod in pods if pod["spec"].get("nodeName") != self.plan.name}
        if others == {not here}:
            return list(named_files.other_encryption(here=here, cluster=not here))
        content = self.changes.read(file) if file else None
        if (here and content is None) or (others == {False}):  # A script may bring the file in a later step.
            return []
        source = Source(str(file)) if file else None
        try:
            entries = encryption.entries(content) if content is not None else []
            causes = until(lambda: list(self._unreadable(entries)), timeout=deadlines.etcd(self.patience), interval=0.5)
        except ValueError as error:
            causes = [f"it is {error}"]
        except JoinctlError as error:
            cause = f"its encryption keys cannot be tried on the cluster's data: {error}"
            unchecked = Problem(code="EncryptionUnchecked", cause=cause, fix=_SAME_FILE, source=source, warning=True)
            return [unchecked] if here or others else []
        return [Problem(code="EncryptionDiffers", cause=cause, fix=_SAME_FILE, source=source) for cause in causes[:1]]

    def share_token_keys(self) -> Iterator[Problem]:
        """The API servers publish the public keys that they verify with, so a file of those alone can be made here."""
        theirs: dict[bytes, str] = {}
        with suppress(Forbidden):
            theirs = token_keys.published(self.admin.get("/openid/v1/jwks") or {})
        given = Program.of(_SERVER, self._pod).items("service-account-key-file")
        files = [file for each in given if (file := reading.on_host(self._pod, _SERVER, each))]
        lacking = [key for key in theirs if not any(key in self._keys_in(file) for file in files)]
        if file := named_files.public_key_to_fetch(self._pod, self.changes.read):
            if not lacking:
                yield from named_files.missing({f"{_SERVER} --service-account-key-file": file}, {}, self.changes.read)
                return
            fetched = File(path=file, content=b"".join(lacking), mode=0o644, opaque=True)
            received.write([fetched], self.plan.host.layout, self.changes)
        elif lacking and len(files) == len(given) > 0:
            cause = f"this API server would refuse the tokens of the cluster's key {theirs[lacking[0]]}"
            yield Problem(code="ServiceAccountKeys", cause=cause, fix=_SAME_KEYS, source=Source(str(files[-1])))
        signing = reading.on_host(self._pod, _SERVER, reading.flag(self._pod, _SERVER, named_files.SIGNING_KEY))
        if signing and theirs and set(self._keys_in(signing)) - set(theirs):
            cause = "the other API servers would refuse the tokens that are signed with this key"
            fix, source = "copy it from a control plane", Source(str(signing))
            yield Problem(code="ServiceAccountKeys", cause=cause, fix=fix, source=source)

    @property
    def _pod(self) -> Json:
        return self.plan.pods[_SERVER]

    def _keys_in(self, file: Path) -> list[bytes]:
        return list(token_keys.in_file(self.changes.read(file) or b""))

    def _unreadable(self, entries: list[encryption.ResourceKeys]) -> Iterator[str]:
        """One value stands for all that have its key. A key that no value has may be unknown to the others."""
        endpoints = endpoints_of(self.admin) if self.plan.cp.cluster.etcd.stacked else ()
        etcd = Etcd(*values.access_of(self._pod, self.changes.read, endpoints))
        for resource, kind in _RESOURCES.items():
            own, folder = encryption.keys_for(entries, resource), f"{values.root_of(self._pod)}{resource}/"
            samples = {encryption.prefix_of(value): (name, value) for name, value in etcd.values(folder)}
            fresh = self.changes.unless_dry_run(partial(self._written_now, etcd, kind, folder)) or []
            for name, value in (*samples.values(), *fresh):
                if not any(key.opens(name, value) for key in own):
                    stored = _described(encryption.prefix_of(value))
                    yield f"this API server could not read the cluster's {kind}s, which are stored {stored}"
            if fresh and not any(own[0].opens(*each) for each in (*samples.values(), *fresh)):
                yield f"this API server would store {kind}s {_described(own[0].prefix)}, which no other one does"

    def _written_now(self, etcd: Etcd, kind: str, folder: str) -> list[tuple[str, bytes]]:
        """An empty object shows which key the others write with, even if they have only just been given it."""
        name = f"joinctl-probe-{hashlib.sha256(self.plan.name.encode()).hexdigest()[:12]}"
        delete = partial(self.admin.delete, path(kind, name, "kube-system"))
        with suppress(JoinctlError):  # An admission policy may forbid it.
            delete()
            try:
                self.admin.create(
                    {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "kube-system"}}
                )
                return list(etcd.values(f"{folder}kube-system/{name}"))
            finally:
                delete()
        return []


def _described(prefix: str) -> str:
    return "under the {2} key {4}".format(*prefix.split(":")) if prefix else "unencrypted"
