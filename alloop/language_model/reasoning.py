"""Separates a reply from the reasoning that a model writes before it, between tags such as `<think>`."""

import re

REASONING_TAG = re.compile(r"(?i)[<\[](?P<closing>/?)(?:think|thinking|reasoning)[>\]]")


def after_reasoning(reply: str) -> str:
    """Return what follows the last closing tag. A tag in the result opens reasoning that never ends."""
    ends = [tag.end() for tag in REASONING_TAG.finditer(reply) if tag["closing"]]
    return reply[max(ends, default=0) :]
