"""`init --encrypt-secrets`. A cluster that has stored nothing yet needs no stages."""

import secrets
from datetime import datetime
from pathlib import Path

from joinctl.change import server_flags
from joinctl.config.control_plane import API_SERVER
from joinctl.config.model import ClusterConfiguration
from joinctl.engine.changes import Changes
from joinctl.engine.wants import File, Json
from joinctl.errors import InputError, Problem, Source
from joinctl.manifests import reading
from joinctl.pki import providers


def with_flag(cluster: ClusterConfiguration, served: Json | None) -> ClusterConfiguration:
    """`served` is the API server that has run here, if any."""
    flag, source = server_flags.encrypting(cluster), Source("--encrypt-secrets")
    if server_flags.has_flag(cluster, flag.name) and flag not in cluster.api_server.extra_args:
        cause, fix = f"the configuration gives --{flag.name} a file of its own", "leave out one of the two"
        raise InputError(Problem(code="InvalidFlag", cause=cause, fix=fix, source=source))
    if served is not None and not reading.flag(served, API_SERVER, flag.name):
        cause = "this cluster has run without encryption, and could not read the Secrets that it has"
        fix = "leave it out; on a node, `joinctl encryption enable` then encrypts them"
        raise InputError(Problem(code="InvalidFlag", cause=cause, fix=fix, source=source))
    return server_flags.with_flag(cluster, flag)


def write_key(cluster: ClusterConfiguration, changes: Changes, now: datetime) -> None:
    """A file that is there stays, since it may have encrypted something."""
    if not changes.read(path := Path(server_flags.encrypting(cluster).value)):
        new = providers.provider(providers.KINDS[0], secrets.token_bytes(32), now)
        changes.apply(File(path=path, content=providers.alone(b"", new), opaque=True))
