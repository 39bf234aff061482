"""The Label Studio form for choosing one class."""

from collections.abc import Mapping
from html import escape
from xml.sax.saxutils import quoteattr

from alloop.tasks.details import DETAILS

FILTER_FROM = 15  # classes


def choice_form(names: Mapping[str, str]) -> str:
    """For each name that an annotation stores, the name that annotators see."""
    choices = [_choice(index, stored, name) for index, (stored, name) in enumerate(names.items())]
    search = '<Filter name="filter" toName="label" minlength="1" placeholder="Filter the classes"/>'
    return "\n".join(
        [
            "<View>",
            f"  {DETAILS}",
            '  <View style="font-size: 1.15em; margin-bottom: 1em"><Text name="text" value="$text"/></View>',
            *([f"  {search}"] if len(choices) >= FILTER_FROM else []),
            '  <Choices name="label" toName="text" choice="single-radio" required="true" showInline="true">',
            *(f"    {choice}" for choice in choices),
            "  </Choices>",
            "</View>",
        ]
    )


def _choice(index: int, stored: str, name: str) -> str:
    alias = f" alias={quoteattr(stored)}"
    if "$" not in name:
        return f"<Choice value={quoteattr(name)}{alias if stored != name else ''}/>"
    # The browser reads `$5` in a value as a variable. It shows `html` and stores `alias` instead.
    value = f"{name.replace('$', '＄')} ({index})"
    shown = escape(name).replace("$", "&#36;")
    return f"<Choice value={quoteattr(value)} html={quoteattr(shown)}{alias}/>"
