"""Prints the curve in the terminal, as a table of both arms with a small plot beside it."""

from rich.text import Text

from alloop.nouns import counted, worded
from alloop.report.console import console, say
from alloop.report.figures import (
    by_budget,
    estimated_cells,
    estimated_random,
    gain_in_a_sentence,
    measured_cells,
)
from alloop.report.tables import plain_table
from alloop.results import CurveMark, CurvePoint, GainEstimate, Retrained, Status
from alloop.store.names import Arm
from alloop.wording import metric_name

MARKS = {Arm.ACTIVE: ("●", "cyan"), Arm.RANDOM: ("○", "yellow")}
ESTIMATED_MARK = ("◇", "yellow")
CLASSES_CHANGED, POOL_GREW = "(classes changed)", "(the pool grew)"
LABELS_WIDTH = 16  # the width of the first column, plus the gaps between all columns
LEGIBLE_PLOT = 24  # the width under which the plot takes the room of the two arms' intervals


def show_curve(result: Retrained | Status) -> None:
    """Print the curve, and one sentence on how the picks compare with random ones."""
    if len(by_budget(result.curve)) < 2:
        return
    _show_table(result.curve, result.marks, result.estimate)
    if words := gain_in_a_sentence(result):
        say()
        console().print(words)


def _show_table(points: list[CurvePoint], marks: list[CurveMark], estimate: GainEstimate | None) -> None:
    budgets, by_words = by_budget(points), bool(points[-1].words)
    rows = [measured_cells(arms) for arms in budgets.values()]
    scores = [point.value for point in points if point.arm != Arm.GAP]
    if estimate:
        rows.append(estimated_cells(points, estimate))
        scores.append(estimated_random(points, estimate)[0])
    low, high = max(0.0, min(scores) - 0.01), min(1.0, max(scores) + 0.01)
    asides = [[worded(CLASSES_CHANGED), "", ""]] * bool(marks) + [[POOL_GREW, "", ""]] * (
        len({p.segment for p in points}) > 1
    )

    def plot_width() -> int:
        """The plot gets the width that the figures leave, and is left out if that is too little."""
        longest = (max(8, *map(len, column)) for column in zip(*rows, *asides, strict=True))
        return min(44, console().width - LABELS_WIDTH - sum(longest) - 9 * by_words)

    if plot_width() < LEGIBLE_PLOT:
        rows = [[active.partition(" (")[0], random.partition(" (")[0], gain] for active, random, gain in rows]
    width = plot_width()
    has_plot = width >= 12

    table = plain_table(collapse_padding=True)
    for name in ["labels", "words"] if by_words else ["labels"]:
        table.add_column(counted(name), justify="right", no_wrap=True)
    for arm, (mark, colour) in MARKS.items():
        table.add_column(Text(f"{mark} {arm}", colour), no_wrap=True)
    table.add_column("gain", no_wrap=True)
    if has_plot:
        table.add_column(f"{low:<6.0%}{high:>{width - 6}.0%}", no_wrap=True)

    def row(labels: int, words: str, cells: list[str], places: dict[tuple[str, str], float]) -> list[Text]:
        dots = [("·", "dim")] * width
        for mark, score in places.items() if has_plot else ():
            dots[round((score - low) / (high - low) * (width - 1))] = mark
        texts = [f"{labels:,}", *[words] * by_words, *cells]
        return [*map(_dim_interval, texts), *[Text.assemble(*dots)] * has_plot]

    segment, changes = points[0].segment, {mark.labels for mark in marks}
    for ((next_segment, labels), arms), cells in zip(budgets.items(), rows, strict=False):
        if passed := {at for at in changes if at < labels}:
            changes -= passed
            table.add_row(*[""] * (1 + by_words), Text(worded(CLASSES_CHANGED), "dim"))
        if next_segment != segment:
            segment = next_segment
            table.add_row(*[""] * (1 + by_words), Text(POOL_GREW, "dim"))
        places = {MARKS[arm]: arms[arm].value for arm in (Arm.RANDOM, Arm.ACTIVE) if arm in arms}
        table.add_row(*row(labels, f"{arms[Arm.ACTIVE].words or 0:,}", cells, places))
    if estimate:
        table.add_section()
        table.add_row(*row(estimate.labels, "", rows[-1], {ESTIMATED_MARK: scores[-1]}), style="italic")
    metric, tested = metric_name(points[-1].metric), points[-1].test_items
    say(worded(f"\nTest {metric} in %, with 95% intervals, on {tested:,} test items"), "bold")
    console().print(table)
    for change in marks:
        say(worded(f"At {change.labels:,} labels: {change.words}."), "dim")


def _dim_interval(text: str) -> Text:
    value, bracket, interval = text.partition(" (")
    return Text.assemble(value, (bracket + interval, "dim"))
