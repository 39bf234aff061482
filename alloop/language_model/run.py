"""Runs requests side by side, and hands over every reply that has come, however the run ends.

Each request has a daemon thread. The workers of a `ThreadPoolExecutor` are waited for when Python exits, so
Ctrl-C would hang for as long as the slowest request.
"""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue

from alloop.errors import PassingError
from alloop.language_model.allowance import Allowance
from alloop.language_model.asking import Asker, Outcome
from alloop.language_model.connection import Connection
from alloop.language_model.exchange import Reply, Request
from alloop.language_model.patience import Patience

# The first request runs alone for up to this long, so that a wrong key or a refused parameter is met only
# once.
HEAD_START_SECONDS = 1.0
# When a run ends early, replies that are on their way have been paid for, and are waited for this long.
GRACE_SECONDS = 30.0
GRACE_SECONDS_AFTER_CTRL_C = 2.0
_POLL_SECONDS = 0.05


class Run:
    def __init__(
        self,
        connection: Connection,
        asker: Asker,
        at_once: int,
        allowance: Allowance,
        should_stop: Callable[[], bool],
    ) -> None:
        self._connection, self._asker, self._at_once = connection, asker, at_once
        self._allowance, self._should_stop = allowance, should_stop
        self._patience = Patience(connection.name)
        self._running: set[threading.Thread] = set()
        self._finished: SimpleQueue[tuple[threading.Thread, Outcome]] = SimpleQueue()
        self._alone_until, self._has_heard = math.inf, False
        self._fault: BaseException | None = None
        self._deadline = math.inf  # It is set when the run stops early, and ends the wait for replies.

    def replies(self, requests: Iterable[Request]) -> Iterator[Reply]:
        remaining = iter(requests)
        with _on_first_ctrl_c(lambda: self._stop(KeyboardInterrupt())):
            while True:
                try:
                    self._start_more(remaining)
                    if self._is_over():
                        break
                    reply = self._next_reply()
                except (Exception, KeyboardInterrupt) as error:  # Making a request can fail too.
                    if isinstance(self._fault, KeyboardInterrupt):  # A second Ctrl-C ends the waiting.
                        self._deadline = -math.inf
                    self._stop(error)
                    continue
                if reply is not None:
                    yield reply
        if fault := self._fault or self._patience.at_the_end():
            raise fault
        if self._running and not self._has_heard:
            raise PassingError(f"{self._connection.name} answered no request in the time that it had.")

    def close(self) -> None:
        """Send nothing more, and close the connection once the requests that are under way have ended.

        A socket must not be closed under a thread that reads it, since another file may get its descriptor.
        """

        def close_after_them() -> None:
            for thread in self._running:
                thread.join()
            self._connection.close()

        self._connection.stop()
        if self._running:
            threading.Thread(target=close_after_them, daemon=True).start()
        else:
            self._connection.close()

    def _goes_on(self) -> bool:
        if self._deadline == math.inf and self._should_stop():
            self._stop(None)
        return self._deadline == math.inf

    def _start_more(self, remaining: Iterator[Request]) -> None:
        # What has finished is read first, because it may be a reason to stop.
        while self._goes_on() and self._finished.empty():
            under_way = len(self._running)
            if under_way >= (self._at_once if time.monotonic() >= self._alone_until else 1):
                return
            # Requests go side by side only while the allowance has a second attempt left for each of them.
            if not self._allowance.take(leaving=under_way + 1 if under_way else 0):
                return
            request = None
            try:
                request = next(remaining, None)
            finally:
                if request is None:
                    self._allowance.give_back()
            if request is None:
                return
            self._alone_until = min(self._alone_until, time.monotonic() + HEAD_START_SECONDS)
            thread = threading.Thread(target=self._work, args=(request,), daemon=True)
            thread.start()
            self._running.add(thread)

    def _work(self, request: Request) -> None:
        try:
            outcome = self._asker.ask(request)
        except Exception as error:  # It is raised again in the caller's thread.
            outcome = Outcome(None, fault=error)
        self._finished.put((threading.current_thread(), outcome))

    def _is_over(self) -> bool:
        if not self._finished.empty():
            return False
        if self._deadline == math.inf:
            return not self._running
        return self._running <= self._connection.resting or time.monotonic() >= self._deadline

    def _next_reply(self) -> Reply | None:
        """Wait a moment for a request to finish, and return its reply if there is one."""
        with suppress(Empty):
            thread, outcome = self._finished.get(timeout=_POLL_SECONDS)
            self._running.discard(thread)
            self._alone_until, self._has_heard = -math.inf, True
            if fault := outcome.fault or self._patience.record(outcome):
                self._stop(fault)
            return outcome.reply
        return None

    def _stop(self, fault: BaseException | None) -> None:
        """Start no more requests. The first fault is the one to report, unless Ctrl-C follows it."""
        self._connection.stop()
        interrupted = isinstance(fault, KeyboardInterrupt)
        if self._fault is None or interrupted:
            self._fault = fault
        grace = GRACE_SECONDS_AFTER_CTRL_C if interrupted else GRACE_SECONDS
        self._deadline = min(self._deadline, time.monotonic() + grace)


@contextmanager
def _on_first_ctrl_c(react: Callable[[], None]) -> Iterator[None]:
    """Make the first Ctrl-C call `react`, and let a second one raise as usual.

    Python raises `KeyboardInterrupt` wherever the program happens to be. If that were in the caller, while it
    stores one reply, then this reply and all that are waiting would be lost.
    """

    def restore() -> None:
        if (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is handle
        ):
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def handle(*_: object) -> None:
        restore()
        react()

    # Only the main thread can set a handler, and a program that has set its own keeps it.
    in_main_thread = threading.current_thread() is threading.main_thread()
    if in_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        restore()
