"""Prints the curve in the terminal, as a table of both arms with a small plot beside it."""

from rich.text import Text

from alloop.report.console import console, say
from alloop.report.figures import by_budget, estimated_cells, estimated_random, measured_cells
from alloop.report.tables import plain_table
from alloop.results import CurveMark, CurvePoint, GainEstimate, Retrained, Status
from alloop.store.names import Arm
from alloop.wording import count, metric_name

MARKS = {Arm.ACTIVE: ("●", "cyan"), Arm.RANDOM: ("○", "yellow")}
ESTIMATED_MARK = ("◇", "yellow")
LABELS_WIDTH = 16  # the width of the first column, plus the gaps between all columns


def show_curve(result: Retrained | Status) -> None:
    """Print the curve, and under it the verdict and the stopping advice."""
    points = result.curve
    if len(by_budget(points)) > 1:
        _show_table(points, result.marks, result.estimate)
    elif points:
        point = points[0]
        interval, tested = f"{point.low:.1%} to {point.high:.1%}", count(point.test_items, "test item")
        say(f"95% interval of the {metric_name(point.metric)}: {interval}, on {tested}.")
    for words in (result.verdict, result.outlook and result.outlook.advice):
        if words:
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
    longest = (max(8, *map(len, column)) for column in zip(*rows, strict=True))
    # The plot gets the width that the figures leave, and is left out if that is too little.
    width = min(44, console().width - LABELS_WIDTH - sum(longest) - 9 * by_words)
    has_plot = width >= 12

    table = plain_table(collapse_padding=True)
    for name in ["labels", "words"] if by_words else ["labels"]:
        table.add_column(name, justify="right", no_wrap=True)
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
    for (next_segment, labels), arms in budgets.items():
        if passed := {at for at in changes if at < labels}:
            changes -= passed
            table.add_row(*[""] * (1 + by_words), Text("(classes changed)", "dim"))
        if next_segment != segment:
            segment = next_segment
            table.add_row(*[""] * (1 + by_words), Text("(the pool grew)", "dim"))
        places = {MARKS[arm]: arms[arm].value for arm in (Arm.RANDOM, Arm.ACTIVE) if arm in arms}
        table.add_row(*row(labels, f"{arms[Arm.ACTIVE].words or 0:,}", measured_cells(arms), places))
    if estimate:
        table.add_section()
        table.add_row(*row(estimate.labels, "", rows[-1], {ESTIMATED_MARK: scores[-1]}), style="italic")
    metric, tested = metric_name(points[-1].metric), points[-1].test_items
    say(f"\nTest {metric} in %, with 95% intervals, on {tested:,} test items", "bold")
    console().print(table)
    for change in marks:
        say(f"At {change.labels:,} labels: {change.words}.", "dim")


def _dim_interval(text: str) -> Text:
    value, bracket, interval = text.partition(" (")
    return Text.assemble(value, (bracket + interval, "dim"))
