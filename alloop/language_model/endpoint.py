"""Reads the server's address and key from the environment, and keeps the secrets out of messages."""

import os
import re
from base64 import b64encode
from dataclasses import dataclass, field
from ipaddress import ip_address
from urllib.parse import parse_qsl, unquote, urlsplit

import httpx2

from alloop.errors import AlloopError

_EXAMPLE = "such as http://localhost:11434/v1 for Ollama, or https://api.openai.com/v1"
_TELLING_PART = 8  # So many characters of a secret in a row are hidden, since servers quote parts of keys.
_SHORTEST_REAL_KEY = 16  # Shorter keys are often placeholders, such as "ollama", which a text may contain.
_HIDDEN = "[hidden]"


@dataclass(frozen=True)
class Endpoint:
    url: str = field(repr=False)  # It has no user, password or query.
    key: str = field(repr=False)
    login: tuple[str, str] | None = field(repr=False)
    query: dict[str, str] = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)

    @classmethod
    def from_environment(cls) -> "Endpoint":
        # No error quotes a variable, because a key may have been pasted into the wrong one.
        url, key = (os.environ.get(name, "").strip() for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY"))
        if not url:
            raise AlloopError(
                "OPENAI_BASE_URL is not set, and alloop sends texts only to a server that you name. "
                f"Set it to the server's address, {_EXAMPLE}."
            )
        if not _is_address(url):
            escaping = " In a password, write / as %2F, ? as %3F and # as %23." if "@" in url else ""
            raise AlloopError(
                f"OPENAI_BASE_URL should be an address that starts with http:// or https://, {_EXAMPLE}."
                f"{escaping}"
            )
        parts = urlsplit(url)
        path = parts.path.rstrip("/")
        if path.endswith("/chat/completions"):
            raise AlloopError("OPENAI_BASE_URL should end before /chat/completions, which alloop adds.")
        # The `openai` library reads the other three variables by itself, and sends them as headers.
        headers = [line.strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")]
        ids = {name: [os.environ.get(name, "")] for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID")}
        for name, lines in {"OPENAI_API_KEY": [key], "OPENAI_CUSTOM_HEADERS": headers, **ids}.items():
            if not all(line.isascii() and line.isprintable() for line in lines):
                raise AlloopError(
                    f"{name} has characters that cannot be sent, such as a line break. Copy it again."
                )

        login = (unquote(parts.username or ""), unquote(parts.password or ""))
        query = dict(parse_qsl(parts.query, keep_blank_values=True))
        header_values = [line.partition(":")[2].strip() for line in headers]
        secrets = [key, *login, *query.values(), *header_values]
        if any(login):
            secrets.append(_basic_token(login))
        return cls(
            f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}",
            key,
            login if any(login) else None,
            query,
            tuple(filter(None, secrets)),
        )

    @property
    def address(self) -> str:
        """The address in a form that is safe to print."""
        return self.without_keys(self.url)

    @property
    def is_local(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            return ip_address(host).is_loopback or ip_address(host).is_unspecified
        except ValueError:
            return host.rstrip(".").rpartition(".")[2] == "localhost"

    def without_keys(self, text: str) -> str:
        """Hide each whole key, and leave a text that merely resembles one as it is."""
        for secret in self.secrets:
            if len(secret) >= _SHORTEST_REAL_KEY:
                text = text.replace(secret, _HIDDEN)
        return text

    def without_secrets(self, message: str) -> str:
        """Hide every secret in a server's or a library's message, and every word that has a part of one."""
        for secret in sorted(self.secrets, key=len, reverse=True):
            message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", _HIDDEN, message)
        parts = {
            secret[start : start + _TELLING_PART]
            for secret in self.secrets
            for start in range(len(secret) - _TELLING_PART + 1)
        }
        parts.add("***")  # OpenAI quotes a key's two ends, with stars between them.
        return re.sub(r"\S+", lambda word: _HIDDEN if any(p in word[0] for p in parts) else word[0], message)


def _basic_token(login: tuple[str, str]) -> str:
    """Return a user and password in the form in which they travel, and in which a server may quote them."""
    return b64encode(":".join(login).encode()).decode()


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        # An `@` after the host means that a password has an unescaped `/`, `?` or `#`. The user's name would
        # then be taken for the host.
        misread = "@" in parts.path + parts.fragment + parts.query or parts.port == 0
        httpx2.URL(url).host.encode("idna")  # This fails on a name that DNS could not look up.
    except (ValueError, httpx2.InvalidURL):
        return False
    return parts.scheme in ("http", "https") and bool(parts.hostname) and not misread and " " not in url
