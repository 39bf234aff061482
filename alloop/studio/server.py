"""Chooses between the user's own Label Studio server and the local one."""

import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import httpx

from alloop.errors import AlloopError, PassingError
from alloop.studio.local import LocalStudio

LOCAL = "local"


@dataclass(frozen=True)
class Server:
    name: str  # its address, or LOCAL for the local server, whose port may change
    url: str
    token: str = field(repr=False)

    def __str__(self) -> str:
        return f"Label Studio at {self.url}"


def local_server() -> Server:
    studio = LocalStudio()
    if (url := studio.url()) is None:
        raise PassingError(
            "The local Label Studio is not running.",
            "Run `alloop studio start`, name your own server with LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY, "
            "or use files (`--to FILE`, `--from FILE`).",
        )
    return Server(LOCAL, url, studio.login().token)


def find_server() -> Server:
    """Return the user's own server if the environment names one, and otherwise the local one."""
    url, token = (os.environ.get(f"LABEL_STUDIO_{name}", "").strip() for name in ("URL", "API_KEY"))
    if not url and not token:
        return local_server()
    if not url or not token:
        raise AlloopError(
            f"LABEL_STUDIO_{'API_KEY' if url else 'URL'} is not set. Set both LABEL_STUDIO_URL and "
            "LABEL_STUDIO_API_KEY to use your own server, or neither to use the local one."
        )
    if not _is_plain_address(url):
        raise AlloopError(
            "LABEL_STUDIO_URL should be the server's address alone, such as http://localhost:8080."
        )
    if not (token.isascii() and token.isprintable()):
        raise AlloopError("LABEL_STUDIO_API_KEY has characters that no token has. Copy it again.")
    return Server(url.rstrip("/"), url.rstrip("/"), token)


def _is_plain_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        extras = parts.username or parts.query or parts.fragment or parts.port == 0
        httpx.URL(url).host.encode("idna")  # This fails on a name that DNS could not look up.
    except (ValueError, httpx.InvalidURL):
        return False
    return parts.scheme in ("http", "https") and bool(parts.hostname) and not extras
