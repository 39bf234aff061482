"""Compares several people's answers about one text, and votes on them cell by cell."""

from collections.abc import Iterable, Sequence

from alloop.files.offsets import Span
from alloop.store.log import majority
from alloop.tasks.qa.spans import overlapping, to_spans, to_value
from alloop.tasks.questions.cells import cells_of, value_from
from alloop.tasks.set_values import class_of, parts_of, unknown_of


def cells_agree(first: str, second: str) -> bool:
    """Return whether each span of either cell overlaps one of the other. Cells are written by `to_value`."""
    return all(
        overlapping(to_value([span]), other)
        for own, other in ((first, second), (second, first))
        for span in to_spans(own)
    )


def _ballots(values: Iterable[str]) -> dict[str, list[str]]:
    """Return the answers to each question that any value mentions. All others have "No answer" throughout."""
    values = list(values)
    mentioned = {each for value in values for each in (*map(class_of, parts_of(value)), *unknown_of(value))}
    rows = [cells_of(value, mentioned) for value in values]
    return {question: [to_value(row[question]) for row in rows if question in row] for question in mentioned}


def agree(first: str, second: str) -> bool:
    """Return whether two values agree in every cell that both have answered."""
    return all(cells_agree(*ballot) for ballot in _ballots([first, second]).values() if len(ballot) == 2)


def likeness(first: str, second: str) -> float:
    """Return the share of cells that agree, among those in which either person found an answer."""
    agreeing = [cells_agree(*ballot) for ballot in _ballots([first, second]).values() if len(ballot) == 2]
    return sum(agreeing) / len(agreeing) if agreeing else 1.0


def vote(ballot: list[str]) -> tuple[str | None, bool]:
    """Give each cell its majority's answer. A tie in any cell leaves the text without a label."""
    results = _results(ballot)
    is_tied = any(winner is None for winner, _ in results.values())
    return None if is_tied else settled(ballot), any(disputed for _, disputed in results.values())


def settled(ballot: list[str]) -> str:
    """Give each cell its majority's answer, and leave the tied cells open."""
    cells = {question: to_spans(winner) for question, (winner, _) in _results(ballot).items() if winner}
    return value_from(cells, _ballots(ballot))


def common(ballot: Sequence[str]) -> str | None:
    """Give each cell the answer of those who answered it, or the spans that they share if they disagree."""
    ballots, cells = _ballots(ballot), dict[str, Iterable[Span]]()
    for question, (winner, is_disputed) in _results([*ballot]).items():
        shared = set.intersection(*({*to_spans(answer)} for answer in ballots[question]))
        cells[question] = to_spans(winner) if winner and not is_disputed else shared
    return value_from(cells, ballots) if ballot else None


def undisputed(ballot: Sequence[str]) -> str:
    """Give each cell the answer that all who answered it agree on, and leave the other cells open."""
    results = _results([*ballot]).items()
    cells = {question: to_spans(winner) for question, (winner, differ) in results if winner and not differ}
    return value_from(cells, _ballots(ballot))


def _results(ballot: list[str]) -> dict[str, tuple[str | None, bool]]:
    ballots = _ballots(ballot).items()
    return {question: majority(answers, cells_agree) for question, answers in ballots if answers}
