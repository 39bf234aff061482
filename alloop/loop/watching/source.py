"""Keeps a language model's answers up to date while `watch` runs, within a cap on the requests."""

from collections.abc import Callable
from time import monotonic

from alloop.errors import AlloopError, PassingError
from alloop.language_model.allowance import Allowance
from alloop.language_model.server import Server
from alloop.loop.suggesting.retries import PASSING
from alloop.loop.suggesting.run import Run
from alloop.store.folder import Folder
from alloop.wording import count

# The pool's items get at most this share of the requests that are left, so that some remain for later labels.
POOL_SHARE = 0.5
FAILING_SHARE = 0.1  # While the server fails, tries at it take at most this share of the time.


class WatchedSource:
    """Asks a language model for `watch`. No failure of it is raised, so the annotators' rounds go on."""

    def __init__(self, folder: Folder, model: str, most_requests: int, say: Callable[[str], None]) -> None:
        """Check the server's address and the prompt, and say what will go where."""
        self._folder, self._model, self._say = folder, model, say
        # The server and the allowance outlast every run, so a changed prompt gets no further requests.
        self._server, self._allowance = Server.from_environment(), Allowance(most_requests)
        self._has_given_up, self._paused_until, self._trouble, self._prompt = False, 0.0, "", ""
        self._new_run()

    @property
    def requests(self) -> int:
        """The requests that were started, whether or not a reply came."""
        return self._allowance.used

    @property
    def can_ask(self) -> bool:
        return self._allowance.left > 0 and not self._has_given_up and monotonic() >= self._paused_until

    def _new_run(self) -> Run:
        """Read the prompt. At first, and whenever the user has changed it, say what will go where."""
        run = Run(self._folder, self._model)
        if run.prompt != self._prompt:
            self._prompt = run.prompt
            self._say(run.announcement(self._allowance.left, self._server))
        return run

    def ask(self, should_stop: Callable[[], bool], *, about_pool: bool) -> None:
        """Ask about the labelled, test and audit items that have no answer, and then perhaps about others.

        The project's lock must not be held, since this can take long.
        """
        allowance, started = self._allowance, monotonic()
        try:
            run, most_of_pool = self._new_run(), int(POOL_SHARE * allowance.left) if about_pool else 0
            # Items that did not fit the context are left to `suggest`, or every round would pay for some.
            asked = run.ask(
                self._server, allowance, most_of_pool=most_of_pool, causes=PASSING, should_stop=should_stop
            )
        except PassingError as error:
            self._paused_until = started + (monotonic() - started) / FAILING_SHARE
            if error.cause != self._trouble:
                self._say(f"Going on without {self._model!r} for now. {error.cause} {error.after}".strip())
            self._trouble = error.cause
        except AlloopError as error:
            self._has_given_up = True
            self._say(f"Going on without {self._model!r} until `watch` is started again. {error}")
        else:
            if asked.requests:
                self._trouble = ""
                self._say(f"Asked {self._model!r}. {run.tally.kept}")
        if not allowance.left:
            self._say(f"Made all {count(allowance.most, 'request')} that `--max-requests` allows.")
