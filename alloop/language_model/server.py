"""The way to an OpenAI-compatible chat server, for the rest of alloop."""

from collections.abc import Generator, Iterable
from contextlib import closing

from alloop.errors import UsageError
from alloop.language_model.endpoint import Endpoint
from alloop.language_model.exchange import Failure, Message, Reply, Request

__all__ = ["Failure", "Message", "Reply", "Request", "Server"]


class Server:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self.address = endpoint.address  # It has no user, password or query, and so is safe to print.

    @classmethod
    def from_environment(cls) -> "Server":
        """Return the server that OPENAI_BASE_URL names, without contacting it. There is no default."""
        return cls(Endpoint.from_environment())

    def ask(self, model: str, requests: Iterable[Request], at_once: int) -> Generator[Reply, None, None]:
        """Yield a reply for each request as it comes, with at most `at_once` requests under way.

        Requests are taken in order, in the caller's thread, and only when they can be sent. The run ends
        early on Ctrl-C, on a fault that no request would escape, and when requests keep failing. It then
        yields the replies that were on their way, and raises `KeyboardInterrupt` or an `AlloopError`, which
        is a `PassingError` if waiting can help. The first Ctrl-C never interrupts the caller's own code, so a
        caller that leaves the loop early should close the generator.
        """
        # The `openai` library takes a second or more to import.
        from alloop.language_model.connection import Connection
        from alloop.language_model.run import Run

        if at_once < 1:
            raise UsageError("`at_once` must be at least 1.")
        with closing(Connection(self._endpoint)) as connection:
            yield from Run(connection, model, at_once).replies(requests)
