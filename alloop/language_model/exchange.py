"""What is asked of a language model about one item, and what comes back."""

from dataclasses import dataclass
from enum import Enum

Message = dict[str, str]  # It has a `role` and a `content`.


@dataclass(frozen=True)
class Request:
    key: str
    messages: list[Message]
    longest_answer: int  # This is a rough bound on the tokens of an answer that gives no reason.


class Failure(Enum):
    """Why one item got no answer. Each value is a clause that can follow "because"."""

    TOO_LONG = "the prompt was too long for the model"
    PROMPT_CUT = "the server cut the prompt short"
    CUT_OFF = "the reply was cut off before it ended"
    REFUSED = "the model or its content filter refused to answer"
    EMPTY = "the reply was empty"
    REJECTED = "the server rejected the request"
    MALFORMED = "the server's reply was not a chat completion"
    BUSY = "the server was too busy"
    SERVER_ERROR = "the server failed"
    UNFINISHED = "the run stopped, or reached its cap, before a second attempt"

    @property
    def lasting(self) -> bool:
        """Whether the same request would fail again, as long as the model and its context length stay.

        A rejection for an unknown reason does not count as lasting, since its cause may be a setting of the
        server that the user then corrects.
        """
        return self in (Failure.TOO_LONG, Failure.PROMPT_CUT, Failure.CUT_OFF, Failure.REFUSED, Failure.EMPTY)


@dataclass(frozen=True)
class Reply:
    """The outcome of one request, which has either a `text` or a `failure`.

    The tokens are those that the server counted, over all attempts, and 0 if it gave no counts. A failure can
    have used tokens too.
    """

    key: str
    text: str | None
    confidence: float | None
    tokens_in: int
    tokens_out: int
    failure: Failure | None
    requests: int = 1  # It is more if the server completed several attempts, and so may bill each.
