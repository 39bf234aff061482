"""Counts the requests that a server may bill, and keeps them within the user's cap."""

import threading


class Allowance:
    """A number of requests that several threads, and several runs, draw on.

    An item takes one, and one more for each further attempt after a completion. An attempt that follows an
    error takes none, since servers do not bill errors.
    """

    def __init__(self, most: int) -> None:
        self.most, self.used = most, 0
        self._lock = threading.Lock()

    @property
    def left(self) -> int:
        return self.most - self.used

    def take(self, *, leaving: int = 0) -> bool:
        """Take one request, unless fewer than `leaving` would remain. Return whether it was taken."""
        with self._lock:
            is_taken = self.left > leaving
            self.used += is_taken
        return is_taken

    def give_back(self) -> None:
        """Return a request that was taken and not made."""
        with self._lock:
            self.used -= 1
