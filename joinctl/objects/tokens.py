"""Bootstrap tokens: their text, their Secret, and their signature on `cluster-info`."""

import base64
import hmac
import re
import secrets
import string
from datetime import datetime, timedelta, timezone

from joinctl.config.model import BootstrapToken
from joinctl.engine.wants import Json

SECRET_TYPE = "bootstrap.kubernetes.io/token"
SECRET_PREFIX = "bootstrap-token-"
DEFAULT_TTL = 24 * 3600
_USAGE = "usage-bootstrap-"


def generate() -> str:
    text = "".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(22))
    return f"{text[:6]}.{text[6:]}"


def is_token(text: str) -> bool:
    return re.fullmatch(r"[a-z0-9]{6}\.[a-z0-9]{16}", text) is not None


def secret(token: BootstrapToken, now: datetime) -> Json:
    identifier, _, password = token.token.partition(".")
    ttl = DEFAULT_TTL if token.ttl is None else token.ttl
    expires = _time(token.expires) if token.expires else now + timedelta(seconds=ttl) if ttl > 0 else None
    data = {
        "token-id": identifier,
        "token-secret": password,
        "description": token.description,
        "expiration": f"{expires.astimezone(timezone.utc):%Y-%m-%dT%H:%M:%SZ}" if expires else "",
        "auth-extra-groups": ",".join(token.groups),
        **{_USAGE + usage: "true" for usage in token.usages},
    }
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": SECRET_PREFIX + identifier, "namespace": "kube-system"},
        "type": SECRET_TYPE,
        "data": {key: base64.b64encode(value.encode()).decode() for key, value in data.items() if value},
    }


def from_secret(value: Json) -> BootstrapToken:
    """Raises ValueError for a Secret that the API server would not take as a token."""
    name = value.get("metadata", {}).get("name", "")
    data = {
        key: base64.b64decode(text or "").decode(errors="replace") for key, text in (value.get("data") or {}).items()
    }
    token = f"{data.get('token-id')}.{data.get('token-secret')}"
    if not is_token(token) or name != SECRET_PREFIX + data["token-id"]:
        raise ValueError(f"the Secret {name} does not hold a bootstrap token of that ID")
    expires = data.get("expiration") or None
    if expires:
        _time(expires)
    return BootstrapToken(
        token=token,
        description=data.get("description", ""),
        expires=expires,
        usages=tuple(
            sorted(key.removeprefix(_USAGE) for key in data if key.startswith(_USAGE) and data[key] == "true")
        ),
        groups=tuple(filter(None, data.get("auth-extra-groups", "").split(","))),
    )


def signature(token: str, content: str) -> str:
    """A JWS with its payload left out. It is checked by comparing text, so the header must be exactly this."""
    identifier, _, password = token.partition(".")
    header = _encoded(f'{{"alg":"HS256","kid":"{identifier}"}}'.encode())
    mac = hmac.digest(password.encode(), f"{header}.{_encoded(content.encode())}".encode(), "sha256")
    return f"{header}..{_encoded(mac)}"


def _encoded(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def _time(text: str) -> datetime:
    """RFC 3339, to the second."""
    return datetime.strptime(re.sub(r"\.\d+", "", text), "%Y-%m-%dT%H:%M:%S%z")
