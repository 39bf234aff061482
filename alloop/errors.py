"""The errors that users see. Each message names the cause and the way out."""


class AlloopError(Exception):
    """A failure that the user can mend. The command line prints it and exits with 1."""


class UsageError(AlloopError):
    """A wrong call, such as a value out of range. The command line exits with 2."""


class PassingError(AlloopError):
    """A failure that may be gone at the next try, such as a server that is restarting."""


class InvalidAnswerError(AlloopError):
    """An answer that is no label of the task, such as an unknown class."""
