"""Kubeconfig files: how to reach an API server, and as whom."""

import base64
import binascii
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from joinctl import documents
from joinctl.engine.wants import Json, Reader
from joinctl.errors import InputError, Problem, Source

_EXEC_EXTENSION = "client.authentication.k8s.io/exec"


@dataclass(frozen=True, kw_only=True)
class Access:
    """A server and the credentials for it, with every file read in."""

    server: str
    ca: bytes = field(default=b"", repr=False)
    certificate: bytes = field(default=b"", repr=False)
    key: bytes = field(default=b"", repr=False)
    token: str = field(default="", repr=False)
    # The user's `exec` or `auth-provider`, and as `config` what the cluster's entry holds for the former.
    plugin: Mapping[str, Any] = field(default_factory=dict, repr=False)
    server_name: str = ""
    proxy: str = ""
    insecure: bool = False

    @property
    def has_credentials(self) -> bool:
        return bool(self.token or self.plugin or (self.certificate and self.key))


def parse(data: bytes | str, name: str, read: Reader) -> Access:
    """The current context's access, or the only cluster's. Relative paths start at the file's own folder."""
    folder = Path() if "://" in name else Path(name).parent

    def invalid(cause: str) -> InputError:
        fix = "give a kubeconfig with a current context, a server and its certificate authority"
        return InputError(Problem(code="InvalidKubeconfig", cause=cause, fix=fix, source=Source(name)))

    def content(entry: Json, inline_key: str, file_key: str) -> bytes:
        if entry.get(inline_key):
            return base64.b64decode(entry[inline_key])
        return file(entry, file_key)

    def file(entry: Json, key: str) -> bytes:
        found = read(folder / entry[key]) if entry.get(key) else b""
        if found is None:
            raise invalid(f"its {key}, {entry[key]}, does not exist")
        return found

    try:
        cluster, user = current(documents.load(data, name))
        return Access(
            server=cluster["server"].rstrip("/"),
            ca=content(cluster, "certificate-authority-data", "certificate-authority"),
            certificate=content(user, "client-certificate-data", "client-certificate"),
            key=content(user, "client-key-data", "client-key"),
            token=user.get("token") or file(user, "tokenFile").decode().strip(),
            plugin=_plugin(cluster, user, folder),
            server_name=cluster.get("tls-server-name", ""),
            proxy=cluster.get("proxy-url", ""),
            insecure=cluster.get("insecure-skip-tls-verify") is True,
        )
    except (binascii.Error, UnicodeDecodeError):
        raise invalid("a certificate, key or token in it is damaged") from None
    except (LookupError, TypeError, AttributeError):
        raise invalid("it does not name one cluster and its server") from None


def _plugin(cluster: Json, user: Json, folder: Path) -> Json:
    if not (entry := user.get("exec")):
        return {"auth-provider": user["auth-provider"]} if user.get("auth-provider") else {}
    if "/" in str(entry.get("command")):  # A bare name is looked for on PATH.
        entry = entry | {"command": str((folder / entry["command"]).absolute())}
    config = [each["extension"] for each in cluster.get("extensions") or [] if each["name"] == _EXEC_EXTENSION]
    return {"exec": entry} | ({"config": config[0]} if config else {})


def current(config: Json) -> tuple[Json, Json]:
    """The cluster and user entries in use, as parts of `config`; raises LookupError if it names none."""

    def entries(kind: str) -> dict[str, Json]:
        return {entry.get("name") or "": entry[kind] or {} for entry in config.get(f"{kind}s") or []}

    clusters = entries("cluster")
    context = entries("context").get(config.get("current-context") or "")
    if context is None:
        return clusters[next(iter(clusters), "") if len(clusters) == 1 else ""], {}
    return clusters[context["cluster"]], entries("user").get(context.get("user", ""), {})


def document(access: Access, *, cluster: str, user: str) -> Json:
    """A kubeconfig with everything inline, named as kubeadm names things."""
    credentials = {"client-certificate-data": encoded(access.certificate), "client-key-data": encoded(access.key)}
    credentials = {key: value for key, value in credentials.items() if value}
    context = f"{user}@{cluster}"
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": cluster, "cluster": cluster_entry(access)}],
        "contexts": [{"name": context, "context": {"cluster": cluster, "user": user}}],
        "current-context": context,
        "users": [{"name": user, "user": {"token": access.token} if access.token else credentials}],
    }


def cluster_entry(access: Access) -> Json:
    entry = {
        "server": access.server,
        "certificate-authority-data": encoded(access.ca),
        "tls-server-name": access.server_name,
        "proxy-url": access.proxy,
    }
    return {key: value for key, value in entry.items() if value}


def encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()
