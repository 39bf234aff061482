"""Charts the shares of the classes in the terminal. `shares_section.py` charts them for the report."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from rich.text import Text

from alloop.nouns import row_noun, worded
from alloop.report.batches import show_acquired
from alloop.report.console import console, one_line, say
from alloop.report.figures import finding_in_words
from alloop.report.tables import plain_table
from alloop.report.unlike import show_unlike
from alloop.results import ClassShare, ShareBasis, Shares
from alloop.wording import count

MOST_CLASSES = 100
MOST_LINES, MOST_GROUPS = 100, 40  # in the charts by group. The file and `--json` have all the rest.
WIDEST_NAME, WIDEST_BAR, NARROWEST_BAR = 34, 40, 10
FIGURES_WIDTH = len("  100.0%  100.0–100.0%  ")
BLANK = "(blank)"
HEADINGS = {
    ShareBasis.LABELS: ("share", "exact"),
    ShareBasis.DRAW: ("share", "95% interval"),
    ShareBasis.MODEL: ("guess", "possible"),
}


class _Line(NamedTuple):
    figures: ClassShare
    basis: ShareBasis
    remark: str

    @property
    def bar(self) -> tuple[float, float, float]:
        """Where the bar's three shades end. A guess's range would squeeze all bars, so it is left out."""
        low, share, high = self.figures.low, self.figures.share, self.figures.high
        return (0, share, share) if self.basis == ShareBasis.MODEL else (low, share, high)


def show_shares(summary: Shares, table: pd.DataFrame, out: Path | None) -> None:
    guessed = f" for {summary.rows - summary.labeled:,} of them" if summary.labeled else ""
    uncorrected = f", by an uncorrected guess{guessed}" if summary.basis == ShareBasis.MODEL else ""
    say(f"Shares of the {summary.of}'s {count(summary.rows, row_noun())}{uncorrected}", "bold")
    classes = sorted(summary.classes, key=lambda each: -each.share)
    pool = {each.name: each for each in summary.pool.classes} if summary.pool else {}
    lines = [
        _Line(each, summary.basis, _beside(each, pool.get(each.name))) for each in classes[:MOST_CLASSES]
    ]
    is_guess = summary.pool and summary.pool.basis == ShareBasis.MODEL
    _chart(worded("class"), lines, summary.basis, "" if not pool else "pool (guess)" if is_guess else "pool")
    if summary.basis == ShareBasis.DRAW:
        say("A bar's shaded part is the interval. The share is where ▓ meets ░.", "dim")
    if any(line.remark.endswith(("↑", "↓")) for line in lines):
        say("An arrow marks a share whose interval lies wholly above or below the pool's.", "dim")
    if len(classes) > MOST_CLASSES:
        say(f"`--out FILE` has the other {count(len(classes) - MOST_CLASSES, 'class', 'classes')}.", "dim")
    if summary.groups:
        _show_groups(summary, table, [each.name for each in classes])
    say()
    console().print(summary.statement)
    for finding in summary.audits:
        console().print(finding_in_words(finding))
    if out:
        say(f"Wrote the shares to {out}.")
    if summary.unlike is not None:
        say()
        show_unlike(summary.unlike)
    if summary.batch:
        say()
        show_acquired(summary.batch)


def _beside(own: ClassShare, pool: ClassShare | None) -> str:
    if pool is None:
        return ""
    return f"{pool.share:.1%}" + (" ↑" if own.low > pool.high else " ↓" if own.high < pool.low else "  ")


def _show_groups(summary: Shares, table: pd.DataFrame, names: list[str]) -> None:
    """Chart each of the largest classes over the largest groups, which keep their own order."""
    groups = summary.groups
    shown = sorted(sorted(range(len(groups)), key=lambda number: -groups[number].rows)[:MOST_GROUPS])
    charted = names[: max(1, MOST_LINES // len(shown))]
    for name in charted:
        own = table[table["class"] == name][["share", "low", "high"]].to_numpy().tolist()
        lines = []
        for number in shown:
            group = groups[number]
            label = ", ".join(value or BLANK for value in group.by.values())
            mark = "*" if group.basis == ShareBasis.MODEL else " "
            lines.append(_Line(ClassShare(label, *own[number]), group.basis, f"{group.rows:,}{mark}"))
        say()
        console().print(one_line(name, "bold"))
        _chart(", ".join(groups[0].by), lines, summary.basis, "rows ")
    if any(groups[number].basis == ShareBasis.MODEL for number in shown):
        mark = "* No drawn item is in this group, so its share is a guess, in the range that is possible."
        console().print(worded(mark), style="dim")
    if left_out := len(table) - len(charted) * len(shown):
        rest = f"The smaller classes and groups have {count(left_out, 'more line')} in `--out FILE`."
        say(worded(rest), "dim")


def _chart(heading: str, lines: Sequence[_Line], basis: ShareBasis, last: str) -> None:
    """Print a line for each share. `last` heads the column of remarks, and is empty if there are none."""
    names = [one_line(line.figures.name) for line in lines]
    widest = min(WIDEST_NAME, max(each.cell_len for each in [one_line(heading), *names]))
    remarks = max(len(each) + 2 for each in [last, *(line.remark for line in lines)]) if last else 0
    width = max(NARROWEST_BAR, min(WIDEST_BAR, console().width - widest - FIGURES_WIDTH - remarks))
    top = max(line.bar[-1] for line in lines) or 1
    table = plain_table(collapse_padding=True)
    # A long name takes a second line, since names often differ only at their ends.
    table.add_column(one_line(heading), overflow="fold", max_width=widest)
    for title in [*HEADINGS[basis], *filter(None, [last])]:
        table.add_column(title, justify="right", no_wrap=True)
    scale = f"0{top:>{width - 1}.{int(top < 0.1)}%}"
    table.add_column(scale, no_wrap=True, overflow="crop", header_style="dim")
    for name, line in zip(names, lines, strict=True):
        each, (solid, middle, end) = line.figures, (round(part / top * width) for part in line.bar)
        interval = "" if each.low == each.high else f"{100 * each.low:.1f}–{each.high:.1%}"
        bar = Text("█" * solid + "▓" * (middle - solid) + "░" * (end - middle), "blue")
        table.add_row(name, f"{each.share:.1%}", interval, *([line.remark] if last else []), bar)
    console().print(table)
