"""Decides how long `watch` waits for a server that fails, and when it gives up."""

from collections.abc import Callable

from alloop.errors import AlloopError, PassingError
from alloop.loop.watching.plan import LOOK_SECONDS
from alloop.studio.failures import AddressError

LONGEST_WAIT = 300  # seconds between tries while the server is away
REFUSALS = 10  # This many refusals with no success in between show that the token is really no longer good.
FIRST_REFUSALS = 3  # This many are enough while the token and the address have never worked.


class Outages:
    def __init__(self, interval: float, say: Callable[[str], None]) -> None:
        self._interval, self._say = interval, say
        self._trouble: str | None = None
        self._refusals, self._has_worked = 0, False

    def check_once(self, check: Callable[[], object]) -> None:
        """Run the `check` of the address and the token, unless it has passed before."""
        if not self._has_worked:
            check()
            self._refusals, self._has_worked = 0, True

    def succeeded(self) -> None:
        if self._trouble:
            self._say("Carrying on.")
        self._trouble, self._refusals = None, 0

    def wait_after(self, error: AlloopError, last_wait: float) -> float:
        """Return the seconds until the next try, or raise the `error` if waiting will not help."""
        # If the address has worked before, it is right, and a proxy is answering while the server is away.
        if not (isinstance(error, PassingError) or (isinstance(error, AddressError) and self._has_worked)):
            self._refusals += 1
            if self._refusals >= (REFUSALS if self._has_worked else FIRST_REFUSALS):
                raise error
        trouble = error.while_retrying if isinstance(error, PassingError) else str(error)
        if trouble != self._trouble:
            self._say(f"Waiting, and will try again. {trouble}")
        self._trouble = trouble
        wait = 1.5 * max(last_wait, min(self._interval, LOOK_SECONDS))
        return min(wait, max(LONGEST_WAIT, self._interval), 10 * self._interval)
