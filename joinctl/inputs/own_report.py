"""Reads from this machine what it reports on its Node."""

from collections.abc import Iterator
from dataclasses import replace

from cryptography import x509

from joinctl.change import enforced, node_reports
from joinctl.change.node_reports import NodeReport
from joinctl.components.certificates import loopback
from joinctl.config.control_plane import API_SERVER
from joinctl.engine.journal_record import JournalRecord
from joinctl.inputs.observer import Observer
from joinctl.kubelet import flags
from joinctl.machine import Machine
from joinctl.node.installed import Installed
from joinctl.pki import checks, keys


def read(machine: Machine, installed: Installed) -> NodeReport:
    held = dict(_certificates(machine, installed))
    rotating = held.pop("kubelet.conf", None) if _rotates(machine, installed) else None
    first = min(held, key=lambda name: held[name].not_valid_after_utc, default="")
    life = (rotating.not_valid_before_utc, rotating.not_valid_after_utc) if rotating else ()
    report = NodeReport(
        at=int(machine.clock.time()),
        certificate=node_reports.as_word(first),
        end=int(held[first].not_valid_after_utc.timestamp()) if first else 0,
        rotating=tuple(int(each.timestamp()) for each in life),
        adopted=tuple(sorted(installed.remembered.spec.adopted)) if installed.remembered else (),
    )
    if installed.changing:
        journal = machine.layout.journal
        job, target = node_reports.job_of(JournalRecord.parse(machine.disk.read(journal), journal).notes)
        report = replace(report, unfinished=job, target=target)
    return _with_server(report, machine, installed) if installed.pods.get(API_SERVER) else report


def counting(certificates: list[x509.Certificate]) -> x509.Certificate:
    """The one whose end is its file's. While a CA is being rotated, its bundle holds the old one too."""
    first = certificates[0]
    return max(certificates, key=lambda each: each.not_valid_after_utc) if checks.is_ca(first) else first


def _certificates(machine: Machine, installed: Installed) -> Iterator[tuple[str, x509.Certificate]]:
    folder, disk = installed.certificates_dir, machine.disk
    files = (file for each in (folder, folder / "etcd") for file in disk.entries(each) if file.suffix == ".crt")
    pems = {str(file.relative_to(folder)): disk.read(file) for file in files}
    pems |= {
        f"{name}.conf": each.certificate for name, each in installed.kubeconfigs.items() if "bootstrap" not in name
    }
    yield from ((name, counting(found)) for name, pem in pems.items() if (found := keys.certificates_in(pem)))
    if certificate := loopback(machine):
        yield "apiserver-loopback", certificate


def _rotates(machine: Machine, installed: Installed) -> bool:
    settings = machine.kubelet_unit.settings()
    is_asked = flags.last(settings.command, "rotate-certificates") or settings.get("rotateCertificates", False)
    return installed.kubelet_rotates and is_asked in (True, "true")


def _with_server(report: NodeReport, machine: Machine, installed: Installed) -> NodeReport:
    files, disk = Observer(machine, installed).files, machine.disk
    if not (container := files.static_pod(API_SERVER).running()):
        return report
    report = replace(report, server=container.id)
    if not (key := (disk.read(installed.certificates_dir / "sa.key") or b"").strip()):
        return report
    edited = [edit.path for edit in files.edits(API_SERVER)]
    digests = enforced.digests(
        installed.pods[API_SERVER], lambda path: disk.read(path) if disk.is_file(path) else None, key, edited
    )
    return replace(report, key=enforced.digest(key, ""), files=digests)
