"""Whether this machine's API server is ready, and reads what the cluster has stored."""

from collections.abc import Iterable, Iterator
from itertools import permutations

from joinctl.change import key_reports
from joinctl.change.questions import Peer
from joinctl.cluster import control_planes
from joinctl.cluster.api import NO_SECRETS, Api, path
from joinctl.cluster.transport import Response
from joinctl.errors import Problem


def findings(api: Api, name: str) -> Iterator[Problem]:
    ready = api.transport.request("GET", "/readyz?verbose", timeout=5)
    yield from (found := list(unready(ready, f"of {name}")))
    # With etcd out of reach, nothing can be read whatever the keys are.
    if not any(line.startswith("[-]etcd") for problem in found for line in problem.detail):
        listed = api.transport.request("GET", NO_SECRETS, timeout=30)
        if listed.status == 429:  # Its cache cannot be filled. Only a plain list goes to etcd and says why.
            listed = api.transport.request("GET", f"{path('Secret')}?limit=500", timeout=30)
        if listed.status == 500:
            cause = f"the API server of {name} cannot read all of the cluster's Secrets"
            fix = (
                "give it every key that has encrypted one, in its --encryption-provider-config, and run `joinctl apply`"
            )
            yield Problem(code="EncryptionKeyMissing", cause=cause, fix=fix, detail=(listed.message,))
        yield from (problem for _, problem in lacking_keys(control_planes.read(api)))


def unready(readyz: Response, which: str) -> Iterator[Problem]:
    if failing := tuple(line for line in readyz.body.decode(errors="replace").splitlines() if line.startswith("[-]")):
        cause, fix = f"the API server {which} runs, and is not ready", "see its log under /var/log/pods"
        yield Problem(code="ComponentUnhealthy", cause=cause, fix=fix, detail=failing)


def lacking_keys(peers: Iterable[Peer]) -> Iterator[tuple[str, Problem]]:
    """Each control plane that cannot read what another writes."""
    for writer, reader in permutations(peers, 2):
        known = writer.keys is not None and reader.keys is not None
        for resource, key in key_reports.unread(writer.keys or {}, reader.keys or {}) if known else ():
            cause = f"{writer.name} writes {resource} with {key_reports.named(key)}, which {reader.name} lacks"
            fix = f"give {reader.name} the same encryption configuration, and run `joinctl apply` there"
            yield reader.name, Problem(code="EncryptionDiffers", cause=cause, fix=fix)
