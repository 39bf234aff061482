"""The curve in the terminal: both arms with their intervals, as figures and on a common scale."""

from rich.text import Text

from alloop.report.console import console, say
from alloop.report.figures import by_budget, estimated_cells, estimated_random, measured_cells
from alloop.report.tables import plain_table
from alloop.results import CurveMark, CurvePoint, GainEstimate, Retrained, Status
from alloop.store.names import Arm
from alloop.wording import count, metric_name

MARKS = {Arm.ACTIVE: ("●", "cyan"), Arm.RANDOM: ("○", "yellow")}
ESTIMATED_MARK = ("◇", "yellow")
LABELS_WIDTH = 16  # the first column, and the gaps between all


def show_curve(result: Retrained | Status) -> None:
    points = result.curve
    if len(by_budget(points)) > 1:
        _show_table(points, result.marks, result.estimate)
    elif points:
        say(
            f"95% interval: {points[0].low:.1%} to {points[0].high:.1%}, "
            f"on {count(points[0].test_items, 'test item')}."
        )
    for words in (result.verdict, result.outlook and result.outlook.advice):
        if words:
            say()
            console().print(words)


def _show_table(points: list[CurvePoint], marks: list[CurveMark], estimate: GainEstimate | None) -> None:
    budgets = by_budget(points)
    rows = [measured_cells(arms) for arms in budgets.values()]
    scores = [point.value for point in points if point.arm != Arm.GAP]
    if estimate:
        rows.append(estimated_cells(points, estimate))
        scores.append(estimated_random(points, estimate)[0])
    low, high = max(0.0, min(scores) - 0.01), min(1.0, max(scores) + 0.01)
    longest = (max(8, *map(len, column)) for column in zip(*rows, strict=True))
    words = (
        {at: [f"{arms[Arm.ACTIVE].words or 0:,}"] for at, arms in budgets.items()} if points[-1].words else {}
    )
    width = min(44, console().width - LABELS_WIDTH - sum(longest) - 9 * bool(words))

    def plot(places: dict[tuple[str, str], float]) -> list[Text]:
        if width < 12:
            return []
        cells = [("·", "dim")] * width
        for mark, score in places.items():
            cells[round((score - low) / (high - low) * (width - 1))] = mark
        return [Text.assemble(*cells)]

    table = plain_table(collapse_padding=True)
    table.add_column("labels", justify="right", no_wrap=True)
    if words:
        table.add_column("words", justify="right", no_wrap=True)
    for arm, (mark, colour) in MARKS.items():
        table.add_column(Text(f"{mark} {arm}", colour), no_wrap=True)
    table.add_column("gain", no_wrap=True)
    if width >= 12:
        table.add_column(f"{low:<6.0%}{high:>{width - 6}.0%}", no_wrap=True)

    segment = points[0].segment
    changes = {mark.labels for mark in marks}
    for (next_segment, labels), arms in budgets.items():
        if passed := {at for at in changes if at < labels}:
            changes -= passed
            table.add_row(*[""] * (1 + bool(words)), Text("(classes changed)", "dim"))
        if next_segment != segment:
            segment = next_segment
            table.add_row(*[""] * (1 + bool(words)), Text("(the pool grew)", "dim"))
        places = {MARKS[arm]: arms[arm].value for arm in (Arm.RANDOM, Arm.ACTIVE) if arm in arms}
        table.add_row(
            f"{labels:,}",
            *words.get((next_segment, labels), []),
            *map(figure, measured_cells(arms)),
            *plot(places),
        )
    if estimate:
        table.add_section()
        table.add_row(
            f"{estimate.labels:,}",
            *[""] * bool(words),
            *map(figure, rows[-1]),
            *plot({ESTIMATED_MARK: scores[-1]}),
            style="italic",
        )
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
