"""Replaces the characters that Label Studio cannot store. Each becomes one U+FFFD, so offsets stay right."""

import re
from typing import Any

# PostgreSQL refuses a NUL, and the browser drops it. A lone surrogate is not valid in UTF-8.
_NOT_IN_JSON = re.compile(r"[\x00\ud800-\udfff]")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def sendable(content: Any) -> Any:
    """Replace the characters that the server's JSON cannot hold, in a text or throughout JSON data."""
    match content:
        case str():
            return _NOT_IN_JSON.sub("\ufffd", content)
        case list():
            return [*map(sendable, content)]
        case dict():
            return {name: sendable(value) for name, value in content.items()}
    return content


def sendable_form(form: str) -> str:
    """Replace the characters that a form's XML cannot hold."""
    return _NOT_IN_XML.sub("\ufffd", form)
