"""Trusting a server as the Kubernetes components do, whose TLS is Go's."""

import ctypes
import os
import re
import ssl
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from joinctl.config.kubeconfig import Access
from joinctl.errors import InputError, Problem, TrustError

T = TypeVar("T")
_MFD_CLOEXEC = 1
_DATES, _OTHER_ISSUER = (9, 10), (7, 18, 19, 20)  # OpenSSL's verification codes.
_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",  # Debian, Ubuntu, Flatcar
    "/etc/pki/tls/certs/ca-bundle.crt",  # RHEL, Amazon Linux
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  # Fedora
    "/etc/ssl/ca-bundle.pem",  # SUSE
)
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", re.DOTALL)


class Trust:
    """Tries the CA bundle, then each of its CAs alone, until one accepts the server.

    Go tries every CA that has the issuer's name. OpenSSL stops at the first, unless key identifiers tell them apart,
    and a CA in rotation has the name of the one that it replaces.
    """

    def __init__(self, access: Access) -> None:
        each = _CERTIFICATE.findall(access.ca)
        self._server = access.server
        self._contexts = [_context(replace(access, ca=ca)) for ca in [access.ca, *(each if len(each) > 1 else [])]]

    def attempt(self, connect: Callable[[ssl.SSLContext], T]) -> T:
        """Raises TrustError. A handshake that fails has sent no request, so it is safe to repeat."""
        refusals = []
        for context in self._contexts:
            try:
                result = connect(context)
            except ssl.SSLCertVerificationError as error:
                refusals.append(error)
            else:
                self._contexts = sorted(self._contexts, key=lambda other: other is not context)
                return result
        # The CA that did sign the certificate knows best what is wrong with it.
        raise self._refusal(min(refusals, key=lambda error: error.verify_code in _OTHER_ISSUER))

    def _refusal(self, error: ssl.SSLCertVerificationError) -> TrustError:
        cause = f"the certificate of {self._server} was refused: {error.verify_message}"
        if error.verify_code in _DATES:
            fix = "check this machine's clock, and the certificate's dates"
            return TrustError(Problem(code="CertificateDates", cause=cause, fix=fix))
        fix = "check the address, and that the server's certificate names it and comes from this cluster's CA"
        return TrustError(Problem(code="ServerUntrusted", cause=cause, fix=fix))


def _context(access: Access) -> ssl.SSLContext:
    """Python 3.13's strict profile would refuse CAs that every Kubernetes component accepts."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        if access.insecure:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif access.ca:
            context.load_verify_locations(cadata=access.ca.decode("ascii", "ignore"))
        else:
            _trust_system(context)
        if access.certificate:
            # OpenSSL wants a path. This one is in memory, so even a killed run leaves no key behind.
            with os.fdopen(_memory_file(), "wb", buffering=0) as file:
                file.write(access.certificate + b"\n" + access.key)
                context.load_cert_chain(f"/proc/self/fd/{file.fileno()}", password=lambda: b"")
    except ssl.SSLError as error:
        cause = f"the certificates or the key for {access.server} cannot be used: {error.reason or error}"
        raise InputError(Problem(code="InvalidKubeconfig", cause=cause, fix="check that they are PEM")) from None
    return context


def _trust_system(context: ssl.SSLContext) -> None:
    """A bundled OpenSSL does not know where this system keeps its CAs."""
    context.load_default_certs()
    if not os.environ.get("SSL_CERT_FILE") and (bundle := next(filter(os.path.isfile, _SYSTEM_BUNDLES), None)):
        context.load_verify_locations(bundle)


def _memory_file() -> int:
    """A Python that was built for an old glibc, as conda's is, has no `os.memfd_create`."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"client", _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor
