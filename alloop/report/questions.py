"""Words and lays out the figures about each question of a table, for the terminal and the report."""

from collections.abc import Iterator

from alloop.report.console import say
from alloop.report.tables import show_listing
from alloop.results import SURE_CELL, QuestionConcern, QuestionScore
from alloop.tasks.listing import Cell, Listing
from alloop.wording import count, listing

F1_OVER_CELLS = "Each cell scores by the words that it shares with people's answer, and this is their mean."
DEFERRED_WHOLE = "Each score is a mean over cells, and a text goes to people with all of its cells."
NO_TEST_SET = "No question has a score of its own, since that takes a test set (`--test-size` at `init`)."


def question_listings(questions: list[QuestionScore]) -> list[Listing]:
    """Return the table of scores and that of confidence, or nothing if no question has a score."""
    if not any(each.f1 for each in questions):
        return []
    about = (
        'The baseline is the F1 of always saying "No answer". The last score is for the cells with an answer.'
    )
    scores = Listing(
        "Scores for each question",
        ["question", "test cells", "F1", "95% interval", "baseline", "with an answer", "their F1"],
        [*map(_scores, questions)],
        caption=" ".join([about, *_why_unscored(questions)]),
    )
    confidence = Listing(
        "Confidence for each question",
        ["question", "mean confidence", "right", "sure cells", "right of those"],
        [*filter(None, map(_confidence, questions))],
        caption="The mean confidence should be close to the share of the test cells that are right. A sure "
        f"cell has a confidence of at least {SURE_CELL:.0%}.",
    )
    return [each for each in (scores, confidence) if each.rows]


def _scores(own: QuestionScore) -> list[Cell]:
    if not own.f1:
        return [own.name, own.cells, None, None, None, own.answerable, None]
    interval = f"{own.f1.low:.0%} to {own.f1.high:.0%}"
    on_those = own.answerable_f1.value if own.answerable_f1 else None
    return [own.name, own.cells, own.f1.value, interval, own.baseline, own.answerable, on_those]


def _confidence(own: QuestionScore) -> list[Cell]:
    if not own.calibration:
        return []
    sure: list[Cell] = [own.sure.cells, own.sure.right.value] if own.sure else [0, None]
    return [own.name, own.calibration.confidence, own.calibration.right.value, *sure]


def _why_unscored(questions: list[QuestionScore]) -> Iterator[str]:
    if names := [each.name for each in questions if not each.cells]:
        yield f"Nobody has filled a test cell of {listing(names)}, so there is no score for that."
    if names := [each.name for each in questions if each.cells and not each.f1]:
        yield f"`alloop retrain` adds the scores of {listing(names)}."


def show_questions(questions: list[QuestionScore]) -> None:
    for shown in question_listings(questions):
        say()
        show_listing(shown)


def about_questions(questions: list[QuestionScore]) -> Iterator[str]:
    """Yield, for each question that needs attention, one sentence on its score and one on its confidence."""
    for own in questions:
        if own.f1 and QuestionConcern.BASELINE in own.concerns:
            yield (
                f'On {own.name!r} the model is hardly better than always saying "No answer", if at all: its '
                f"F1 is {own.f1.value:.1%} against {own.baseline:.1%}."
            )
        elif own.f1 and QuestionConcern.BEHIND in own.concerns:
            found = own.answerable_f1
            where = f", and {found.value:.0%} where there is an answer" if found else ""
            yield f"{own.name!r} is far behind the other questions: its F1 is {own.f1.value:.0%}{where}."
        if own.sure and QuestionConcern.SURE_CELLS_WRONG in own.concerns:
            yield (
                f"The model is too sure about {own.name!r}: it is right in only {own.sure.right.value:.0%} "
                f"of the {count(own.sure.cells, 'test cell')} with a confidence of at least {SURE_CELL:.0%}."
            )
        elif own.calibration and QuestionConcern.TOO_SURE in own.concerns:
            yield (
                f"The model is too sure about {own.name!r}: its mean confidence is "
                f"{own.calibration.confidence:.0%}, but only {own.calibration.right.value:.0%} of the test "
                "cells are right."
            )
