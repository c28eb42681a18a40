"""A machine, and all that a command reaches from it. It is passed in, so a test can give a simulated one."""

import socket
import ssl
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from joinctl.cluster.api import Api
from joinctl.cluster.transport import Transport
from joinctl.config.kubeconfig import Access
from joinctl.config.layout import Layout
from joinctl.engine.disk import Disk
from joinctl.engine.waiting import Clock
from joinctl.engine.wants import Directory, Reader
from joinctl.errors import Problem
from joinctl.etcd import snapshot, store
from joinctl.etcd.client import Etcd
from joinctl.host import checks, deadlines, facts
from joinctl.host.cri import Runtime
from joinctl.host.kubelet_unit import KubeletUnitFiles
from joinctl.host.systemd import Systemd
from joinctl.node.facts import HostFacts, MachineIdentity
from joinctl.node.member import LocalMember
from joinctl.node.spec import NodeSpec
from joinctl.versions import Version

_CONNECT_SECONDS = 2


class Machine:
    """This one: its files, systemd, container runtime and clock, and the servers on its network."""

    overlaps = True  # Whether phases may run side by side.

    def __init__(
        self, layout: Layout | None = None, systemd: Systemd | None = None, clock: Clock | None = None
    ) -> None:
        self.layout, self.systemd, self.clock = layout or Layout(), systemd or Systemd(), clock or Clock()
        self.disk: Disk = self.systemd.disk
        self.kubelet_unit = KubeletUnitFiles(self.layout, self.systemd)

    def identity(self) -> MachineIdentity:
        return facts.identity()

    def kubelet_version(self) -> Version | None:
        """That of the installed program, which may not be the one that runs."""
        return facts.kubelet_version()

    def facts(self, spec: NodeSpec, kubelet_version: Version | None, read: Reader | None = None) -> HostFacts:
        return facts.read_facts(spec, self.kubelet_unit, kubelet_version, read)

    def check_root(self) -> list[Problem]:
        return list(checks.check_root())

    def check(self, needs: checks.Needs, job: str = "") -> list[Problem]:
        return checks.check(needs, job)

    def runtime(self, cri_socket: str, *, timeout: float = 10) -> Runtime:
        return Runtime(cri_socket, timeout=timeout)

    def transport(self, access: Access, *, direct: bool = False) -> Transport:
        return Transport(access, direct=direct)

    def api(self, access: Access, *, timeout: float | None = None, direct: bool = False) -> Api:
        return Api(access, timeout=timeout, transport=self.transport(access, direct=direct), clock=self.clock)

    def etcd(self, access: Access, endpoints: Iterable[str]) -> Etcd:
        return Etcd(access, endpoints)

    def with_etcd_data(self, member: LocalMember) -> LocalMember:
        """The member, with what its data folder says of it and of the other members."""
        stored = store.stored_members(member.data_dir)
        return replace(
            member,
            has_data=self.disk.exists(member.folder),
            identity=store.stored_identity(member.wal_dir or member.folder / "wal"),
            stored=None if stored is None and self.disk.exists(member.folder / "snap/db") else tuple(stored or ()),
        )

    def etcd_replays_v2(self, member: LocalMember) -> bool:
        from joinctl.etcd import wal  # It loads gRPC.

        return wal.replays_v2(member.wal_dir or member.folder / "wal")

    def check_room(self, folder: Path, size: int, what: str) -> None:
        snapshot.check_room(folder, size, what)

    def save_snapshot(self, etcd: Etcd, file: Path) -> None:
        self.disk.make(Directory(path=file.parent, mode=0o700))
        snapshot.save(etcd, file)

    def accepts(self, url: str) -> bool:
        """Whether something takes connections at that address."""
        parts = urlsplit(url)
        with suppress(OSError), socket.create_connection((parts.hostname, parts.port or 0), deadlines.api(1)):
            return True
        return False

    def accepts_at(self, path: Path) -> bool:
        """The same for a socket in the file system."""
        with socket.socket(socket.AF_UNIX) as client:
            client.setblocking(False)
            return client.connect_ex(str(path)) == 0

    def presented(self, url: str, *, server_name: str | None = None, client: tuple[Path, Path] | None = None) -> bytes:
        """The certificate that a server shows, in PEM, or nothing. No request is sent, so no chain is verified."""
        parts, context = urlsplit(url), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        with suppress(OSError, ValueError):
            if client:
                context.load_cert_chain(*client)
            with (
                socket.create_connection((parts.hostname, parts.port or 0), deadlines.api(_CONNECT_SECONDS)) as plain,
                context.wrap_socket(plain, server_hostname=server_name) as tls,
            ):
                return ssl.DER_cert_to_PEM_cert(tls.getpeercert(binary_form=True) or b"").encode()
        return b""
