"""The errors that users see. Each message names the cause and the way out."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self


class AlloopError(Exception):
    """A failure that the user can fix. The command line prints it and exits with 1."""

    def with_context(self, before: str = "", after: str = "") -> Self:
        """Return an error of the same kind, with further sentences around its message."""
        return type(self)(_sentences(before, str(self), after))


class UsageError(AlloopError):
    """A wrong call, such as a value out of range. The command line exits with 2."""


class PassingError(AlloopError):
    """A temporary failure that is worth retrying, such as a server that is restarting.

    Without a `way_out` of its own, the message tells the user to run the command again. The parts are kept
    apart so that `watch`, which tries again by itself, can leave that sentence out.
    """

    def __init__(self, cause: str, way_out: str = "", after: str = "") -> None:
        super().__init__(cause, way_out, after)
        self.cause, self.way_out, self.after = cause, way_out, after

    def __str__(self) -> str:
        return _sentences(self.cause, self.way_out or "Run the command again.", self.after)

    @property
    def while_retrying(self) -> str:
        """The message for a caller that tries again by itself."""
        return _sentences(self.cause, self.way_out, self.after)

    def with_context(self, before: str = "", after: str = "") -> Self:
        return type(self)(_sentences(before, self.cause), self.way_out, _sentences(self.after, after))


class InvalidAnswerError(AlloopError):
    """An answer that is not a valid label for the task, such as an unknown class."""


def _sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


@contextmanager
def explaining_os_errors() -> Iterator[None]:
    """Turn an error of the operating system, such as a full disk, into an `AlloopError`."""
    try:
        yield
    except BrokenPipeError:  # The reader of the output has quit, and needs no message.
        raise
    except OSError as error:
        place = f": {error.filename}" if error.filename else ""
        cause = f"{error.strerror or error}{place}"
        raise AlloopError(f"{cause}. Fix that, then run the command again.") from error
