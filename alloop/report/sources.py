"""Words and lays out the figures about sources of suggestions, for the terminal and the report."""

from collections.abc import Iterator
from itertools import groupby

from rich.cells import cell_len, set_cell_size
from rich.padding import Padding

from alloop.nouns import worded
from alloop.report.console import console, one_line, plain, say
from alloop.report.tables import show_listing
from alloop.results import Confusion, ConfusionExample, Measurements, MistakeKind, SourceScore, Usage
from alloop.tasks.listing import Cell, Listing, Mark, Passage
from alloop.wording import count, metric_name

UNCHECKED = "Nothing has been checked by people yet."
FROM_TRAINING = (
    "Only training labels are counted, since a prompt that is mended from test items would score too well on "
    "them. Picked items are harder than most, so these counts are not a score."
)
SHOWN_IN_ALL, SHOWN_FOR_ONE = 6, 3  # how many confusions `status` prints. Every source gets at least one.
INDENT = 4
_MISTAKES = {
    MistakeKind.WRONG: "gives a wrong answer",
    MistakeKind.WRONG_CLASS: "says {said!r} where people say {right!r}",
    MistakeKind.MISSED: "misses {right!r}",
    MistakeKind.ADDED: "adds {said!r}",
    MistakeKind.WRONG_BOUNDARIES: "marks {right!r} with wrong boundaries",
    MistakeKind.NEEDLESS_ANSWER: "gives an answer where there is none",
    MistakeKind.NO_ANSWER: "gives no answer where there is one",
    MistakeKind.OTHER_SPAN: "answers with another span",
    MistakeKind.TOO_LONG: "gives too long an answer",
    MistakeKind.TOO_SHORT: "gives too short an answer",
}
_IN_A_CELL = {kind: words for kind, words in _MISTAKES.items() if "{" not in words} | {
    MistakeKind.MISSED: "gives too few answers",
    MistakeKind.ADDED: "gives too many answers",
}


def is_unchecked(figures: Measurements, labels: int, tested: int) -> bool:
    """Say whether there are suggestions, but no training, test or audit label to check them against."""
    return bool(figures.sources) and not (labels or tested or figures.audits)


def scores_listing(figures: Measurements, labels: int, tested: int) -> Listing:
    """Compare the model alone, each source and all together. `tested` counts the test labels."""
    sources = figures.sources
    metric = next((name for scores in [figures.alone, *(s.metrics for s in sources)] for name in scores), "")
    # A source that answers only some test items can be compared only with scores on those same items.
    is_partial = any(source.metrics and _answers_only_some(source, figures, tested) for source in sources)
    rows: list[dict[str, Cell]] = [
        {
            "answers from": source.name + " (unused)" * (source.used is False),
            "items": source.items,
            "covers": source.coverage,
            "test items": source.test_items,
            metric: source.metrics.get(metric),
            "model alone": source.model_metrics.get(metric),
            "together": source.together_metrics.get(metric),
        }
        for source in sources
    ]
    if figures.alone:
        rows.insert(
            0, {"answers from": "the model alone", "test items": tested, metric: figures.alone[metric]}
        )
    if figures.together:
        together: dict[str, Cell] = {"answers from": "together", "covers": figures.coverage}
        rows.append(together | {"test items": tested, metric: figures.together[metric]})
    shown = {
        "answers from": True,
        "items": True,
        "covers": figures.coverage is not None,
        "test items": tested,
        metric: metric,
        "model alone": is_partial and figures.alone,
        "together": is_partial and figures.together,
    }
    columns = [name for name, applies in shown.items() if applies]
    return Listing(
        "Suggestions",
        [*map(metric_name, columns)],
        [[row.get(name) for name in columns] for row in rows] if sources else [],
        caption="\n".join(_about_scores(figures, metric, labels, tested, is_partial=is_partial)),
    )


def _answers_only_some(source: SourceScore, figures: Measurements, tested: int) -> bool:
    own, every = (
        sum(each.cells for each in questions) for questions in (source.questions, figures.questions)
    )
    return source.test_items < tested or own < every


def questions_listing(sources: list[SourceScore]) -> Listing:
    """Compare each source with the model, question by question. Only a table of questions has any rows."""
    rows: list[list[Cell]] = [
        [source.name, each.name, each.cells, each.f1, each.model_f1, each.together_f1]
        for source in sources
        for each in source.questions
    ]
    return Listing(
        "Suggestions for each question",
        ["answers from", "question", "test cells", "F1", "model alone", "together"],
        rows,
        caption="Each row's scores are on the test cells that its source answers.",
    )


def _about_scores(
    figures: Measurements, metric: str, labels: int, tested: int, *, is_partial: bool
) -> Iterator[str]:
    if figures.coverage is not None:
        yield '"Covers" is the share of the unlabeled items that have a suggestion.'
    if is_unchecked(figures, labels, tested):
        yield "People have checked none of them yet, so there are no scores."
    elif not tested:
        if not figures.finish:  # A project with a target accuracy needs no test labels.
            yield "No test item has a label yet, so there are no scores."
    elif not metric:
        yield "The test labels allow no score for these suggestions yet."
    elif not figures.together:
        lacking = "the score together" if figures.alone else "the model's scores, alone and together"
        yield f"`alloop retrain` adds {lacking}."
    if figures.together:
        yield '"Together" is the model and the suggestions, weighed by people\'s labels.'
    if any(source.used is False for source in figures.sources):
        yield 'An unused source is left out of "together", as the labels show no gain from it.'
    if figures.alone:
        yield "An exported model scores as the model alone."
    scored = "cells" if figures.questions else "items"
    if is_partial:
        yield f"A source is scored only on the test {scored} that it answers, which may be easier."
    if is_partial and figures.alone:
        yield f"The scores to the right of its own are on those same {scored}."
    if difference := _why_the_test_score_differs(figures, metric):
        yield difference


def _why_the_test_score_differs(figures: Measurements, metric: str) -> str | None:
    if metric not in figures.together or metric not in figures.metrics:
        return None
    if (score := f"{figures.metrics[metric]:.1%}") == f"{figures.together[metric]:.1%}":
        return None
    return (
        f'The test score of {score} is what the pool can expect. It differs from "together" because test '
        "items have a suggestion more often than the pool's items do."
    )


def show_scores(figures: Measurements, labels: int, tested: int) -> None:
    if figures.sources:
        say()
        show_listing(scores_listing(figures, labels, tested))
    if (by_question := questions_listing(figures.sources)).rows:
        say()
        show_listing(by_question)


def _in_words(confusion: Confusion) -> str:
    right, said = confusion.true_class, confusion.suggested_class
    # A mistake in a table's cell has that cell's question as both of its classes, and no other mistake does.
    if confusion.kind in _IN_A_CELL and right and right == said:
        return f"{_IN_A_CELL[confusion.kind]}, for {right!r}"
    return _MISTAKES[confusion.kind].format(right=right, said=said)


def _by_source(confusions: list[Confusion]) -> dict[str, list[Confusion]]:
    return {source: list(own) for source, own in groupby(confusions, lambda each: each.source)}


def show_confusions(confusions: list[Confusion]) -> None:
    """Print each source's commonest confusions, with the start of one example for each."""
    if not (by_source := _by_source(confusions)):
        return
    say()
    say("What the suggestions get wrong most often", "bold")
    room, shown = max(20, console().width - INDENT), set[str]()
    for own in by_source.values():
        for each in own[: min(SHOWN_FOR_ONE, max(1, SHOWN_IN_ALL // len(by_source)))]:
            times = f"{each.items:,} of {count(each.checked, 'item')}"
            console().print(one_line(f"{each.source} {_in_words(each)}: {times}"))
            # Sources often get the same items wrong, and a second look at one would teach less.
            example = min(each.examples, key=lambda example: example.id in shown)
            shown.add(example.id)
            # Six sources must fit on a screen, so an example gets one line unless there are few.
            lines = [_shortened(example.text, room if len(by_source) > 2 else 2 * room - 20)]
            if example.label is not None and example.suggestion is not None:
                label, suggestion = (
                    _shortened(w, room // 2 - 10) for w in (example.label, example.suggestion)
                )
                lines.append(f"People: {label}  Suggested: {suggestion}")
            for line in lines:
                console().print(Padding(plain(line, "italic"), (0, 0, 0, INDENT), expand=False))
    console().print(worded(f"{FROM_TRAINING} `alloop report --text` shows more."), style="dim")


def _shortened(text: str, width: int) -> str:
    line = one_line(text).plain
    return line if cell_len(line) <= width else set_cell_size(line, max(1, width - 1)).rstrip() + "…"


def confusion_listings(confusions: list[Confusion]) -> list[Listing]:
    """Return a table of each source's confusions. The first one's caption explains them all."""
    listings: list[Listing] = []
    for source, own in _by_source(confusions).items():
        rows: list[list[Cell]] = [[_in_words(each), each.items, _passage(each.examples)] for each in own]
        caption = f"Among {count(own[0].checked, 'training item')} that it answers."
        caption += "" if listings else f" {FROM_TRAINING}"
        listings.append(
            Listing(
                f"What {source} gets wrong", ["the source", "items", "examples"], rows, {"examples"}, caption
            )
        )
    return listings


def _passage(examples: list[ConfusionExample]) -> Passage:
    pieces: list[tuple[str, Mark]] = []
    for example in examples:
        pieces.append(("\n\n" * bool(pieces) + " ".join(example.text.split()), ""))
        if example.label is not None and example.suggestion is not None:
            pieces += [("\nPeople: ", ""), (example.label, "right")]
            pieces += [(" Suggested: ", ""), (example.suggestion, "wrong")]
    return Passage(pieces)


def usage_listing(usage: list[Usage]) -> Listing:
    counts = [(each.requests, each.unusable, each.failed, each.tokens_in, each.tokens_out) for each in usage]
    rows: list[list[Cell]] = [[each.source, *own] for each, own in zip(usage, counts, strict=True)]
    if len(usage) > 1:
        rows.append(["all", *map(sum, zip(*counts, strict=True))])
    columns = ["source", "requests", "no valid answer", "failed", "tokens in", "tokens out"]
    caption = (
        "These are the totals of all runs of `alloop suggest`, with the tokens as the server counted them."
    )
    return Listing("Tokens used", columns, rows, caption=caption)
