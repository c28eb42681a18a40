"""This machine's etcd member, by its pod as patched and by its data."""

import ipaddress
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from joinctl.config.control_plane import https_url
from joinctl.engine.wants import Json
from joinctl.manifests import reading
from joinctl.manifests.etcd import CLIENT_PORT
from joinctl.node.etcd_members import Member, at


@dataclass(frozen=True, kw_only=True)
class LocalMember:
    peer_url: str
    data_dir: Path
    wal_dir: Path | None = None
    certificates_dir: Path | None = None
    client_urls: tuple[str, ...] = ()
    listens_at: str = ""  # An address without which it cannot start.
    first_members: tuple[tuple[str, str], ...] = ()  # The names and peer URLs that it was first started with.
    joined: bool = False
    # From the data.
    has_data: bool = False
    identity: tuple[int, int] | None = None  # The cluster's ID and its own.
    stored: tuple[Member, ...] | None = ()  # None if there is a database that cannot be read.

    @classmethod
    def of(cls, pod: Json) -> "LocalMember":
        """Raises ValueError unless the pod gives the member's peer URL and a data folder on the host."""

        def listed(flag: str) -> tuple[str, ...]:
            return tuple(filter(None, reading.flag(pod, "etcd", flag).split(",")))

        def path(flag: str) -> Path | None:
            return reading.on_host(pod, "etcd", reading.flag(pod, "etcd", flag))

        peers, data_dir, ca = listed("initial-advertise-peer-urls"), path("data-dir"), path("trusted-ca-file")
        if not peers or not data_dir:
            raise ValueError("etcd's pod gives no peer URL, or no data directory on a hostPath volume")
        return cls(
            peer_url=peers[0],
            data_dir=data_dir,
            wal_dir=path("wal-dir"),
            certificates_dir=ca and ca.parent.parent,
            client_urls=listed("advertise-client-urls"),
            listens_at=next(filter(None, map(_fixed_address, listed("listen-peer-urls"))), ""),
            first_members=tuple(peer.partition("=")[::2] for peer in listed("initial-cluster")),
            joined=listed("initial-cluster-state") == ("existing",),
        )

    @classmethod
    def at(cls, peer_url: str, data_dir: Path) -> "LocalMember":
        """One without a manifest."""
        return cls(peer_url=peer_url, data_dir=data_dir, listens_at=_fixed_address(peer_url))

    @property
    def folder(self) -> Path:
        """All that etcd keeps. Its parent may hold other things, such as a disk's lost+found."""
        return self.data_dir / "member"

    @property
    def folders(self) -> list[Path]:
        """Those that hold nothing but this member's data."""
        apart = self.wal_dir and not self.wal_dir.is_relative_to(self.data_dir)
        return [self.data_dir, *([self.wal_dir] if self.wal_dir and apart else [])]

    def among(self, members: Sequence[Member], cluster_id: int) -> Member | None:
        """By its IDs where the data tells them: a peer URL may be a stale member's too, or a later one's."""
        if self.identity:
            return next((member for member in members if (cluster_id, member.id) == self.identity), None)
        return at(members, self.peer_url)

    def others(self) -> list[str]:
        """Where the other members that it knew of should be serving clients."""
        own = self.identity[1] if self.identity else None  # After a move, the database may have its old URL.
        stored = [self.peer_url if member.id == own else member.peer_urls[0] for member in self.stored or ()]
        peers = stored or [url for _, url in self.first_members]
        return [https_url(urlsplit(url).hostname or "", CLIENT_PORT) for url in peers if url != self.peer_url]


def _fixed_address(url: str) -> str:
    with suppress(ValueError):
        address = ipaddress.ip_address(urlsplit(url).hostname or "")
        return "" if address.is_unspecified or address.is_loopback else str(address)
    return ""
