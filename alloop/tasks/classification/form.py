"""The Label Studio form for choosing one class."""

from collections.abc import Iterable
from html import escape
from xml.sax.saxutils import quoteattr

FILTER_FROM = 15  # classes


def choice_form(names: Iterable[str]) -> str:
    choices = [_choice(index, name) for index, name in enumerate(names)]
    search = '<Filter name="filter" toName="label" minlength="1" placeholder="Filter the classes"/>'
    return "\n".join(
        [
            "<View>",
            '  <View style="font-size: 1.15em; margin-bottom: 1em"><Text name="text" value="$text"/></View>',
            *([f"  {search}"] if len(choices) >= FILTER_FROM else []),
            '  <Choices name="label" toName="text" choice="single-radio" required="true" showInline="true">',
            *(f"    {choice}" for choice in choices),
            "  </Choices>",
            "</View>",
        ]
    )


def _choice(index: int, name: str) -> str:
    if "$" not in name:
        return f"<Choice value={quoteattr(name)}/>"
    # The browser reads `$5` in a value as a variable. It shows `html` and stores `alias` instead.
    value = f"{name.replace('$', '＄')} ({index})"
    shown = escape(name).replace("$", "&#36;")
    return f"<Choice value={quoteattr(value)} html={quoteattr(shown)} alias={quoteattr(name)}/>"
