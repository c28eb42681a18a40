"""The state of one renewal."""

from dataclasses import replace
from pathlib import Path

from cryptography import x509

from joinctl.cluster import node_certificate
from joinctl.cluster.api import Unauthorized, path
from joinctl.components import mounters
from joinctl.config.control_plane import ControlPlane
from joinctl.config.load import Configuration
from joinctl.engine import events
from joinctl.engine.graph import Selection
from joinctl.engine.wants import File, Want
from joinctl.errors import InputError, PreflightError, Problem, Source
from joinctl.kubelet.credentials import credentials, current_certificate
from joinctl.machine import Machine
from joinctl.node import conflicts
from joinctl.node.settings import ClusterSettings
from joinctl.phases.apply.base import ChangeOptions, ChangeRun
from joinctl.phases.certs import steps
from joinctl.phases.certs.due import Due, Request, asked_for
from joinctl.phases.certs.settings import files_of, settings_of
from joinctl.phases.common.run import once
from joinctl.pki import certificates, checks, keys, renewal
from joinctl.pki.renewal import KUBELET_CONF, RESTARTED, Held

_VITAL = ("admin.conf", "apiserver", "apiserver-etcd-client", "etcd-peer", "etcd-server")
_NEW_TOKEN = "run `joinctl token create` on a control plane, and here `joinctl certs renew kubelet.conf --token TOKEN`"


