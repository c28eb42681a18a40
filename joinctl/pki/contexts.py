"""This cluster's context in a kubeconfig of the node's, to which someone may have added those of other clusters."""

from contextlib import suppress
from pathlib import Path

from joinctl import documents
from joinctl.config import kubeconfig
from joinctl.config.kubeconfig import Access
from joinctl.engine.wants import Json, Reader
from joinctl.errors import InputError, JoinctlError, Problem, Source
from joinctl.pki import checks, keys

# The user and the group that each file stands for.
IDENTITIES = {
    "admin": ("kubernetes-admin", "kubeadm:cluster-admins"),
    "super-admin": ("kubernetes-super-admin", "system:masters"),
    "kubelet": ("system:node:{node}", "system:nodes"),
    "controller-manager": ("system:kube-controller-manager", ""),
    "scheduler": ("system:kube-scheduler", ""),
}


def access(content: bytes, path: Path, read: Reader, ca: bytes | None = None) -> Access:
    """What this cluster's context gives, whichever is current. `ca` defaults to that of the files beside `path`."""
    config = documents.load(content, str(path))
    name = _own(config, path, read, ca)
    return kubeconfig.parse(content, str(path), read) if name is None else _access(config, name, path, read)


def entries(config: Json, path: Path, read: Reader, ca: bytes | None = None) -> tuple[Json, Json]:
    """The cluster and user entries of that context, as parts of `config`."""
    name = _own(config, path, read, ca)
    return kubeconfig.current(config if name is None else config | {"current-context": name})


def _own(config: Json, path: Path, read: Reader, ca: bytes | None) -> str | None:
    """The context's name, or None if there is nothing to choose from or by."""
    try:
        pairs = {each["name"]: (each["context"]["cluster"], each["context"].get("user")) for each in config["contexts"]}
        if len(set(pairs.values())) < 2:
            return None
    except (LookupError, TypeError, AttributeError):  # Parsing it says what is wrong.
        return None
    if not (authorities := keys.certificates_in(ca or _ca_beside(path, read))):
        return None
    user, ranks = IDENTITIES.get(path.stem, ("",))[0].removesuffix("{node}"), {}
    for name in pairs:
        with suppress(InputError):
            found = _access(config, name, path, read)
            chain = keys.certificates_in(found.certificate)
            is_issued = bool(chain) and checks.descends(chain, authorities)
            if is_issued or set(map(keys.pin, keys.certificates_in(found.ca))) & set(map(keys.pin, authorities)):
                is_user = bool(chain) and keys.common_name(chain[0]).startswith(user)
                ranks[name] = (is_user, is_issued, name == config.get("current-context"))
    if not ranks:
        cause = f"none of its contexts ({', '.join(map(str, pairs))}) has this cluster's CA or a certificate from it"
        fix = f"remove the other clusters' with `kubectl --kubeconfig {path} config delete-context NAME`"
        raise InputError(Problem(code="InvalidKubeconfig", cause=cause, fix=fix, source=Source(str(path))))
    return str(max(ranks, key=ranks.__getitem__))


def _access(config: Json, context: str, path: Path, read: Reader) -> Access:
    return kubeconfig.parse(documents.dump(config | {"current-context": context}), str(path), read)


def _ca_beside(path: Path, read: Reader) -> bytes | None:
    """A control plane may keep its certificates in another folder, but its scheduler's kubeconfig is here."""
    scheduler = path.with_name("scheduler.conf")
    with suppress(InputError):
        if path != scheduler and (content := read(scheduler)):
            return access(content, scheduler, read).ca
    return read(path.parent / "pki/ca.crt")


def access_in(path: Path, read: Reader) -> Access | None:
    """What a kubeconfig gives for this cluster, if it is there and whole."""
    with suppress(JoinctlError):
        return access(data, path, read) if (data := read(path)) else None
    return None
