"""Prints, in the terminal, the groups of items that are unlike anything labelled."""

from collections.abc import Sequence

from alloop.nouns import worded
from alloop.report.console import console, one_line, say
from alloop.report.tables import plain_table
from alloop.results import UnlikeGroup
from alloop.wording import count


def show_unlike(groups: Sequence[UnlikeGroup]) -> None:
    if not groups:
        say(worded("No group of items was found that is unlike anything labelled."))
        return
    are = "is" if len(groups) == 1 else "are"
    say(worded(f"{count(len(groups), 'group')} of items {are} unlike anything labelled"), "bold")
    for number, group in enumerate(groups, 1):
        words = f": {', '.join(group.keywords)}" if group.keywords else ""
        say()
        say(f"{number}. About {count(group.items, 'item')} ({group.share:.1%}){words}")
        if called := [f"{name} ({share:.0%})" for name, share in group.called.items()]:
            say(f"The model's answers: {', '.join(called)}", "dim")
        table = plain_table(expand=True, show_header=False)
        table.add_column(overflow="fold", max_width=20, style="dim")
        table.add_column(no_wrap=True, ratio=1)
        for example in group.examples:
            table.add_row(one_line(example.id), one_line(example.text))
        console().print(table)
