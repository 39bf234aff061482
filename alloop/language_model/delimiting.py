"""Sets an item's text apart in a prompt, so that no text can pass as anything but data."""

import re
from collections.abc import Mapping

from alloop.hashing import digest

# The tokens with which well-known models begin and end a turn. Servers such as llama.cpp and vLLM recognise
# them even inside a message, so a text that holds one could forge an example or a system message.
_CONTROL_TOKEN = re.compile(
    r"""<(?=[|｜]\w | \w+[|｜]> | /?s> | [be]os> | \w+_of_(?:turn|text)> | </?SYS>>)
      | \[(?=/?(?:INST|SYSTEM_PROMPT)\])""",
    re.VERBOSE,
)


class DelimitedItem(dict[str, str]):
    """An item as a template sees it: each text between tags, by its column. It prints as all of them."""

    def __str__(self) -> str:
        return "\n".join(self.values())


def delimited(content: Mapping[str, str]) -> DelimitedItem:
    """Put each text between tags that bear its column's name.

    A text is not escaped, since a model must be able to copy spans from it. If one holds such a tag itself,
    the tags get a suffix that is made from the texts' hash, which no text can contain.
    """
    tag = re.compile(rf"(?i)<[\s/]*+(?:{'|'.join(map(re.escape, content))})\b")
    suffix = f"-{digest(*content.values())}" if any(map(tag.search, content.values())) else ""
    return DelimitedItem(
        {name: f"<{name}{suffix}>\n{defused(text)}\n</{name}{suffix}>" for name, text in content.items()}
    )


def defused(text: str) -> str:
    """Put a space inside each control token, which makes it ordinary text."""
    return _CONTROL_TOKEN.sub(r"\g<0> ", text)
