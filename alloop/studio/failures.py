"""Turns a failed response into an error, according to whether Label Studio or a proxy gave it."""

from typing import Any

import httpx

from alloop.errors import AlloopError, PassingError
from alloop.studio.server import LOCAL, Server

RAISE_THE_LIMIT = "Raise the limit of the proxy in front of it, such as nginx's `client_max_body_size`"


class TokenError(AlloopError):
    """The token was refused. A server that is starting, or a proxy's login service, can do so by mistake."""


class AddressError(AlloopError):
    """Something other than Label Studio answered.

    The address is wrong, or a proxy cannot reach the server.
    """


class TooLargeError(AlloopError):
    """The request was refused because of its size."""


class NotFoundError(PassingError):
    """Label Studio itself says that something does not exist. Running the command again may succeed."""


class BusyError(PassingError):
    """The server asked alloop to wait, but may have carried out the request. The next request waits."""


def raise_on_failure(response: httpx.Response, server: Server) -> None:
    """Raise an error unless the response is a success with JSON. A proxy's login page has status 200 too."""
    status, body = response.status_code, _parsed(response)
    fields = body if isinstance(body, dict) else {}
    if response.is_success:
        # The SDK makes this request itself, and would end in a traceback on another server's answer.
        renews_token = response.request.url.path.endswith("/token/refresh/")
        if renews_token and body is not None and "access" not in fields:
            raise not_label_studio(server, "data of another kind")
        if body is not None or (status == 204 and response.request.method == "DELETE"):
            return
        if "json" in response.headers.get("Content-Type", ""):
            raise PassingError(f"{server} sent an answer that was cut short.")
        raise not_label_studio(server, "a page in place of data")

    # Other servers say {"detail": "Not Found"} too, but only Label Studio adds these fields to its errors.
    own = fields.get("status_code") == status and {"id", "version", "detail"} <= set(fields)
    reason = str(fields.get("validation_errors") or fields.get("detail") or "no reason given")
    detail = f"{status}: {' '.join(reason.replace(server.token, '…').split())[:300]}"
    if status in (401, 403):
        if own:
            raise token_refused(server, detail)
        raise TokenError(
            f"{server}, or a proxy in front of it, refused the token or the request ({detail}). Check "
            "LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY, and that no proxy wants a login of its own."
        )
    if status == 413:
        size = len(response.request.content)
        raise TooLargeError(
            f"{server} turned away a request of {size:,} bytes as too large (413). {RAISE_THE_LIMIT}."
        )
    if status in (408, 429) or (status >= 500 and status != 501):
        raise PassingError(f"{server} failed ({detail}).")
    if status == 404 and own:
        raise NotFoundError(f"{server} no longer has what was asked for ({detail}).")
    if own or (status in (400, 409, 422) and fields):
        raise AlloopError(f"{server} refused the request ({detail}).")
    # The query is left out of the message, since it can hold a login service's secrets.
    target = response.headers.get("Location", "").partition("?")[0][:200] if response.is_redirect else ""
    raise not_label_studio(server, f"status {status}" + (f", pointing to {target!r}" if target else ""))


def not_label_studio(server: Server, evidence: str) -> AddressError:
    return AddressError(
        f"{server.url} does not answer like Label Studio ({evidence}). Unless it is just restarting, set "
        "LABEL_STUDIO_URL to the server's address alone, with the right http or https."
    )


def token_refused(server: Server, detail: str) -> TokenError:
    place = "LABEL_STUDIO_API_KEY"
    if server.name == LOCAL:
        place = "login.json, in the folder that `alloop studio status` shows"
    return TokenError(
        f"{server} refused the token ({detail}). Copy one from its Account & Settings page into {place}."
    )


def _parsed(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        return None
