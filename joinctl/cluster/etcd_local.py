"""What this machine's own files say about its etcd member and that member's peers."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from joinctl import documents
from joinctl.cluster.api import Api
from joinctl.cluster.etcd import Etcd, credentials, endpoints_of
from joinctl.cluster.etcd_members import Member, at
from joinctl.cluster.etcd_store import stored_members
from joinctl.errors import InputError, JoinctlError, Problem, Source
from joinctl.host import files
from joinctl.machine import https_url
from joinctl.waiting import NotYet

_CLIENT_PORT = 2379


@dataclass(frozen=True, kw_only=True)
class LocalMember:
    peer_url: str
    data_dir: Path
    certificates_dir: Path | None = None
    client_urls: tuple[str, ...] = ()
    first_peers: tuple[str, ...] = ()  # The peer URLs that it was first started with.

    @property
    def has_data(self) -> bool:
        return (self.data_dir / "member").exists()

    def among(self, members: list[Member]) -> Member | None:
        """By its ID where the data tells it, since its address may since have gone to another member."""
        if stored := at(stored_members(self.data_dir) or [], self.peer_url):
            return next((member for member in members if member.id == stored.id), None)
        return at(members, self.peer_url)

    def others(self) -> list[str]:
        """Where the other members that it knew of should be serving clients."""
        peers = [member.peer_urls[0] for member in stored_members(self.data_dir) or []] or self.first_peers
        return [https_url(urlsplit(url).hostname or "", _CLIENT_PORT) for url in peers if url != self.peer_url]


def from_manifest(manifest: Path) -> LocalMember | None:
    """None if there is no such file."""
    if (data := files.read(manifest)) is None:
        return None
    try:
        spec = documents.load(data, str(manifest))["spec"]
        container = next(container for container in spec["containers"] if container["name"] == "etcd")
        words = [*container.get("command", []), *container.get("args", [])]
        flags = dict(word.lstrip("-").partition("=")[::2] for word in words)
        volumes = {
            volume["name"]: Path(volume["hostPath"]["path"]) for volume in spec["volumes"] if "hostPath" in volume
        }
        inside = next(mount["mountPath"] for mount in container["volumeMounts"] if mount["name"] == "etcd-data")
        data_dir = Path(flags.get("data-dir", inside))
        return LocalMember(
            peer_url=flags["initial-advertise-peer-urls"].split(",")[0],
            data_dir=volumes["etcd-data"] / (data_dir.relative_to(inside) if data_dir.is_relative_to(inside) else ""),
            certificates_dir=volumes["etcd-certs"].parent if "etcd-certs" in volumes else None,
            client_urls=tuple(flags["advertise-client-urls"].split(",")),
            first_peers=tuple(filter(None, (peer.partition("=")[2] for peer in flags["initial-cluster"].split(",")))),
        )
    except (InputError, LookupError, TypeError, AttributeError, StopIteration):
        cause = "it does not give the member's URLs and data directory as kubeadm's etcd manifest does"
        fix = "repair it, or move it out of that folder"
        raise JoinctlError(Problem(code="EtcdManifest", cause=cause, fix=fix, source=Source(str(manifest)))) from None


def connect(local: LocalMember | None, certificates_dir: Path, kubeconfig: Path) -> Etcd:
    """Asks the API server for endpoints only if those known here fail, as it may be down for want of etcd."""
    access = credentials((local and local.certificates_dir) or certificates_dir, files.read)
    etcd = Etcd(access, [*local.client_urls, *local.others()] if local else [])
    try:
        etcd.members(agreed=False)
    except (NotYet, JoinctlError):
        with suppress(NotYet, JoinctlError):
            return Etcd(access, [*endpoints_of(Api.from_file(kubeconfig, timeout=0)), *etcd.endpoints])
    return etcd
