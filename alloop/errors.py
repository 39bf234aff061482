"""The errors that users see. Each message names the cause and the way out."""

from collections.abc import Iterator
from contextlib import contextmanager


class AlloopError(Exception):
    """A failure that the user can fix. The command line prints it and exits with 1."""


class UsageError(AlloopError):
    """A wrong call, such as a value out of range. The command line exits with 2."""


class PassingError(AlloopError):
    """A temporary failure that is worth retrying, such as a server that is restarting."""


class InvalidAnswerError(AlloopError):
    """An answer that is not a valid label for the task, such as an unknown class."""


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
