"""The state of one renewal."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from joinctl.cluster import node_certificate
from joinctl.cluster.api import Api, Unauthorized, path
from joinctl.config.load import Configuration
from joinctl.engine import events
from joinctl.engine.graph import Selection
from joinctl.engine.wants import File, Want
from joinctl.errors import InputError, PreflightError, Problem, Source
from joinctl.host import kubelet_unit
from joinctl.inputs.installed import read_installed
from joinctl.node import conflicts
from joinctl.node.control_plane import ControlPlane
from joinctl.node.settings import ClusterSettings
from joinctl.phases.apply.base import ChangeOptions, ChangeRun
from joinctl.phases.certs.settings import files_of, settings_of
from joinctl.phases.common import live
from joinctl.phases.common.kubelet import credentials, current_certificate
from joinctl.phases.common.run import once
from joinctl.pki import certificates, checks, renewal
from joinctl.pki.renewal import KUBELET_CONF, RESTARTED, Held

_VITAL = ("admin.conf", "apiserver", "apiserver-etcd-client", "etcd-peer", "etcd-server")
_NEW_TOKEN = "run `joinctl token create` on a control plane, and here `joinctl certs renew kubelet.conf --token TOKEN`"


@dataclass(frozen=True, kw_only=True)
class Request:
    name: str  # Or `all`.
    restart: bool = True
    within: float | None = None  # Seconds.
    folder: Path | None = None
    kubeconfig: Path | None = None
    token: str = ""


class RenewRun(ChangeRun):
    def __init__(self, given: Configuration, selection: Selection, request: Request, ignored: list[str]) -> None:
        options = ChangeOptions(kubeconfig=request.kubeconfig, confirm=lambda _items, _result: None)
        super().__init__("renew", given, selection, options, ignored=ignored)
        self.request = request

    def start(self) -> None:
        """Every new certificate is made before the first is written, so that a CA's fault changes nothing."""
        if self.request.restart:
            self._check_node()
        self._check_folder()
        self._check_signer()
        _ = self._new
        events.warn(self._warnings())
        self.report.result["alreadyDone"] = not (self.due or self.kubelet_is_due or self.is_resuming)
        if self.request.restart:
            self.begin()

    def finish(self) -> None:
        if self.request.restart:
            self.changes.then(self.commit)
        outcomes = {each.name: self._outcome(each) for each in self._held}
        self.report.result["certificates"] = [{"name": name, "outcome": text} for name, text in outcomes.items()]
        words = {"notDue": "not due", "external": "left to its external CA"}
        words |= {"renewed": "would be renewed"} if self.changes.dry_run else {}
        self.report.text = "\n".join(f"{name}: {words.get(text, text)}" for name, text in outcomes.items())
        readers = [RESTARTED[each.name] for each in self.due if each.name in RESTARTED]
        if (readers := [*readers, *["the kubelet"] * self.kubelet_is_due]) and not self.request.restart:
            events.note(f"these use their old certificates until they are restarted: {', '.join(readers)}")

    def connect(self) -> Api | None:
        """With the credentials as they are now, since those that the run found may have expired."""
        return live.reachable(read_installed(self.layout), self.options.kubeconfig)

    @once
    def settings(self) -> ClusterSettings:
        api = self.api if self.installed.is_control_plane or self.options.kubeconfig else None
        return settings_of(self.configuration, self.installed, api, self.request.folder)

    @once
    def due(self) -> list[Held]:
        """Without the kubelet's."""
        return [each for each in self._held if each.name != KUBELET_CONF and self._outcome(each) == "renewed"]

    @once
    def kubelet_is_due(self) -> bool:
        """Also if a killed run had begun to renew it."""
        begun = str(self.layout.kubeconfig("kubelet")) in self._begun
        return begun or any(each.name == KUBELET_CONF and self._outcome(each) == "renewed" for each in self._held)

    @once
    def is_repair(self) -> bool:
        return any(_has_expired(each) for each in self.due)

    @once
    def is_resuming(self) -> bool:
        return self.request.restart and "steps" in self.journal.notes

    @property
    def revives_pods(self) -> bool:
        """Whether this run mends the last thing that may have kept the control plane down."""
        kubelet = self.installed.is_control_plane and "kubelet" in self.installed.expired
        return (self.kubelet_is_due if kubelet else self.is_repair) and not self.leaves_expired

    @once
    def leaves_expired(self) -> bool:
        """Whether the API server will still be out of reach, as when certificates are renewed one by one."""
        others = [name for name in _VITAL if name not in (each.name for each in self.due)]
        return any(map(_has_expired, renewal.leaves(self._cp, self.changes.read, others)))

    def new_files(self, component: str = "") -> list[File]:
        return [file for each in self.due if component in ("", each.component) for file in self._new[each.name]]

    def expired_files(self) -> dict[str, list[File]]:
        """By component. All of the servers' go in together, since some that are due may be minutes from their end."""
        return {component: self.new_files(component) for component in ("etcd", "kube-apiserver")}

    def kubelet_files(self) -> list[Want]:
        """From the CA where its key is here. Otherwise from the cluster, as a joining node gets them."""
        if not self.kubelet_is_due:
            return []
        access, read = self.installed.kubeconfigs["kubelet"], self.changes.read
        if self._signs_for_kubelet:
            pair = renewal.successor(renewal.held(KUBELET_CONF, self._cp, read), self._cp, read, guessed=True)
        else:
            what = f"request a client certificate for system:node:{self.installed.name}"
            pair = self.changes.act(what, self._request) or (b"", b"")
        current = current_certificate(kubelet_unit.effective_flags(), self.layout)
        return credentials(current, self.layout, replace(access, certificate=pair[0], key=pair[1]))

    @once
    def _cp(self) -> ControlPlane:
        return files_of(self.settings, self.layout)

    @once
    def _held(self) -> list[Held]:
        """`all` leaves the kubelet to rotate its own certificate, for as long as it can."""
        name, installed, read = self.request.name, self.installed, self.changes.read
        if name != "all":
            missing = Held(name=name, path=Path(), ca="", certificate=None, external=False)
            named = renewal.leaves(self._cp, read, [name]) or [missing]
            others = renewal.leaves(self._cp, read) if self._begun else []
            return [*named, *(each for each in others if each.name != name and str(each.path) in self._begun)]
        found = renewal.leaves(self._cp, read)
        if installed.is_node and not installed.is_control_plane:
            found = [each for each in found if each.certificate]
        if self.request.restart and "kubelet" in installed.expired:
            found.append(renewal.held(KUBELET_CONF, self._cp, read))
        return found

    @once
    def _begun(self) -> set[str]:
        """The files that a killed run was replacing. One of them may be a certificate without its key."""
        steps = self.rollout.steps if self.is_resuming else []
        return {file for step in steps if not step["done"] for file in step["paths"]}

    @once
    def _new(self) -> dict[str, list[File]]:
        renewed = partial(renewal.renewed, cp=self._cp, read=self.changes.read, guessed=self.settings.guessed)
        return {each.name: renewed(each) for each in self.due}

    @once
    def _signs_for_kubelet(self) -> bool:
        return not self.request.token and self.changes.read(certificates.CATALOG["ca"].paths(self._cp)[1]) is not None

    def _outcome(self, held: Held) -> str:
        if held.certificate is None:
            return "missing"
        left = (held.certificate.not_valid_after_utc - self._now).total_seconds()
        if self.request.within is not None and left > self.request.within and str(held.path) not in self._begun:
            return "notDue"
        return "external" if held.external and held.name != KUBELET_CONF else "renewed"

    @once
    def _now(self) -> datetime:
        return datetime.now(timezone.utc)

    def _request(self) -> tuple[bytes, bytes]:
        """kubelet.conf says which server to trust, so a token needs no pin."""
        own, name, token = self.installed.kubeconfigs["kubelet"], self.installed.name, self.request.token
        api = Api(replace(own, token=token, certificate=b"", key=b"") if token else own)
        try:
            if token:  # With its own certificate, the run has asked this already.
                self.report.require(conflicts.copied(self.installed, api.get(path("Node", name))))
            return node_certificate.request(api, name, timeout=self.spec.timeouts.tls_bootstrap)
        except Unauthorized as error:
            raise Unauthorized(replace(error.problems[0], fix=_NEW_TOKEN)) from None

    def _check_node(self) -> None:
        for problem in conflicts.not_set_up(self.installed):
            fix = "add --no-restart to renew the files alone" if problem.code == "NotANode" else problem.fix
            raise PreflightError(replace(problem, fix=fix))
        self.check_machine()
        self.refuse_other_job()

    def _check_folder(self) -> None:
        """This node's kubeconfigs must not be signed by the CA of a folder that is kept here for another cluster."""
        folder, own = Path(self._cp.cluster.certificates_dir), self.installed.certificates_dir
        if not self.installed.is_control_plane or folder.resolve() == own.resolve():
            return
        if self.request.restart or self.kubelet_is_due or any(each.path.suffix == ".conf" for each in self.due):
            cause = f"this control plane's certificates are in {own}, not in {folder}"
            fix = "for another folder, add --no-restart, and name a certificate that is in it"
            raise InputError(Problem(code="InvalidFlag", cause=cause, fix=fix))

    def _check_signer(self) -> None:
        expired = self.kubelet_is_due and "kubelet" in self.installed.expired
        if expired and not (self._signs_for_kubelet or self.request.token):
            cause = "the kubelet's certificate has expired, and the key of the cluster's CA is not on this machine"
            source = Source(str(self.layout.kubeconfig("kubelet")))
            raise PreflightError(Problem(code="TokenNeeded", cause=cause, fix=_NEW_TOKEN, source=source))

    def _warnings(self) -> Iterator[Problem]:
        lifetime = self._cp.cluster.certificate_validity_period
        for ca in sorted({each.ca for each in self.due}):
            end = certificates.trusted(ca, self._cp, self.changes.read)[0].not_valid_after_utc
            if (end - self._now).total_seconds() < lifetime:
                cause = f"the CA {ca} expires on {end:%Y-%m-%d %H:%M} UTC, and the new certificates stop working then"
                yield Problem(code="CertificateExpiring", cause=cause, fix="plan its rotation", warning=True)
        for each in self._held if self.request.within is not None else ():
            if self._outcome(each) == "external":
                cause, fix = "it is due, and its CA's key is not here", "have the external CA issue a new one"
                source = Source(str(each.path))
                yield Problem(code="CertificateExpiring", cause=cause, fix=fix, source=source, warning=True)


def _has_expired(held: Held) -> bool:
    return bool(held.certificate and checks.has_expired(held.certificate))
