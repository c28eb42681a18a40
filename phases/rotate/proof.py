"""Evidence, from every server itself, that it takes a credential of one key and refuses one of the other."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from joinctl.change import key_reports
from joinctl.change.observed import Observed
from joinctl.change.rotation import copies
from joinctl.cluster.api import path
from joinctl.cluster.rotation_record import AUTHENTICATION
from joinctl.components.probes import local_api, new_token
from joinctl.config.control_plane import API_SERVER
from joinctl.config.kubeconfig import Access
from joinctl.engine.waiting import NotYet
from joinctl.etcd.client import credentials
from joinctl.inputs.cluster import connect_etcd
from joinctl.manifests import health, reading
from joinctl.node.etcd_members import voters
from joinctl.objects.core import SYSTEM
from joinctl.objects.rotation import ENCRYPTION, SERVICE_ACCOUNT, Rotation
from joinctl.phases.change.run import ChangeRun
from joinctl.pki import certificates, keys, signing, token_keys

Run = ChangeRun[Any, Any]
_UNPROVEN, _ACCEPTED = "RotationUnproven", "OldKeyAccepted"
_FIX = "run `joinctl apply` there, and see that no flag of it names another file; then run this again"
_NOBODY = "joinctl:probe"  # No role is bound to it.
# Where others learn a CA: pods from their namespace, and aggregated APIs from the API servers.
_PASSED_ON = {"ca": path("ConfigMap", "kube-root-ca.crt", SYSTEM), "front-proxy-ca": AUTHENTICATION}


def wait_until_trusted(run: Run, rotation: Rotation) -> None:
    """Before anything writes or signs with the new key."""
    _wait(run, _UNPROVEN, partial(_have_same_keys if rotation.subject == ENCRYPTION else _trust, run, rotation))


def wait_until_refused(run: Run, rotation: Rotation) -> None:
    """A refusal counts only from a server that accepts the same credential under the key that stays."""

    def probe() -> None:
        _accept(run, rotation)
        for name in (name for name, is_accepted in _answers(run, rotation, staying=False) if is_accepted):
            raise NotYet(f"{name} still accepts a credential of the key that was dropped", code=_ACCEPTED, fix=_FIX)

    _wait(run, _ACCEPTED, probe)


def _wait(run: Run, code: str, probe: Callable[[], None]) -> None:
    if code not in run.report.ignored:
        run.machine.clock.until(probe, timeout=run.change.timeouts.kubernetes_api_call, interval=1)


def _now(run: Run) -> Observed:
    """With no API server there would seem to be no other control plane."""
    if error := (now := run.now(run.change.timeouts.kubernetes_api_call)).ask.unreachable():
        raise error
    return now


def _have_same_keys(run: Run, _rotation: Rotation) -> None:
    now = _now(run)
    own = key_reports.of(now.running_server.encryption)
    for peer in (peer for peer in now.ask.peers() if peer.keys != own):
        raise NotYet(f"{peer.name} does not report the keys that this control plane has", code=_UNPROVEN, fix=_FIX)


def _trust(run: Run, rotation: Rotation) -> None:
    _accept(run, rotation)
    if target := _PASSED_ON.get(rotation.subject):
        found = (run.objects.api().get(target) or {}).get("data") or {}
        if not any(rotation.staying.strip() in text for text in found.values()):
            cause = f"the ConfigMap {target.rpartition('/')[2]} does not have the new CA"
            raise NotYet(cause, code=_UNPROVEN, fix="see `joinctl doctor`, and that no flag names another file")


def _accept(run: Run, rotation: Rotation) -> None:
    for name in (name for name, is_accepted in _answers(run, rotation, staying=True) if not is_accepted):
        raise NotYet(f"{name} does not accept a credential of the key that is to stay", code=_UNPROVEN, fix=_FIX)


def _answers(run: Run, rotation: Rotation, *, staying: bool) -> Iterator[tuple[str, bool]]:
    """Each server, and whether it lets in a credential that is made for the occasion and never stored."""
    now, machine = _now(run), run.machine
    pki, own = now.installed.certificates_dir, now.pod(API_SERVER)
    copy = copies.opened(rotation, pki, now.read)
    key, public = (copy.staying, rotation.staying) if staying else (copy.going, rotation.going)
    if rotation.subject == "etcd-ca":
        etcd = connect_etcd(machine, now.installed)
        tried = machine.etcd(_client(credentials(pki, now.read), _NOBODY, key, public), ())
        yield from ((f"etcd on {each.name}", bool(tried.status(each))) for each in voters(etcd.members()))
        return
    admin, headers = local_api(machine, "admin").access, {}
    if rotation.subject == SERVICE_ACCOUNT:
        access = Access(server="", ca=admin.ca, token=token_keys.signed_anew(new_token(machine), keys.load_key(key)))
    elif rotation.subject == "ca":
        access = _client(admin, _NOBODY, key, public)
    else:
        name, header = (
            reading.flag(own, API_SERVER, f"requestheader-{each}").split(",")[0]
            for each in ("allowed-names", "username-headers")
        )
        access, headers = _client(admin, name or _NOBODY, key, public), {header: _NOBODY}
    for node, pod in {now.installed.name: own, **{peer.name: peer.server.pod for peer in now.ask.peers()}}.items():
        if not pod:
            raise NotYet(f"{node} shows no API server", code=_UNPROVEN, fix="run `joinctl doctor` there")
        transport = machine.transport(health.local_access(access, pod), direct=True)
        answer = transport.request("GET", "/api", headers=headers)
        answer.raise_if_busy(f"the API server of {node} answered with: {answer.message}", "run `joinctl doctor` there")
        yield f"the API server of {node}", answer.status != 401


def _client(trusting: Access, name: str, issuer_key: bytes, issuer: str) -> Access:
    key = keys.new_key()
    authority = signing.Authority(certificate=keys.load_certificates(issuer.encode())[0], key=keys.load_key(issuer_key))
    made = signing.issue(key, keys.subject(name), authority, usages=[certificates.CLIENT], seconds=600)
    return Access(server="", ca=trusting.ca, certificate=keys.certificate_pem(made), key=keys.key_pem(key))
