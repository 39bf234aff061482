"""Reads a chat completion: its text, why it ended, its token counts and the probability of its answer.

The `openai` library does not validate what it parses, and other servers differ from OpenAI's in the details.
So these models check the few fields that alloop reads, and an optional field that is malformed counts as
absent.
"""

import math
import re
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, NonNegativeInt, OnErrorOmit, ValidationError, WrapValidator

from alloop.language_model.exchange import Failure
from alloop.language_model.reasoning import REASONING_TAG, after_reasoning

# These find the answer in a reply that also gives a reason: a JSON field, a `Label:` line, or the first line.
_ANSWERS = (
    re.compile(r'(?is)"(?:labels?|answer|class|category|entities)"\s*:\s*("(?:[^"\\]|\\.)*"|\[.*?\])'),
    re.compile(r"(?ims)\A.*^[ *]*(?:final )?(?:labels?|answer|class|category|entities)[\s*]*:[\s*]*([^\n]+)"),
    re.compile(r"(?s)^\s*(?:```\w*\s*)?([\[{].*[\]}]|[^\n]+)"),
)


def _none_if_malformed(value: Any, validate: Any) -> Any:
    try:
        return validate(value)
    except ValidationError:
        return None


_Field = TypeVar("_Field")
_Optional = Annotated[_Field | None, WrapValidator(_none_if_malformed)]


class _Details(BaseModel):
    cached_tokens: _Optional[NonNegativeInt] = None
    reasoning_tokens: _Optional[NonNegativeInt] = None


class _Usage(BaseModel):
    prompt_tokens: _Optional[NonNegativeInt] = None
    completion_tokens: _Optional[NonNegativeInt] = None
    total_tokens: _Optional[NonNegativeInt] = None
    prompt_tokens_details: _Optional[_Details] = None
    completion_tokens_details: _Optional[_Details] = None


class _Token(BaseModel):
    token: str
    logprob: float = Field(allow_inf_nan=False)
    # A token can hold a part of a character, and then only its bytes are exact.
    utf8: list[Annotated[int, Field(ge=0, le=255)]] | None = Field(None, alias="bytes")


class _Logprobs(BaseModel):
    content: list[_Token]


class _TextPart(BaseModel):
    text: str


class _Message(BaseModel):
    content: str | list[OnErrorOmit[_TextPart]] | None = None
    refusal: _Optional[str] = None
    reasoning: _Optional[str] = None
    reasoning_content: _Optional[str] = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: _Optional[str] = None
    logprobs: _Optional[_Logprobs] = None


class Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Optional[_Usage] = None

    @property
    def _usage(self) -> _Usage:
        return self.usage or _Usage()

    @property
    def tokens_in(self) -> int:
        return self._usage.prompt_tokens or 0

    @property
    def tokens_cached(self) -> int:
        return (self._usage.prompt_tokens_details or _Details()).cached_tokens or 0

    @property
    def tokens_out(self) -> int:
        """The tokens of the reply. Some servers count those of its reasoning only in the total."""
        rest = (self._usage.total_tokens or 0) - self.tokens_in if self.tokens_in else 0
        return max(self._usage.completion_tokens or 0, rest)

    @property
    def text(self) -> str:
        content = self.choices[0].message.content or ""
        return content if isinstance(content, str) else "".join(part.text for part in content)

    @property
    def _after_reasoning(self) -> str:
        return after_reasoning(self.text).strip()

    @property
    def _is_still_reasoning(self) -> bool:
        return bool(REASONING_TAG.match(self._after_reasoning))

    @property
    def shows_reasoning(self) -> bool:
        """Whether the model spent tokens on reasoning, which count towards the cap on its reply."""
        choice = self.choices[0]
        return bool(
            choice.message.reasoning
            or choice.message.reasoning_content
            or (self._usage.completion_tokens_details or _Details()).reasoning_tokens
            or self._is_still_reasoning
            or after_reasoning(self.text) != self.text
            or (choice.finish_reason == "length" and not self.text.strip())
        )

    @property
    def failure(self) -> Failure | None:
        choice = self.choices[0]
        if choice.message.refusal or choice.finish_reason in ("content_filter", "refusal"):
            return Failure.REFUSED
        if choice.finish_reason in ("error", "abort"):
            return Failure.SERVER_ERROR
        # What has come of an unfinished reply can look like an answer, as half a list of entities does.
        if choice.finish_reason in ("length", "model_length") or self._is_still_reasoning:
            return Failure.CUT_OFF
        return None if self._after_reasoning else Failure.EMPTY

    @property
    def confidence(self) -> float | None:
        """The probability of the answer's tokens, without those of any reasoning or reason around it.

        Some servers list the tokens of the reasoning first even when the text has none of it, so the text is
        looked for from the end of the tokens.
        """
        logprobs, text = self.choices[0].logprobs, self._after_reasoning
        answers = filter(None, (pattern.search(text) for pattern in _ANSWERS))
        if logprobs is None or (answer := next(answers, None)) is None:
            return None
        pieces = [bytes(token.utf8 or token.token.encode()) for token in logprobs.content]
        if (offset := b"".join(pieces).rfind(text.encode())) < 0:
            return None
        start, end = (offset + len(text[:place].encode()) for place in answer.span(1))
        total, position = 0.0, 0
        for token, piece in zip(logprobs.content, pieces, strict=True):
            if position < end and position + len(piece) > start:
                total += token.logprob
            position += len(piece)
        return math.exp(min(total, 0.0))
