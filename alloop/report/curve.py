"""The curve in the terminal: both arms with their intervals, as figures and on a common scale."""

from rich import box
from rich.table import Table
from rich.text import Text

from alloop.report.console import console, say
from alloop.results import CurvePoint
from alloop.store.schema import ACTIVE, GAP, RANDOM

MARKS = {ACTIVE: ("●", "cyan"), RANDOM: ("○", "yellow")}
FIGURES_WIDTH = 68


def show_curve(points: list[CurvePoint], verdict: str | None) -> None:
    if len({(point.segment, point.labels) for point in points}) < 2:  # no curve yet, only a score
        for point in points[:1]:
            say(
                f"The {point.metric}'s 95% interval is {point.low:.1%} to {point.high:.1%}, on {point.test_items:,} test items."
            )
        return
    scores = [point.value for point in points if point.arm != GAP]
    low, high = max(0.0, min(scores) - 0.01), min(1.0, max(scores) + 0.01)
    width = min(44, console().width - FIGURES_WIDTH)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column("labels", justify="right", no_wrap=True)
    for arm, (mark, colour) in MARKS.items():
        table.add_column(Text(f"{mark} {arm}", colour), no_wrap=True)
    table.add_column("gain", no_wrap=True)
    if width >= 12:
        table.add_column(f"{low:<6.0%}{high:>{width - 6}.0%}", no_wrap=True)

    budgets: dict[tuple[int, int], dict[str, CurvePoint]] = {}
    for point in points:
        budgets.setdefault((point.segment, point.labels), {})[point.arm] = point
    segment = points[0].segment
    for (next_segment, labels), arms in budgets.items():
        if next_segment != segment:
            segment = next_segment
            table.add_row("", Text("(the pool grew)", "dim"))
        cells = [_figure(arms.get(arm), "+" if arm == GAP else "") for arm in (ACTIVE, RANDOM, GAP)]
        table.add_row(f"{labels:,}", *cells, *([_plot(arms, low, high, width)] if width >= 12 else []))
    say()
    say(f"Test {points[-1].metric} in %, with 95% intervals, on {points[-1].test_items:,} test items", "bold")
    console().print(table)
    if verdict:
        say()
        say(verdict)


def _figure(point: CurvePoint | None, sign: str) -> Text:
    if point is None:
        return Text("")
    value, low, high = (f"{100 * number:{sign}.1f}" for number in (point.value, point.low, point.high))
    return Text.assemble(value, (f" ({low}, {high})", "dim"))


def _plot(arms: dict[str, CurvePoint], low: float, high: float, width: int) -> Text:
    cells = [("·", "dim")] * width
    for arm in (RANDOM, ACTIVE):
        if arm in arms:
            cells[round((arms[arm].value - low) / (high - low) * (width - 1))] = MARKS[arm]
    return Text.assemble(*cells)
