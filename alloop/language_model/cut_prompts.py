"""Notices when a server has answered only a part of a prompt.

Ollama cuts a prompt that exceeds the model's context, answers the rest, and counts only the rest in
`usage.prompt_tokens`. Depending on its version it keeps a whole context, one token less, or half a context
and a few tokens. The model's tokenizer is unknown here, so a count is compared with a bound that holds for
all.
"""

import regex

from alloop.language_model.exchange import Message
from alloop.wording import UNSPACED

# No context is smaller than this. A lower count for a long prompt is made up, or leaves out cached tokens.
_SMALLEST_CONTEXT = 500
_SMALLEST_DEFAULT_CONTEXT = 2048
_UNSPACED = regex.compile(f"[{UNSPACED}]")


def was_cut(messages: list[Message], counted: int, cached: int) -> bool:
    """Return whether the server counted fewer tokens than this prompt can have."""
    if not _fills_a_context(counted, step=512):
        # Some servers do not count what they have cached, and every request has the same system message.
        messages = [message for message in messages if message["role"] != "system"]
        counted += cached if counted >= _SMALLEST_CONTEXT else 0
    return _SMALLEST_CONTEXT <= counted < sum(_fewest_tokens(message["content"]) for message in messages)


def may_have_been_cut(messages: list[Message], counted: int) -> bool:
    """Return whether the count is just what a cut would leave, though the prompt might also be that long.

    The caller can settle it by sending the `lengthened` prompt, whose count is the same only after a cut.
    """
    most_tokens = sum(len(message["content"].encode()) for message in messages)
    return _SMALLEST_DEFAULT_CONTEXT - 1 <= counted <= most_tokens and _fills_a_context(counted, step=1024)


def lengthened(messages: list[Message]) -> list[Message]:
    *others, last = messages
    return [*others, last | {"content": last["content"] + " Answer now." * 4}]


def _fills_a_context(counted: int, step: int) -> bool:
    """Return whether a count is from one below a multiple of `step` to four above it."""
    return (counted + 1) % step <= 5


def _fewest_tokens(text: str) -> int:
    """Return a count that no tokenizer falls below.

    A word takes at least one token. In a script without spaces, a token averages under five characters.
    """
    spaced, unspaced_characters = _UNSPACED.subn("", text)
    return min(len(spaced.split()) * 9 // 10, len(spaced) // 5) + unspaced_characters // 5
