"""Sends every request to Label Studio, including the SDK's own, and makes sure that each one ends.

The SDK's retries are switched off, because they repeat a POST after any server error. httpx retries only
failed connections, and limits only silence, so it would wait for ever on an answer that trickles in.
"""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from time import sleep
from typing import Any

import httpx
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from alloop.errors import AlloopError, PassingError
from alloop.progress import announce, progress
from alloop.studio.failures import BusyError, raise_on_failure
from alloop.studio.server import LOCAL, Server

ANSWER_SECONDS = 600.0  # for an answer that keeps trickling in, which no timeout on silence would end
LONGEST_PAUSE = 60  # seconds; a command that must wait longer ends, to free the project's lock
LONGEST_ABSENCE = 6 * 3600  # a wrong date in `Retry-After` must not stop `watch` for good
TRIES = 5

# For each address, the time until which the server has asked for no requests. Connections share it.
_not_before: dict[str, float] = {}


class Connection(httpx.Client):
    """An HTTP client that returns only successful responses, and raises one of alloop's errors otherwise."""

    def __init__(
        self, server: Server, timeout: httpx.Timeout, renewed_login: Callable[[], Mapping[str, str]]
    ) -> None:
        try:
            super().__init__(timeout=timeout, follow_redirects=False, trust_env=server.name != LOCAL)
        except (ImportError, ValueError, httpx.InvalidURL):
            raise AlloopError(
                "The proxy that HTTP_PROXY, HTTPS_PROXY or ALL_PROXY names cannot be used. "
                "Name an http:// one, or unset them."
            ) from None
        self._server, self._renewed_login = server, renewed_login

    @progress("Waiting for Label Studio")
    def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        for _ in range(TRIES):
            self._wait_as_asked()
            response = self._exchange(request)
            if response.status_code == 401 and request.headers.get("Authorization", "").startswith("Bearer"):
                # A personal token is exchanged for an access token, which expires after five minutes by the
                # server's clock.
                request.headers.update(self._renewed_login())
                response = self._exchange(request)
            if (pause := _retry_after(response)) is None:
                raise_on_failure(response, self._server)
                return response
            _not_before[self._server.url] = time.time() + pause
            if _may_have_been_carried_out(response):
                raise BusyError(f"{self._server} is busy, and is asking alloop to wait (503).")
        raise PassingError(f"{self._server} keeps asking alloop to wait ({response.status_code}).")

    def _wait_as_asked(self) -> None:
        until = _not_before.get(self._server.url, 0)
        pause = until - time.time()
        if pause > LONGEST_PAUSE:
            moment = time.strftime("%H:%M:%S", time.localtime(math.ceil(until)))
            raise PassingError(f"{self._server} asks to be left alone until {moment}.")
        if pause > 0:
            announce(f"{self._server} is busy. Waiting {math.ceil(pause)} s, as it asks.")
            sleep(pause)
        _not_before.pop(self._server.url, None)

    def _exchange(self, request: httpx.Request) -> httpx.Response:
        deadline, content = time.monotonic() + ANSWER_SECONDS, bytearray()
        try:
            with closing(super().send(request, stream=True)) as response:
                for piece in response.iter_raw():
                    content += piece
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("too slow")
            return httpx.Response(
                response.status_code, headers=response.headers, content=bytes(content), request=request
            )
        except httpx.TimeoutException:
            raise PassingError(f"{self._server} did not answer in time.") from None
        except httpx.HTTPError as error:
            raise PassingError(
                f"{self._server} cannot be reached ({error}).",
                "Check that it is running at that address, then run the command again.",
            ) from None


def _may_have_been_carried_out(response: httpx.Response) -> bool:
    """Return whether sending the request again could create something twice.

    A 429 means that the request was refused, but a proxy can answer 503 after it has passed the request on.
    Renewing a token creates nothing.
    """
    request = response.request
    creates = request.method == "POST" and not request.url.path.endswith("/token/refresh/")
    return creates and response.status_code == 503


def _retry_after(response: httpx.Response) -> float | None:
    """Return the seconds that the server asks alloop to wait before a retry, or None if it does not ask."""
    if response.status_code not in (429, 503):
        return None
    try:
        return min(Retry().parse_retry_after(response.headers.get("Retry-After", "")), LONGEST_ABSENCE)
    except (InvalidHeader, ValueError):
        return None