class RenewRun(ChangeRun):
    def __init__(
        self, given: Configuration, selection: Selection, machine: Machine, request: Request, ignored: list[str]
    ) -> None:
        options = ChangeOptions(kubeconfig=request.kubeconfig, confirm=lambda _items, _result: None)
        super().__init__("renew", given, selection, machine, options, ignored=ignored)
        self.request = request

    def start(self) -> None:
        if self.request.restart:
            self._check_node()
        self._check_folder()
        self.report.require(self._due.clock_problems())
        self._check_signer()
        _ = self._new
        events.warn(self._due.warnings(self._cp, self.changes.read))
        self.report.result["alreadyDone"] = not (self.changes_control_plane or self.kubelet_is_due)
        if self.request.restart:
            self.begin()

    def finish(self) -> None:
        if self.request.restart:
            self.changes.unless_dry_run(self.commit)
        else:
            others = self.mounters()
            readers = [RESTARTED[each.name] for each in self.due if each.name in RESTARTED]
            readers += [str(each) for each in others if each.name not in readers]
            steps.note_old_readers([*readers, *["the kubelet"] * self.kubelet_is_due])
        self._due.tell(self.report, dry_run=self.changes.dry_run)

    @once
    def settings(self) -> ClusterSettings:
        api = self.api if self.installed.is_control_plane or self.options.kubeconfig else None
        return settings_of(self.configuration, self.installed, api, self.request.folder)

    @property
    def due(self) -> list[Held]:
        """Without the kubelet's."""
        return self._due.leaves

    @property
    def kubelet_is_due(self) -> bool:
        """Also if a killed run had begun to renew it."""
        return self._due.kubelet or str(self.layout.kubeconfig("kubelet")) in self._begun

    @property
    def is_repair(self) -> bool:
        return self._due.is_repair

    @property
    def old_loopback(self) -> x509.Certificate | None:
        """The API server's loopback certificate, if the server has to be restarted for a new one."""
        return self._due.loopback if self._due.restarts_api_server(self._cp) else None

    @property
    def changes_control_plane(self) -> bool:
        return bool(self.due or self.old_loopback or self.is_resuming)

    @property
    def replaced(self) -> list[Path]:
        """The files of this run, and of the killed one that it finishes."""
        return [want.path for want in (*self.new_files(), *(self.journal.before() if self.request.restart else ()))]

    @once
    def is_resuming(self) -> bool:
        return self.request.restart and "steps" in self.journal.notes

    @property
    def revives_pods(self) -> bool:
        """Whether this run mends the last thing that may have kept the control plane down."""
        kubelet = self.installed.is_control_plane and self._kubelet_is_out_of_date
        return (self.kubelet_is_due if kubelet else self.is_repair) and not self.leaves_expired

    @once
    def leaves_expired(self) -> bool:
        """Whether the API server will still be out of reach, as when certificates are renewed one by one."""
        others = [name for name in _VITAL if name not in (each.name for each in self.due)]
        return any(
            each.certificate and checks.is_out_of_date(each.certificate)
            for each in renewal.leaves(self._cp, self.changes.read, others)
        )

    def mounters(self) -> list[mounters.Mounter]:
        return mounters.find(
            self.machine,
            self.machine.runtime(self.earlier.registration.cri_socket)
            if not self.request.restart
            else self.rollout.runtime,
            self.installed,
            self.replaced,
        )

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
        current = current_certificate(self.machine.kubelet_unit.effective_flags(), self.layout)
        wants = credentials(current, self.layout, replace(access, certificate=pair[0], key=pair[1]))
        config = renewal.with_rotating(self.layout.kubeconfig("kubelet"), current, read)
        return [*(want for want in wants if want.path != config.path), config]

    @once
    def _cp(self) -> ControlPlane:
        return files_of(self.settings, self.layout)

    @once
    def _due(self) -> Due:
        """`all` leaves the kubelet to rotate its own certificate, for as long as it can."""
        request, installed, read = self.request, self.installed, self.changes.read
        held = asked_for(request, self._cp, read, self._begun)
        if request.name == "all" and installed.is_node and not installed.is_control_plane:
            held = [each for each in held if each.certificate]
        if request.name == "all" and request.restart and self._kubelet_is_out_of_date:
            held.append(renewal.held(KUBELET_CONF, self._cp, read))
        return Due(request, held, self._begun, installed, self.machine)

    @once
    def _kubelet_is_out_of_date(self) -> bool:
        access = self.installed.kubeconfigs.get("kubelet")
        return any(map(checks.is_out_of_date, keys.certificates_in(access.certificate if access else None)[:1]))

    @once
    def _begun(self) -> set[str]:
        """The files that a killed run was replacing. One of them may be a certificate without its key."""
        noted = self.rollout.steps if self.is_resuming else []
        return {file for step in noted if not step["done"] for file in step["paths"]}

    @once
    def _new(self) -> dict[str, list[File]]:
        return self._due.files(self._cp, self.changes.read, guessed=self.settings.guessed)

    @once
    def _signs_for_kubelet(self) -> bool:
        return not self.request.token and self.changes.read(certificates.CATALOG["ca"].paths(self._cp)[1]) is not None

    def _request(self) -> tuple[bytes, bytes]:
        """kubelet.conf says which server to trust, so a token needs no pin."""
        own, name, token = self.installed.kubeconfigs["kubelet"], self.installed.name, self.request.token
        api = self.machine.api(replace(own, token=token, certificate=b"", key=b"") if token else own)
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
        if not self.installed.is_control_plane or self.machine.disk.resolve(folder) == self.machine.disk.resolve(own):
            return
        if self.request.restart or self.kubelet_is_due or any(each.path.suffix == ".conf" for each in self.due):
            cause = f"this control plane's certificates are in {own}, not in {folder}"
            fix = "for another folder, add --no-restart, and name a certificate that is in it"
            raise InputError(Problem(code="InvalidFlag", cause=cause, fix=fix))

    def _check_signer(self) -> None:
        expired = self.kubelet_is_due and self._kubelet_is_out_of_date
        if expired and not (self._signs_for_kubelet or self.request.token):
            cause = "the kubelet's certificate is out of date, and the key of the cluster's CA is not on this machine"
            source = Source(str(self.layout.kubeconfig("kubelet")))
            raise PreflightError(Problem(code="TokenNeeded", cause=cause, fix=_NEW_TOKEN, source=source))
