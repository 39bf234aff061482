"""The way to an OpenAI-compatible chat server, for the rest of alloop."""

import sys
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from typing import TYPE_CHECKING

from alloop.language_model.allowance import Allowance
from alloop.language_model.endpoint import Endpoint
from alloop.language_model.exchange import Reply, Request

if TYPE_CHECKING:
    from alloop.language_model.asking import Quirks


class Server:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self.address = endpoint.address  # It has no user, password or query, and so is safe to print.
        self._quirks: dict[str, Quirks] = {}  # by the model's name

    @classmethod
    def from_environment(cls) -> "Server":
        """Return the server that OPENAI_BASE_URL names, without contacting it. There is no default."""
        return cls(Endpoint.from_environment())

    def ask(
        self,
        model: str,
        requests: Iterable[Request],
        at_once: int,
        allowance: Allowance | None = None,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> Generator[Reply, None, None]:
        """Yield a reply for each request as it comes, with at most `at_once` requests under way.

        Requests are taken in order, in the caller's thread, and only when they can be sent. None is taken
        once the `allowance` is used up or `should_stop` returns true, which is asked many times a second.

        The run also ends early on Ctrl-C, on a fault that no request would escape, and when requests keep
        failing. It then yields the replies that were on their way, and raises `KeyboardInterrupt` or an
        `AlloopError`, which is a `PassingError` if waiting can help. The first Ctrl-C never interrupts the
        caller's own code, so a caller that leaves the loop early should close the generator.
        """
        # The `openai` library takes a second or more to import.
        from alloop.language_model.asking import Asker, Quirks
        from alloop.language_model.connection import Connection
        from alloop.language_model.run import Run

        connection, allowance = Connection(self._endpoint), allowance or Allowance(sys.maxsize)
        asker = Asker(connection, model, self._quirks.setdefault(model, Quirks()), allowance)
        with closing(Run(connection, asker, at_once, allowance, should_stop)) as run:
            yield from run.replies(requests)
