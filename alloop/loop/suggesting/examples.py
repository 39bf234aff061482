"""Chooses the labelled items that a prompt shows as examples. See docs/prompts.md.

A source is weighed by its answers on the labelled items. An example that gave such an answer away would make
the source look better than it is, so what may be shown is decided here and in `likeness`.
"""

from collections import Counter
from functools import cache
from math import ceil

import numpy as np
import pandas as pd

from alloop.errors import InvalidAnswerError
from alloop.files.kinds import AnswerKind
from alloop.files.offsets import Span
from alloop.frames import Content, Examples
from alloop.language_model.prompts import Example, tokens_in
from alloop.loop.intake.replies import read_reply
from alloop.loop.workspace import Workspace
from alloop.progress import progress
from alloop.store.log import UNKNOWN
from alloop.tasks.labels import Labels
from alloop.tasks.part import Item
from alloop.tasks.set_values import unknown_of

# The most tokens of an example's texts. Eight examples then take under half of a small server's 4,096.
EXAMPLE_TOKENS = 150
MOST_WINDOWS = 20  # A long text of a table is cut around the best of so many of its answers.
CUT = " …"  # ends a text that was shortened


def examples_for(workspace: Workspace, items: Content) -> list[list[Example]]:
    """Return the examples for each of the `items`, which have `key`, `group` and the content.

    They are the most similar training labels (Liu et al., 2022), with the most similar last. A model leans
    towards the commonest answer among its examples (Zhao et al., 2021), so no answer gets more than half.
    """
    wanted, labels = workspace.settings.suggest.examples, workspace.task.labels
    if not wanted or items.empty or (labeled := _may_be_shown(workspace)).empty:
        return [[] for _ in range(len(items))]
    from alloop.loop.suggesting.likeness import Likeness  # It is slow to import.

    likeness = Likeness(labeled, workspace.task, workspace.resources)
    answers, _ = pd.factorize(
        labeled["value"].map(lambda value: " ".join(sorted({*labels.classes_of(value)})))
    )
    columns = {name: labeled[name].array for name in ("value", *labels.content_columns)}

    @cache
    def example_in(row: int) -> Example | None:
        return as_example(
            labels, columns["value"][row], {name: cells[row] for name, cells in columns.items()}
        )

    found, unusable = [], np.zeros(len(labeled), bool)
    is_partial = labeled["value"].str.contains(UNKNOWN, regex=False).to_numpy() & labels.is_set
    with progress("Choosing examples", len(items)) as advance:
        for scores in likeness.scores(items):
            scores[unusable] = -np.inf
            scores[is_partial] -= 1  # Whole texts come first, since only they show a question that is new.
            chosen, shown = list[Example](), Counter[int]()
            while len(chosen) < wanted and scores[row := int(scores.argmax())] > -np.inf:
                if (example := example_in(row)) is None:
                    unusable[row], scores[row] = True, -np.inf
                    continue
                chosen.append(example)
                likeness.rule_out_copies(scores, row)
                shown[answers[row]] += 1
                if shown[answers[row]] == ceil(wanted / 2):
                    scores[answers == answers[row]] = -np.inf
            found.append(chosen[::-1])
            advance(1)
    return found


def _may_be_shown(workspace: Workspace) -> Examples:
    """Return the training labels with their content, in the random order, which breaks ties."""
    training = workspace.snapshot.training_items.sort_values("order")
    if workspace.task.labels.is_set and not workspace.task.questions:
        # A set that says nothing about a later class would teach the model to leave that class out. A table's
        # example can say which questions it answers.
        training = training[~training["value"].map(unknown_of).astype(bool)]
    return workspace.snapshot.with_content(training[["key", "group", "value"]])


def as_example(labels: Labels, value: str, item: Item) -> Example | None:
    """Return a labelled item as a prompt shows it, shortened if it is long.

    Return None if its label cannot be written as a reply that would be read back as that label.
    """
    *asking, last = labels.content_columns
    # The texts that ask about the last one share at most half of the room.
    content = {
        name: _cut(item[name], _window(item[name], EXAMPLE_TOKENS // 2 // len(asking))) for name in asking
    }
    room = EXAMPLE_TOKENS - sum(map(tokens_in, content.values()))
    is_table, text = labels.kind == AnswerKind.CELLS, item[last]
    spans = labels.spans_of(value)[: MOST_WINDOWS if is_table else 1] or [(0, 0)]
    excerpts = {
        window: labels.cropped(value, text, window) for window in (_window(text, room, s) for s in spans)
    }
    window = max(excerpts, key=lambda each: len({*labels.classes_of(excerpts[each] or "")}))
    content[last] = _cut(text, window)
    if (shown := excerpts[window]) is None:
        return None
    answer = labels.as_reply(shown, content)
    try:
        read = read_reply(labels, answer, content)
    except InvalidAnswerError:
        return None
    if not is_table:
        return Example(content, answer) if labels.agree(read, shown) else None
    # A table's cells need only come back with the same words, wherever those stand.
    if labels.as_stored(read, content[last], [shown]) != shown:
        return None
    left_out = {labels.classes.names[each] for each in unknown_of(shown)}
    return Example(
        content, answer, [name for name in labels.typed_columns if left_out and name not in left_out]
    )


def _window(text: str, tokens: int, around: Span = (0, 0)) -> Span:
    """Return the part of a text, about so many tokens long, that has a span as near its middle as can be."""
    start, end, length = 0, len(text), len(text)
    # One step is too few where the part that is kept is in a costlier script than the rest.
    while (size := tokens_in(text[start:end])) > tokens:
        length = length * tokens // size
        start = max(0, min((sum(around) - length) // 2, len(text) - length))
        end = start + length
    # The ends move inwards to a space, if there is one near, so that no word is cut in two.
    if start and (gap := text.find(" ", start - 1, min(around[0], start + length // 4))) >= 0:
        start = gap + 1
    if end < len(text) and (gap := text.rfind(" ", max(around[1], end - length // 4), end + 1)) >= 0:
        end = gap
    return start, end


def _cut(text: str, window: Span) -> str:
    return text[window[0] : window[1]] + (CUT if window[1] < len(text) else "")
