"""Decides when so many requests have failed that the run should stop."""

from collections import Counter

from alloop.errors import AlloopError, PassingError
from alloop.language_model.asking import Outcome
from alloop.language_model.exchange import Failure
from alloop.wording import count

_SHORTER_PROMPTS = (
    "Give the model a longer context (for Ollama, with OLLAMA_CONTEXT_LENGTH), or lower `examples` under "
    "[suggest] in alloop.toml."
)
_CHECK_THE_PROMPT = "Check the prompt with --dry-run, or try another model."

# For each kind of failure, this has how many of them without an answer in between stop the run, and the way
# out. The number is higher where a failure is cheap, or where several items in a row may well have it.
_LIMITS = {
    Failure.TOO_LONG: (25, _SHORTER_PROMPTS),
    Failure.PROMPT_CUT: (25, _SHORTER_PROMPTS),
    Failure.REFUSED: (25, _CHECK_THE_PROMPT),
    Failure.EMPTY: (10, _CHECK_THE_PROMPT),
    Failure.CUT_OFF: (
        10,
        "Ask for a shorter reply, use a model that reasons less, or give it a longer context.",
    ),
    Failure.REJECTED: (10, "Check --model, and the server's own log."),
    Failure.MALFORMED: (5, "Check OPENAI_BASE_URL, which for most servers ends in /v1."),
    Failure.SERVER_ERROR: (10, "Check the server's own log, then run the command again."),
    Failure.BUSY: (
        3,
        "Wait a while, or lower `at_once` under [suggest] in alloop.toml. Then run the command again.",
    ),
}


class Patience:
    def __init__(self, server: str) -> None:
        self._server = server
        self._answered = False
        self._failures: Counter[Failure] = Counter()  # These have come since the last answer.
        self._quotes: dict[Failure, str] = {}

    def record(self, outcome: Outcome) -> AlloopError | None:
        """Count an outcome, and return an error if the run should stop."""
        if outcome.reply is None:
            return None
        failure = outcome.reply.failure
        if failure is None:
            self._answered = True
            self._failures.clear()
        elif failure in _LIMITS:
            self._failures[failure] += 1
            self._quotes[failure] = outcome.quote
            if self._failures[failure] >= _LIMITS[failure][0]:
                return self._error(failure)
        return None

    def at_the_end(self) -> AlloopError | None:
        """Return an error if a run reached no limit, but got no answer at all because of the server."""
        if self._answered or any(failure.lasting for failure in self._failures):
            return None
        return next((self._error(failure) for failure, _ in self._failures.most_common(1)), None)

    def _error(self, failure: Failure) -> AlloopError:
        requests = count(self._failures[failure], "request")
        reason = f"{failure.value} {self._quotes[failure]}".strip()
        cause = f"{self._server} gave no answer to {requests} in a row, because {reason}."
        way_out = _LIMITS[failure][1]
        if failure in (Failure.BUSY, Failure.SERVER_ERROR):
            return PassingError(cause, way_out)
        return AlloopError(f"{cause} {way_out}")
