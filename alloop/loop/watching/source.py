"""Keeps a language model's answers up to date while `watch` runs, within a cap on the requests."""

from collections.abc import Callable
from time import monotonic

from alloop.errors import AlloopError, PassingError
from alloop.language_model.server import Server
from alloop.loop.suggesting.suggest import Run, examples_sent
from alloop.loop.workspace import Workspace
from alloop.store.folder import Folder
from alloop.wording import count

# The pool's items get at most this share of the requests that are left, so that some remain for later labels.
POOL_SHARE = 0.5
FAILING_SHARE = 0.1  # While the server fails, tries at it take at most this share of the time.


class WatchedSource:
    """Asks a language model for `watch`. No failure of it is raised, so the annotators' rounds go on."""

    def __init__(self, folder: Folder, model: str, most_requests: int, say: Callable[[str], None]) -> None:
        """Check the server's address and the prompt, and say what will go where."""
        self._folder, self._model, self._most, self._say = folder, model, most_requests, say
        self._server = Server.from_environment()
        Run(folder, model)
        self.requests = 0
        self._has_given_up, self._paused_until, self._trouble = False, 0.0, ""
        what = f"up to {count(most_requests, 'text')} to {model!r}"
        say(f"Sending {what} at {self._server.address}. {examples_sent(Workspace(folder))}")

    @property
    def can_ask(self) -> bool:
        return self.requests < self._most and not self._has_given_up and monotonic() >= self._paused_until

    def ask(self, should_stop: Callable[[], bool], *, about_pool: bool) -> None:
        """Ask about the labelled, test and audit items that have no answer, and then perhaps about others.

        The project's lock must not be held, since this can take long.
        """
        left, started, run = self._most - self.requests, monotonic(), None
        try:
            run = Run(self._folder, self._model)
            most_of_pool = int(POOL_SHARE * left) if about_pool else 0
            run.ask(self._server, left, lambda line: None, most_of_pool=most_of_pool, should_stop=should_stop)
        except PassingError as error:
            self._paused_until = started + (monotonic() - started) / FAILING_SHARE
            if error.cause != self._trouble:
                self._say(f"Going on without {self._model!r} for now. {error.cause} {error.after}".strip())
            self._trouble = error.cause
        except AlloopError as error:
            self._has_given_up = True
            self._say(f"Going on without {self._model!r} until `watch` is started again. {error}")
        else:
            if run.sent:
                self._trouble = ""
                self._say(f"Asked {self._model!r}. {run.kept}")
        self.requests += run.sent if run else 0
        if self.requests >= self._most:
            self._say(f"Made all {count(self._most, 'request')} that `--max-requests` allows.")
