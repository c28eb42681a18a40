"""Certificates that have expired, or soon will."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from joinctl.components.certificates import loopback
from joinctl.errors import Problem, Source
from joinctl.inputs.own_report import counting
from joinctl.machine import Machine
from joinctl.pki.checks import is_ca
from joinctl.pki.keys import certificate_pem, common_name, load_certificates

_RENEW = "on its control plane, run `joinctl certs renew all`; with an external CA, have that issue a new one"
_RENEW_COPY = "copy a current admin.conf over it, or make a new one with `joinctl kubeconfig user --client-name NAME`"
_RENEW_CA = "run `joinctl certs renew {}` on a control plane: renewing the certificates that it signed does not help"
_RENEW_KUBELET = (
    "run `joinctl certs renew kubelet.conf`; on a worker, once it has expired, add --token with what "
    "`joinctl token create` prints on a control plane"
)


def findings(
    pem: bytes, name: str, now: datetime, within: timedelta, *, rotates: bool = False, own: bool = True
) -> Iterator[Problem]:
    """A certificate that `rotates` is renewed by nine tenths of its life, however short, so is overdue only then."""
    source = Source(name)
    try:
        certificates = load_certificates(pem)
    except ValueError:
        yield Problem(code="CertificateUnreadable", cause="it holds no certificate", fix="restore it", source=source)
        return
    certificate = counting(certificates)
    start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    who = f"the certificate of {common_name(certificate)}"
    fix = renewal(name, is_ca=is_ca(certificate), is_kubelets=rotates, is_own=own)
    if now < start:
        cause = f"{who} is not valid before {start:%Y-%m-%d %H:%M} UTC"
        yield Problem(
            code="CertificateDates",
            cause=cause,
            fix=f"check this machine's clock; if it is right, {fix}",
            source=source,
        )
    else:
        soon = min(within, (end - start) / 10) if rotates else within
        yield from (replace(problem, source=source) for problem in ending(who, end, now, soon, fix))


def ending(who: str, end: datetime, now: datetime, within: timedelta, fix: str) -> Iterator[Problem]:
    date = f"{end:%Y-%m-%d %H:%M} UTC"
    if now > end:
        yield Problem(code="CertificateExpired", cause=f"{who} expired on {date}", fix=fix)
    elif end - now < within:
        hours = (end - now) // timedelta(hours=1)
        cause = f"{who} expires in {f'{hours // 24} days' if hours >= 48 else f'{hours} h'}, on {date}"
        yield Problem(code="CertificateExpiring", cause=cause, fix=fix, warning=True)


def renewal(file: str, *, is_ca: bool, is_kubelets: bool, is_own: bool = True) -> str:
    ca = "etcd-ca" if file.endswith("etcd/ca.crt") else "front-proxy-ca" if "front-proxy" in file else "ca"
    return _RENEW_CA.format(ca) if is_ca else _RENEW_KUBELET if is_kubelets else _RENEW if is_own else _RENEW_COPY


def loopback_findings(machine: Machine, now: datetime, within: timedelta) -> Iterator[Problem]:
    """For the certificate with which this machine's API server calls itself. It is in no file."""
    if certificate := loopback(machine):
        fix = "run `joinctl certs renew apiserver`, which restarts the API server so that it makes a new one"
        for problem in findings(certificate_pem(certificate), "kube-apiserver (its loopback certificate)", now, within):
            yield replace(problem, fix=fix)
