"""The URLs of servers and proxies, which may hold a user and a password."""

import base64
from contextlib import suppress
from urllib.parse import unquote_to_bytes, urlsplit

from joinctl.errors import InputError, Problem

PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")


def split_url(url: str) -> tuple[str, str]:
    """The server, with any user and password, and what to ask it for."""
    without_login(url)
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}", (parts.path or "/") + (f"?{parts.query}" if parts.query else "")


def without_login(url: str, schemes: tuple[str, ...] = ("https", "http")) -> tuple[str, str]:
    """The URL, and apart from it any USER:PASSWORD. An error shows no part of it, since it may be a secret."""
    with suppress(ValueError):
        parts = urlsplit(url)
        login, _, host = parts.netloc.rpartition("@")
        if parts.scheme in schemes and parts.hostname and parts.port != 0:
            return parts._replace(netloc=host).geturl(), login
    whose = "proxy" if schemes == PROXY_SCHEMES else "server"
    fix = f"write SCHEME://HOST[:PORT] with one of {', '.join(schemes)}, and percent-encode a password's punctuation"
    raise InputError(Problem(code="InvalidURL", cause=f"the URL of the {whose} cannot be used", fix=fix))


def basic_auth(login: str) -> str:
    user, _, password = login.partition(":")
    return f"Basic {base64.b64encode(unquote_to_bytes(f'{user}:{password}')).decode()}"
