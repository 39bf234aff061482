"""Works out what a server's error means. Servers share few error codes, so this also reads their words."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from alloop.errors import AlloopError
from alloop.language_model.exchange import Failure

NO_STATUS = 0  # The connection broke before a whole response had come.

_NO_QUOTA = r"insufficient.(quota|balance|credit)|billing_hard_limit|billing_not_active|credit balance"
_NO_MODEL = r"model_not_found|invalid.model|unknown model|model\b.{0,200}\b(not found|not exist)|is pinned to"
_TOO_LONG = (
    r"context.(length|size|window|limit)|exceed_context|max.model.len|maximum model length|too many tokens"
    r"|(prompt|input|request|message)s?\b.{0,40}\btoo (long|large)|string_above_max_length"
    r"|exceeds the maximum number of tokens"
)
_FILTERED = r"content.(filter|policy|management)|invalid_prompt|\bflagged\b"
_CAP_REACHED = r"output limit was reached"
_CAP_BLAMED = r"max_(completion_|new_)?tokens|output tokens|in the completion|for the completion"
_CAP_TOO_HIGH = r"too (large|high)|at most|less than or equal"
_NO_SYSTEM_ROLE = r"system (role|message|prompt)|support 'system'|roles must alternate|developer instruction"


@dataclass(frozen=True)
class Complaint:
    """A response that is no chat completion."""

    status: int
    message: str  # It may quote a secret.
    codes: str = ""

    @classmethod
    def read(cls, status: int, content: bytes) -> "Complaint":
        text = content.decode(errors="replace").strip()
        with suppress(ValueError, RecursionError):
            body = json.loads(text)
            message = " ".join(_strings(body, ("error", "message", "detail", "loc", "msg")))
            return cls(status, message, " ".join(_strings(body, ("error", "code", "type", "param"))))
        return cls(status, "a web page" if text.startswith("<") else text)

    def _mentions(self, pattern: str) -> bool:
        return bool(re.search(pattern, f"{self.message} {self.codes}", re.IGNORECASE))

    @property
    def failure(self) -> Failure:
        """What this means for the item, if it is no `fault` of the whole run."""
        if self.status in (429, 503, 529):
            # OpenAI answers 429 to a prompt that exceeds a whole minute's allowance, which no wait can help.
            return Failure.TOO_LONG if self._mentions("request too large") else Failure.BUSY
        if self.status == 413 or self._mentions(_TOO_LONG):
            return Failure.TOO_LONG
        if self._mentions(_CAP_REACHED):
            return Failure.CUT_OFF
        if self._mentions(_FILTERED):
            return Failure.REFUSED
        if self.status in (NO_STATUS, 408, 409) or self.status >= 500:
            return Failure.SERVER_ERROR
        return Failure.MALFORMED if self.status < 300 else Failure.REJECTED

    @property
    def shows_reasoning(self) -> bool:
        """Whether the model used up its cap before it began to answer. OpenAI can make that an error."""
        return self.failure is Failure.CUT_OFF

    @property
    def may_be_crowded(self) -> bool:
        """Whether the prompt might fit alone. In llama.cpp, requests can overfill a shared context."""
        return self._mentions("context size has been exceeded")

    @property
    def blames_the_cap(self) -> bool:
        """Whether the request may have failed only because its cap on the reply's tokens was too high."""
        too_high = self.failure is Failure.TOO_LONG or self._mentions(_CAP_TOO_HIGH)
        return too_high and self._mentions(_CAP_BLAMED)

    @property
    def refused(self) -> set[str]:
        """The parts of a request that the server does not take: parameters by name, and the `system` role."""
        if self.failure not in (Failure.REJECTED, Failure.SERVER_ERROR) or self.blames_the_cap:
            return set()
        patterns = {
            "temperature": "temperature",
            "logprobs": r"log.?prob",
            "max_tokens": "max_tokens",
            "system": _NO_SYSTEM_ROLE,
        }
        return {part for part, pattern in patterns.items() if self._mentions(pattern)}

    @property
    def is_out_of_quota(self) -> bool:
        return self.status == 402 or self._mentions(_NO_QUOTA)

    @property
    def may_pass(self) -> bool:
        """Whether the very same request is worth sending again after a pause."""
        # When a gateway times out, the server behind it may still finish the request, and bill it.
        hopeless = self.is_out_of_quota or self.status in (504, 524)
        return self.failure in (Failure.BUSY, Failure.SERVER_ERROR) and not hopeless

    def fault(self, server: str, model: str, quote: str) -> AlloopError | None:
        """Return an error if no other request could succeed either. `quote` is the message, made safe."""
        if 300 <= self.status < 400:
            return AlloopError(
                f"{server} redirects to another address {quote}, and alloop sends texts only to the one that "
                "you name. If you trust the other address, put it in OPENAI_BASE_URL."
            )
        if self.is_out_of_quota:
            return AlloopError(
                f"{server} says that your quota or credit is used up {quote}. "
                "Add to it, then run the command again."
            )
        if self.status == 401:  # The message is left out, because it often quotes the key.
            return AlloopError(f"{server} wants a valid key (status 401). Set OPENAI_API_KEY to one.")
        if self.failure is not Failure.REJECTED:
            return None
        if self._mentions(_NO_MODEL):
            return AlloopError(
                f"{server} does not offer the model {model!r} {quote}. Give --model a name that it lists."
            )
        if self.status in (403, 407):
            return AlloopError(
                f"{server} denies access {quote}. Check that OPENAI_API_KEY may use the model {model!r}."
            )
        if self.status in (404, 405):
            return AlloopError(
                f"{server} has no chat completions there, or no model {model!r} {quote}. "
                "Check --model, and OPENAI_BASE_URL, which for most servers ends in /v1."
            )
        return None


def _strings(value: object, fields: tuple[str, ...]) -> Iterator[str]:
    """Yield the strings under these fields. Other fields are skipped, since they may repeat the request."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for each in value:
            yield from _strings(each, fields)
    elif isinstance(value, dict):
        for name in fields:
            yield from _strings(value.get(name), fields)
