"""Keeps a change of the API server, and the way back from one, from stranding stored data, tokens or another node."""

from collections.abc import Iterator
from dataclasses import dataclass

from joinctl.change import api_server, key_reports
from joinctl.change.api_server import AUDIENCES, ENCRYPTION, ISSUER, KEY_FILE, ApiServer, Flags
from joinctl.change.questions import Peer, Questions
from joinctl.config.control_plane import API_SERVER
from joinctl.errors import Problem, Source

_REWRITE = "`kubectl get {} -A -o json | kubectl replace -f -`"
_MISSING, _TOKENS = "EncryptionKeyMissing", "TokensInvalidated"


@dataclass(frozen=True)
class Stranding:
    """What would be lost if the API server `now` gave way to `then`. While it serves, it may write at any moment."""

    now: ApiServer
    then: ApiServer
    ask: Questions
    has_peers: bool = True  # Whether the other control planes are looked at.

    def problems(self) -> list[Problem]:
        return [*self._encryption(), *self._tokens()]

    def to_keep(self, *, has_served: bool) -> Flags:
        """The flags that `then` needs from `now`. The earlier issuer and key sign again, and the later ones verify."""
        now, then, kept = self.now, self.then, dict[str, list[str]]()
        if any(self._encryption()):
            kept = {name: now.values(name) for name in (ENCRYPTION, f"{ENCRYPTION}-automatic-reload")}
        for flag, _ in api_server.rejected(now, then) if has_served else ():
            kept[flag] = list(dict.fromkeys([*then.values(flag), *now.values(flag)]))
        if kept.keys() & {ISSUER, AUDIENCES} and (then.values(AUDIENCES) or now.values(AUDIENCES)):
            kept[AUDIENCES] = [",".join(dict.fromkeys([*then.audiences, *now.audiences]))]
        return kept

    def _encryption(self) -> Iterator[Problem]:
        has, gets = key_reports.of(self.now.encryption), key_reports.of(self.then.encryption)
        if gets is None or has == gets:
            return
        paths = self.then.files(ENCRYPTION)
        source = Source(str(paths[-1])) if paths else None
        lost = [*self._stored(has, gets)]
        if has is not None and not lost and self.ask.serves(API_SERVER):
            lost += [(each, key, f"this API server writes {each} with") for each, key in key_reports.unread(has, gets)]
        for peer in self._peers if not lost else ():
            theirs = key_reports.unread(peer.keys, gets) if peer.keys is not None else ()
            lost += [(each, key, f"{peer.name} writes {each} with") for each, key in theirs]
        for resource, key, use in lost:
            cause = f"{use} {key_reports.named(key)}, which the API server would no longer have"
            keep = "keep it in this file" if paths else f"give --{ENCRYPTION} in the configuration or in a patch"
            fix = (
                f"{keep}; it can go once every control plane lists another key first, "
                f"and {_REWRITE.format('RESOURCE' if '*' in resource else resource)} has rewritten all"
            )
            yield Problem(code=_MISSING, cause=cause, fix=fix, source=source)
        for peer in self._peers if not lost else ():
            known = peer.keys if peer.keys is not None else has and key_reports.writing(has)
            for resource, key in key_reports.unread(gets, known) if known is not None else self._first_uses(gets):
                if has is None or key != key_reports.keys_for(has, resource)[0]:
                    name = key_reports.named(key)
                    cause = (
                        f"this API server would write {resource} with {name}, which {peer.name} is not known to have"
                    )
                    fix = (
                        "list it last, and run `joinctl apply` with that on every control plane; "
                        "then list it first, and run it again on each"
                    )
                    yield Problem(code="EncryptionDiffers", cause=cause, fix=fix, source=source)

    def _stored(self, has: key_reports.Report | None, gets: key_reports.Report) -> Iterator[tuple[str, str, str]]:
        """etcd is read only where a key may be going. If it cannot be read, every key counts as needed."""
        going = {
            resource: set(key_reports.keys_for(has or {}, resource)) - set(key_reports.keys_for(gets, resource))
            for resource in {"secrets": [], **(has or {}), **gets}
        }
        resources = tuple(name for name in going if going[name] or has is None)
        found = self.ask.unreadable(resources, self.then.encryption or b"") if resources else []
        if found is None:
            unread = "etcd does not answer, and may have {} under"
            yield from ((name, key, unread.format(name)) for name in going for key in sorted(going[name]))
        yield from ((name, key, f"etcd has {count:,} {name} under") for name, key, count in found or ())

    def _first_uses(self, gets: key_reports.Report) -> Iterator[tuple[str, str]]:
        """Where nothing is known of the others: the keys that would write, and that have written nothing yet."""
        for resource, (key, *_) in gets.items():
            if (writers := self.ask.writers(resource)) is not None and key_reports.named(key) not in writers:
                yield resource, key

    def _tokens(self) -> Iterator[Problem]:
        later = f"once no pod has such a token any more, drop it with --ignore-preflight-errors={_TOKENS}"
        for flag, value in api_server.rejected(self.now, self.then):
            cause = f"every service account token would be refused: --{flag} would no longer have {value}"
            yield Problem(code=_TOKENS, cause=cause, fix=f"give both the new and the present one; {later}")
        for flag, value in api_server.rejected(self.then, self.then):
            cause = f"the API server would refuse the tokens that it signs: --{flag} would not have {value}"
            yield Problem(code=_TOKENS, cause=cause, fix=f"add its public key as another --{KEY_FILE}")
        had, has = self.now.values(ISSUER), self.then.values(ISSUER)
        for peer in self._peers if had != has else ():
            for flag, value in api_server.rejected(self.then, peer.server) if had[:1] != has[:1] else ():
                cause = f"{peer.name} would refuse this API server's tokens: its --{flag} lacks {value}"
                fix = "first add it last, with `joinctl apply` on every control plane"
                yield Problem(code=_TOKENS, cause=cause, fix=fix)
            for flag, value in api_server.rejected(peer.server, self.then):
                cause = f"this API server would refuse the tokens of {peer.name}: --{flag} would lack {value}"
                yield Problem(code=_TOKENS, cause=cause, fix=f"keep it until {peer.name} lists another first")
        for issuer in (each for each in had[1:] if has and each not in has):
            cause = f"service account tokens of the issuer {issuer} will be refused"
            yield Problem(code=_TOKENS, cause=cause, fix="restart the pods that still hold one", warning=True)

    @property
    def _peers(self) -> list[Peer]:
        return self.ask.peers() if self.has_peers else []
