"""Checks tokens, pins, the certificate key and discovery. None of them is ever quoted."""

import re
from collections.abc import Sequence

from joinctl.config import model
from joinctl.schema import values
from joinctl.validation import addresses
from joinctl.validation.findings import Findings

_TOKEN = re.compile(r"[a-z0-9]{6}\.[a-z0-9]{16}")
_GROUP = re.compile(r"system:bootstrappers:[a-z0-9:-]{0,255}[a-z0-9]")
_PIN = re.compile(r"sha256:[0-9a-f]{64}", re.IGNORECASE)


def check_token(found: Findings, field: str, token: str) -> None:
    if not _TOKEN.fullmatch(token):
        fix = "write 6 lower-case letters or digits, a dot, and 16 more, as `joinctl token create` prints"
        found.invalid("InvalidToken", field, token, "a bootstrap token", _spaces(token) or fix, secret=True)


def check_certificate_key(found: Findings, key: str) -> None:
    if key and not re.fullmatch("[0-9a-fA-F]{64}", key):
        fix = _spaces(key) or "write 64 hexadecimal digits, as `joinctl certs certificate-key` prints"
        found.invalid("InvalidCertificateKey", "certificateKey", key, "a certificate key", fix, secret=True)


def check_bootstrap_tokens(found: Findings, tokens: Sequence[model.BootstrapToken]) -> None:
    seen = set()
    for index, token in enumerate(tokens):
        with found.inside("bootstrapTokens", index):
            if token.token:
                check_token(found, "token", token.token)
            if _TOKEN.fullmatch(token.token) and token.token[:6] in seen:
                found.add("InvalidToken", "token", "has the ID of an earlier token", "give each token its own")
            seen.add(token.token[:6])
            _check_lifetime(found, token)
            with found.inside("usages"):
                for position, usage in enumerate(token.usages):
                    found.one_of(position, usage, ("signing", "authentication"))
            with found.inside("groups"):
                for position, group in enumerate(token.groups):
                    if not _GROUP.fullmatch(group):
                        fix = "write system:bootstrappers: and then lower-case letters, digits, ':' and '-'"
                        found.invalid("InvalidValue", position, group, "a bootstrap group", fix)
            if "authentication" not in token.usages:
                fix = "add authentication: every token has groups, which mean nothing without it"
                found.add("InvalidValue", "usages", "lacks authentication", fix)


def _check_lifetime(found: Findings, token: model.BootstrapToken) -> None:
    if token.expires is None:
        return
    if token.ttl is not None:
        found.add("ConflictingFields", "expires", "is set along with ttl", "keep one of them")
    try:
        values.written("Time", token.expires)
    except ValueError:
        found.invalid("InvalidValue", "expires", token.expires, "a time", "write it as 2030-01-31T12:00:00Z")


def check_discovery(found: Findings, discovery: model.Discovery) -> None:
    """Whether discovery is there at all, and pinned, is for the caller: single phases need neither."""
    by_token = discovery.bootstrap_token
    if by_token and discovery.file:
        found.add("ConflictingFields", "file", "is set along with discovery by token", "keep one of them")
    if by_token:
        with found.inside("bootstrapToken"):
            _check_token_discovery(found, by_token)
    if discovery.file:
        with found.inside("file"):
            path = discovery.file.kube_config_path
            if not path or ("://" in path and not path.lower().startswith("https://")):
                fix = "give a kubeconfig's path, or an https:// address"
                found.invalid("InvalidPath", "kubeConfigPath", path, "a path or an HTTPS address", fix, secret=True)
    if discovery.tls_bootstrap_token not in ("", by_token and by_token.token):
        check_token(found, "tlsBootstrapToken", discovery.tls_bootstrap_token)


def _check_token_discovery(found: Findings, discovery: model.TokenDiscovery) -> None:
    if discovery.token:
        check_token(found, "token", discovery.token)
    if discovery.api_server_endpoint:
        addresses.check_endpoint(found, "apiServerEndpoint", discovery.api_server_endpoint, needs_port=True)
    with found.inside("caCertHashes"):
        for index, pin in enumerate(discovery.ca_cert_hashes):
            if not _PIN.fullmatch(pin):
                fix = "write sha256: and 64 hexadecimal digits, as `joinctl token create --print-join-command` prints"
                # A certificate key looks much like a pin, and is sometimes pasted in its place.
                found.invalid("InvalidPin", index, pin, "a CA pin", _spaces(pin) or fix, secret=True)


def _spaces(text: str) -> str:
    return "remove the space or line break around it" if text != text.strip() else ""
