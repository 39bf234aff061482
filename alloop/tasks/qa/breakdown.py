"""Shows how answers to questions go wrong: scores by kind of outcome, and wrong answers in their contexts."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from alloop.files.offsets import Span
from alloop.frames import Examples
from alloop.results import MistakeKind
from alloop.tasks.listing import Cell, Listing, marked
from alloop.tasks.metric import Mistake
from alloop.tasks.qa.matching import exact_and_f1, words
from alloop.tasks.qa.spans import NO_ANSWER, UNANSWERABLE, answers, to_spans, to_value

SHOWN_MISTAKES = 12


def span_breakdown(
    predicted: Sequence[str], items: Examples, scores: Mapping[str, NDArray[np.float64]]
) -> list[Listing]:
    """Return both tables. `scores` holds each item's `exact_match` and `f1`."""
    answerable = (items["value"] != UNANSWERABLE).to_numpy()
    answered = np.array(predicted, object) != UNANSWERABLE
    kinds = {
        "has an answer, and the model gave one": answerable & answered,
        "has an answer, but the model gave none": answerable & ~answered,
        "has none, but the model gave one": ~answerable & answered,
        "has none, and the model gave none": ~answerable & ~answered,
    }
    results: list[list[Cell]] = [
        [kind, int(rows.sum()), float(scores["exact_match"][rows].mean()), float(scores["f1"][rows].mean())]
        for kind, rows in kinds.items()
        if rows.any()
    ]
    wrong = np.flatnonzero(scores["f1"] < 1)
    wrong = wrong[scores["f1"][wrong].argsort(kind="stable")]
    shown = wrong[np.linspace(0, len(wrong) - 1, min(SHOWN_MISTAKES, len(wrong))).astype(int)]
    mistakes: list[list[Cell]] = []
    for row, item in zip(shown, items.iloc[shown].to_dict("records"), strict=True):
        said = to_spans(predicted[row])
        passage = marked(item["context"], nearest(item["context"], to_spans(item["value"]), said), said)
        gave = NO_ANSWER if not said else "a span" if answerable[row] else "a span, where there is no answer"
        mistakes.append([item["question"], passage, gave, float(scores["f1"][row])])
    return [
        Listing(
            "Results for each kind of question", ["question", "test items", "exact match", "F1"], results
        ),
        Listing(
            "Wrong answers",
            ["question", "context", "the model gave", "F1"],
            mistakes,
            {"question", "context", "the model gave"},
            caption="The worst answers come first. The right span and the model's span are marked.",
        ),
    ]


def nearest(context: str, right: list[Span], said: list[Span]) -> list[Span]:
    """Return a list with the right span that best matches the model's answer, or [] if there is none."""
    text = "".join(context[start:end] for start, end in said)
    return sorted(right, key=lambda span: -exact_and_f1(text, [context[span[0] : span[1]]])[1])[:1]


def span_mistake(predicted: str, label: str, context: str) -> Mistake:
    """Name the way in which a wrong answer differs from the nearest right one."""
    said = to_spans(predicted)[:1]  # Only the first span is scored.
    values = to_value(nearest(context, to_spans(label), said)), to_value(said)
    if UNANSWERABLE in values:
        return Mistake(MistakeKind.NEEDLESS_ANSWER if said else MistakeKind.NO_ANSWER, values=values)
    # Words are compared and not places, because a typed answer does not say which occurrence it means.
    right, given = (f" {' '.join(words(answers(value, context)[0]))} " for value in values)
    kind = MistakeKind.TOO_LONG if right in given else MistakeKind.TOO_SHORT if given in right else None
    return Mistake(kind or MistakeKind.OTHER_SPAN, values=values)
