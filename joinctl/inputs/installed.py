"""The one reader of what is installed on this machine. It needs no cluster, and raises nothing."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from joinctl.change.rotation import copies
from joinctl.config.control_plane import COMPONENTS
from joinctl.config.layout import KUBECONFIGS
from joinctl.config.model import DEFAULT_CERTIFICATES_DIR, LocalEtcd
from joinctl.engine import unfinished
from joinctl.engine.journal_record import JournalRecord, Notes
from joinctl.engine.wants import Json
from joinctl.errors import JoinctlError, Problem, Source
from joinctl.host import deadlines
from joinctl.machine import Machine
from joinctl.manifests import reading
from joinctl.manifests.reading import pod_in
from joinctl.node.installed import Installed
from joinctl.node.member import LocalMember
from joinctl.node.remembered import Remembered
from joinctl.pki import checks, keys
from joinctl.pki.contexts import access_in

_LOOPBACK = {"localhost", "127.0.0.1", "::1"}


def read_installed(machine: Machine, certificates_dir: str | Path = DEFAULT_CERTIFICATES_DIR) -> Installed:
    """`certificates_dir` counts where no manifest names one."""
    layout, exists, read = machine.layout, machine.disk.exists, partial(_read, machine)
    manifests = {name: layout.manifest(name) for name in ("etcd", *COMPONENTS)}
    pods = {name: pod for name, path in manifests.items() if (pod := pod_in(path, read)) is not None}
    server = pods.get("kube-apiserver", {})
    key = reading.on_host(server, "kube-apiserver", reading.flag(server, "kube-apiserver", "tls-private-key-file"))
    pki = key.parent if key and key.name == "apiserver.key" else Path(certificates_dir)

    accesses = {name: access for name in KUBECONFIGS if (access := access_in(layout.kubeconfig(name), read))}
    held = {name: found[0] for name, access in accesses.items() if (found := keys.certificates_in(access.certificate))}
    user = keys.common_name(held["kubelet"]) if "kubelet" in held else ""
    issued = layout.kubelet / "pki/kubelet-client-current.pem"
    trusted = [accesses[name].ca for name in ("admin", "kubelet") if name in accesses] or [read(pki / "ca.crt") or b""]
    pins = frozenset(keys.pin(each) for pem in trusted for each in keys.certificates_in(pem))

    record, unreadable = unfinished.read(layout.unfinished, machine.disk, forgiving=True), list[Problem]()
    remembered, member, notes = None, None, Notes()
    with suppress(JoinctlError):  # The command that needs the journal refuses it.
        notes = JournalRecord.parse(read(layout.journal), layout.journal).notes
    retired = frozenset[str]()
    with suppress(JoinctlError):  # So does the one that needs a rotation's copy.
        retired = frozenset(copies.pins(copies.among(machine.disk.entries(pki / copies.FOLDER), read), ["ca"]))
    try:
        remembered = Remembered.parse(data, layout.remembered) if (data := read(layout.remembered)) else None
    except JoinctlError as error:
        unreadable += error.problems
    if remembered:
        deadlines.allow(remembered.spec.timeouts)
    try:
        member = _member(machine, record, pki, remembered)
    except JoinctlError as error:
        unreadable += error.problems
    return Installed(
        identity=machine.identity(),
        name=_node_name(user),
        kubelet_user=user,
        issued_name=next((_node_name(keys.common_name(each)) for each in keys.certificates_in(read(issued))), ""),
        named_by_host=not user or machine.kubelet_unit.takes_host_name(),
        kubeconfigs=accesses,
        expired=frozenset(name for name, certificate in held.items() if checks.has_expired(certificate)),
        pins=pins,
        pods=pods,
        etcd=member,
        certificates_dir=pki,
        has_signing_keys=all(exists(pki / name) for name in ("ca.key", "sa.key")),
        has_kubelet_files=exists(layout.kubelet_config),
        is_bootstrapping="bootstrap-kubelet" in accesses,
        kubelet_has_run=exists(issued),
        kubelet_rotates=b"client-certificate-data" not in (read(layout.kubeconfig("kubelet")) or b""),
        unfinished=str(record.get("workflow") or ""),
        resetting=bool(record.get("reset")) or (exists(layout.retired_etcd) and "etcd" not in pods),
        changing=notes.is_change,
        moving=notes.addresses,
        remembered=remembered if remembered and pins and remembered.pins & (pins | retired) else None,
        retired_pins=retired,
        unreadable=tuple(unreadable),
    )


def member_in(machine: Machine, data_dir: Path, certificates_dir: Path) -> LocalMember | None:
    """For when the manifest is gone. The data is this node's if it lists an address of its peer certificate."""
    peer = keys.certificates_in(_read(machine, certificates_dir / "etcd/peer.crt"))
    hosts = checks.names_in(peer[0]) - _LOOPBACK if peer else set()
    stored = machine.with_etcd_data(LocalMember.at("", data_dir)).stored if hosts else None
    listed = (member.peer_urls[0] for member in stored or ())
    own = {url for url in listed if urlsplit(url).hostname in hosts}
    return machine.with_etcd_data(LocalMember.at(own.pop(), data_dir)) if len(own) == 1 else None


def _member(machine: Machine, record: Json, pki: Path, remembered: Remembered | None) -> LocalMember | None:
    for path in (machine.layout.manifest("etcd"), machine.layout.retired_etcd):
        if (pod := pod_in(path, partial(_read, machine))) is not None:
            try:
                return machine.with_etcd_data(LocalMember.of(pod))
            except ValueError:
                cause = "it does not give the member's URLs and data directory as kubeadm's etcd manifest does"
                fix, source = "repair it, or move it out of that folder", Source(str(path))
                raise JoinctlError(Problem(code="EtcdManifest", cause=cause, fix=fix, source=source)) from None
    if record.get("etcd") and record.get("etcdPeerURL"):
        return machine.with_etcd_data(
            replace(LocalMember.at(str(record["etcdPeerURL"]), Path(str(record.get("etcdDataDir")))), joined=True)
        )
    local = (remembered and remembered.settings.configuration.etcd.stacked) or LocalEtcd()
    return member_in(machine, Path(local.data_dir), pki)


def _node_name(user: str) -> str:
    return user.removeprefix("system:node:") if user.startswith("system:node:") else ""


def _read(machine: Machine, path: Path) -> bytes | None:
    """What this user may not read is not this user's."""
    with suppress(JoinctlError):
        return machine.disk.read(path)
    return None
