"""The errors that users see. Each message names the cause and the way out."""

from collections.abc import Iterator
from contextlib import contextmanager


class AlloopError(Exception):
    """A failure that the user can mend. The command line prints it and exits with 1."""


class UsageError(AlloopError):
    """A wrong call, such as a value out of range. The command line exits with 2."""


class PassingError(AlloopError):
    """A failure that may be gone at the next try, such as a server that is restarting."""


class InvalidAnswerError(AlloopError):
    """An answer that is no label of the task, such as an unknown class."""


@contextmanager
def explaining_os_errors() -> Iterator[None]:
    """What the system refuses, such as room on a full disk, becomes an `AlloopError`."""
    try:
        yield
    except BrokenPipeError:  # whoever was reading the output has left, and needs no message
        raise
    except OSError as error:
        place = f": {error.filename}" if error.filename else ""
        cause = f"{error.strerror or error}{place}"
        raise AlloopError(f"{cause}. Mend that, then run the command again.") from error
