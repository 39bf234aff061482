"""Results for each kind of question, and wrong answers shown in their contexts."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.tasks.listing import Cell, Listing, Mark, Passage
from alloop.tasks.qa.spans import NO_ANSWER, UNANSWERABLE, Span, to_spans

SHOWN_MISTAKES = 12
AROUND = 120  # characters shown on each side of a span
MARKS: dict[tuple[bool, bool], Mark] = {
    (False, False): "",
    (True, False): "right",
    (False, True): "wrong",
    (True, True): "both",
}


def span_breakdown(
    predicted: Sequence[str], items: pd.DataFrame, scores: Mapping[str, NDArray[np.float64]]
) -> list[Listing]:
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
        passage = marked(item["context"], to_spans(item["value"])[:1], to_spans(predicted[row]))
        said = "a span" if answered[row] else NO_ANSWER
        mistakes.append([item["question"], passage, said, float(scores["f1"][row])])
    return [
        Listing(
            "Results for each kind of question", ["question", "test items", "exact match", "F1"], results
        ),
        Listing(
            "Wrong answers",
            ["question", "context", "the model gave", "F1"],
            mistakes,
            {"question", "context", "the model gave"},
            caption="From the worst to the nearest miss, with the right span and the model's marked.",
        ),
    ]


def marked(context: str, right: list[Span], said: list[Span]) -> Passage:
    """The stretches of the context around these spans."""
    near = [(max(0, start - AROUND), min(len(context), end + AROUND)) for start, end in right + said]
    borders = sorted({0, len(context), *(at for span in right + said + near for at in span)})
    pieces: list[tuple[str, Mark]] = []
    for start, end in pairwise(borders):
        shown, is_right, is_said = (
            any(first <= start < last for first, last in spans) for spans in (near, right, said)
        )
        pieces.append((context[start:end] if shown else " … ", MARKS[is_right, is_said]))
    return Passage(pieces)
