"""Sends one chat request through the `openai` library, which also retries it.

The library would follow redirects, and would retry after a timeout or an error that cannot pass. The HTTP
client that it is given here prevents those. Its exceptions never leave this module, since they can hold the
key.
"""

import logging
import re
import threading
from contextlib import suppress
from dataclasses import replace
from typing import Any

import httpx2
import openai
from pydantic import ValidationError

from alloop.errors import AlloopError, PassingError
from alloop.language_model.complaints import NO_STATUS, Complaint
from alloop.language_model.completions import Completion
from alloop.language_model.endpoint import Endpoint
from alloop.language_model.exchange import Failure
from alloop.wording import duration, gist

CONNECT_SECONDS = 10.0
REPLY_SECONDS = 600.0  # A local server may first load the model, and then take the requests one at a time.
RETRIES_WHEN_BUSY = 5  # Without a `Retry-After`, the library's pauses add up to about 15 seconds.
RETRIES_AFTER_ERRORS = 2
# If a program turns logging on, these log each address with its query, and each response's headers.
_LOGGERS = ("httpx2", "httpcore2.http11", "openai._base_client")
_BROKEN_OFF = (httpx2.ReadError, httpx2.WriteError, httpx2.RemoteProtocolError, httpx2.DecodingError)


class StoppedError(openai.OpenAIError):
    """The run allows no more, so the request was not sent. The library never retries an `OpenAIError`."""


class _GaveUpError(openai.OpenAIError):
    """Carries a network error past the library's retries."""


class _Client(httpx2.Client):
    """Sees each attempt at a request, and tells the library whether to make another."""

    def __init__(self, endpoint: Endpoint) -> None:
        limits = httpx2.Limits(max_connections=None)  # The caller limits the number of requests.
        # A client with a transport of its own uses no proxy, so texts for this machine stay on it.
        direct = httpx2.HTTPTransport(limits=limits) if endpoint.is_local else None
        super().__init__(auth=endpoint.login, follow_redirects=False, limits=limits, transport=direct)
        self.stopped = False
        self.resting: set[threading.Thread] = set()

    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        thread = threading.current_thread()
        self.resting.discard(thread)
        if self.stopped:
            raise StoppedError
        retries = int(request.headers.get("x-stainless-retry-count", 0))
        try:
            response = super().send(request, **options)
        except httpx2.RequestError as error:
            # After a timeout the server may still be at work, and would bill a second attempt as well.
            if isinstance(error, httpx2.ReadTimeout) or retries >= RETRIES_AFTER_ERRORS:
                raise _GaveUpError from error
            self.resting.add(thread)
            raise
        if not response.is_success:
            complaint = Complaint.read(response.status_code, response.read())
            allowed = RETRIES_WHEN_BUSY if complaint.failure is Failure.BUSY else RETRIES_AFTER_ERRORS
            if complaint.may_pass and retries < allowed:
                self.resting.add(thread)
            else:
                response.headers["x-should-retry"] = "false"
        return response


class Connection:
    """A connection for one run, which several threads share."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.name = f"The server at {endpoint.address}"
        self._http = _client_for(endpoint)
        self._library = openai.OpenAI(
            base_url=endpoint.url,
            api_key=endpoint.key or "none",  # The library insists on one. `send` leaves this one out.
            default_query=endpoint.query,
            timeout=httpx2.Timeout(REPLY_SECONDS, connect=CONNECT_SECONDS),
            max_retries=RETRIES_WHEN_BUSY,
            http_client=self._http,
        )
        # The library imports this part on first use, which is slow, and best done before the threads start.
        self._completions = self._library.chat.completions.with_raw_response
        for name in _LOGGERS:
            logging.getLogger(name).addFilter(self._hide_secrets)

    @property
    def resting(self) -> set[threading.Thread]:
        """The threads that are pausing before a retry, and so have no reply on its way."""
        return self._http.resting.copy()

    def stop(self) -> None:
        """Send nothing more, not even a retry. Replies that are on their way still arrive."""
        self._http.stopped = True

    def close(self) -> None:
        self.stop()
        self._library.close()
        for name in _LOGGERS:
            logging.getLogger(name).removeFilter(self._hide_secrets)

    def send(self, **body: Any) -> Completion | Complaint:
        """Return the server's response, or raise a `PassingError` if there is none."""
        headers = {} if self.endpoint.key else {"Authorization": openai.Omit()}
        response, cause = None, None
        try:
            response = self._completions.create(**body, extra_headers=headers).http_response
        except openai.APIStatusError as error:
            response = error.response
        except (_GaveUpError, openai.APIConnectionError) as error:
            cause = error.__cause__
        else:
            with suppress(ValidationError):
                return Completion.model_validate_json(response.content)
        finally:
            self._http.resting.discard(threading.current_thread())
        if isinstance(cause, _BROKEN_OFF):
            # The server is there, so this one request may be what makes it fail.
            return Complaint(NO_STATUS, f"the reply broke off: {gist(cause)}")
        if response is None:
            raise self._unreachable(cause)
        complaint = Complaint.read(response.status_code, response.content)
        if response.is_redirect:
            return replace(
                complaint, message=re.sub(r"\?.*|(?<=//)[^/]*@", "", response.headers.get("Location", ""))
            )
        return complaint

    def quote(self, complaint: Complaint) -> str:
        """Return the status and the start of the message, in brackets and safe to print."""
        message = self.endpoint.without_secrets(complaint.message[:5000])
        message = "".join(filter(str.isprintable, " ".join(message.split()))).rstrip(".")
        shortened = message if len(message) <= 300 else f"{message[:300]}…"
        status = "" if complaint.status == NO_STATUS else f"status {complaint.status}"
        return f"({': '.join(filter(None, [status, shortened]))})"

    def _unreachable(self, cause: BaseException | None) -> PassingError:
        if isinstance(cause, httpx2.ReadTimeout):
            return PassingError(
                f"{self.name} did not answer within {duration(REPLY_SECONDS)}.",
                "If it is slow, lower `at_once` under [suggest] in alloop.toml. Then run the command again.",
            )
        return PassingError(
            f"{self.name} cannot be reached ({self.endpoint.without_secrets(gist(cause)) or 'no answer'}).",
            "Check that it is running at that address, then run the command again.",
        )

    def _hide_secrets(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = self.endpoint.without_secrets(record.getMessage()), ()
        record.exc_info = None  # Early versions of `openai` log the exception, which quotes the address.
        return True


def _client_for(endpoint: Endpoint) -> _Client:
    # The error is raised outside the handler, because the first one can quote a proxy's password.
    with suppress(ImportError, ValueError, httpx2.InvalidURL):
        return _Client(endpoint)
    raise AlloopError(
        "alloop cannot use the proxy in HTTP_PROXY, HTTPS_PROXY or ALL_PROXY. Set an http:// one, or none."
    )
