"""The curve in the terminal: both arms with their intervals, as figures and on a common scale."""

from rich import box
from rich.table import Table
from rich.text import Text

from alloop.report.console import console, say
from alloop.report.figures import by_budget, with_interval
from alloop.results import CurveMark, CurvePoint, Retrained, Status
from alloop.store.schema import ACTIVE, GAP, RANDOM
from alloop.wording import metric_name

MARKS = {ACTIVE: ("●", "cyan"), RANDOM: ("○", "yellow")}
LABELS_WIDTH = 16  # the first column, and the gaps between all


def show_curve(result: Retrained | Status) -> None:
    points = result.curve
    if len(by_budget(points)) > 1:
        _show_table(points, result.marks)
    elif points:
        say(
            f"95% interval: {points[0].low:.1%} to {points[0].high:.1%}, "
            f"on {points[0].test_items:,} test items."
        )
    for words in (result.verdict, result.outlook and result.outlook.advice):
        if words:
            say()
            console().print(words)


def _show_table(points: list[CurvePoint], marks: list[CurveMark]) -> None:
    scores = [point.value for point in points if point.arm != GAP]
    low, high = max(0.0, min(scores) - 0.01), min(1.0, max(scores) + 0.01)
    longest = {
        arm: max(len(with_interval(p, signed=arm == GAP)) if p.arm == arm else 8 for p in points)
        for arm in (ACTIVE, RANDOM, GAP)
    }
    width = min(44, console().width - LABELS_WIDTH - sum(longest.values()))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column("labels", justify="right", no_wrap=True)
    for arm, (mark, colour) in MARKS.items():
        table.add_column(Text(f"{mark} {arm}", colour), no_wrap=True)
    table.add_column("gain", no_wrap=True)
    if width >= 12:
        table.add_column(f"{low:<6.0%}{high:>{width - 6}.0%}", no_wrap=True)

    budgets = by_budget(points)
    segment = points[0].segment
    changes = {mark.labels for mark in marks}
    for (next_segment, labels), arms in budgets.items():
        if passed := {at for at in changes if at < labels}:
            changes -= passed
            table.add_row("", Text("(classes changed)", "dim"))
        if next_segment != segment:
            segment = next_segment
            table.add_row("", Text("(the pool grew)", "dim"))
        cells = [figure(with_interval(arms.get(arm), signed=arm == GAP)) for arm in (ACTIVE, RANDOM, GAP)]
        table.add_row(f"{labels:,}", *cells, *([_plot(arms, low, high, width)] if width >= 12 else []))
    say()
    say(
        f"Test {metric_name(points[-1].metric)} in %, with 95% intervals, "
        f"on {points[-1].test_items:,} test items",
        "bold",
    )
    console().print(table)
    for change in marks:
        say(f"At {change.labels:,} labels: {change.words}.", "dim")


def figure(text: str) -> Text:
    """A figure with its interval dimmed."""
    value, bracket, interval = text.partition(" (")
    return Text.assemble(value, (bracket + interval, "dim"))


def _plot(arms: dict[str, CurvePoint], low: float, high: float, width: int) -> Text:
    cells = [("·", "dim")] * width
    for arm in (RANDOM, ACTIVE):
        if arm in arms:
            cells[round((arms[arm].value - low) / (high - low) * (width - 1))] = MARKS[arm]
    return Text.assemble(*cells)
