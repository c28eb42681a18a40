"""Whether this machine's API server is ready, and reads what the cluster has stored."""

from collections.abc import Iterator
from itertools import permutations

from joinctl.change import key_reports
from joinctl.cluster import control_planes
from joinctl.cluster.api import NO_SECRETS, Api, path
from joinctl.errors import Problem


def findings(api: Api, name: str) -> Iterator[Problem]:
    ready = api.transport.request("GET", "/readyz?verbose", timeout=5)
    if failing := tuple(line for line in ready.body.decode(errors="replace").splitlines() if line.startswith("[-]")):
        cause, fix = f"the API server of {name} runs, and is not ready", "see its log under /var/log/pods"
        yield Problem(code="ComponentUnhealthy", cause=cause, fix=fix, detail=failing)
    # With etcd out of reach, nothing can be read whatever the keys are.
    if not any(line.startswith("[-]etcd") for line in failing):
        listed = api.transport.request("GET", NO_SECRETS, timeout=30)
        if listed.status == 429:  # Its cache cannot be filled. Only a plain list goes to etcd and says why.
            listed = api.transport.request("GET", f"{path('Secret')}?limit=500", timeout=30)
        if listed.status == 500:
            cause = f"the API server of {name} cannot read all of the cluster's Secrets"
            fix = (
                "give it every key that has encrypted one, in its --encryption-provider-config, and run `joinctl apply`"
            )
            yield Problem(code="EncryptionKeyMissing", cause=cause, fix=fix, detail=(listed.message,))
        for writer, reader in permutations(control_planes.read(api), 2):
            known = writer.keys is not None and reader.keys is not None
            for resource, key in key_reports.unread(writer.keys or {}, reader.keys or {}) if known else ():
                cause = f"{writer.name} writes {resource} with {key_reports.named(key)}, which {reader.name} lacks"
                fix = f"give {reader.name} the same encryption configuration, and run `joinctl apply` there"
                yield Problem(code="EncryptionDiffers", cause=cause, fix=fix)
