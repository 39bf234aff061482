"""Gathers the figures about each source of suggestions: its scores, coverage, cost and confusions.

All of them come from the project's tables, so that `status` needs no model.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from alloop.evaluation.sources import f1_by_question, scores_on, tested
from alloop.frames import Items, Scored, among
from alloop.loop.holdout import weights_of_tests
from alloop.results import Confusion, ConfusionExample, SourceQuestion, SourceScore, Usage
from alloop.store.names import ItemState
from alloop.store.schema import TrainedModel
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task
from alloop.tasks.listing import marked
from alloop.tasks.metric import Mistake
from alloop.tasks.part import Item

MOST_CHECKED = 5000  # More training labels than this would slow `status` down, and show nothing new.
MOST_CONFUSIONS, MOST_EXAMPLES = 10, 3
LONGEST_TEXT = 600


def source_scores(snapshot: Snapshot, task: Task, model: TrainedModel | None) -> list[SourceScore]:
    """Score each source on its test items. The `model`'s stored scores go beside them, if it is given."""
    if not snapshot.state.suggested:
        return []
    suggestions, unlabeled = snapshot.suggestions, _unlabeled(snapshot)
    sizes = suggestions["source"].value_counts()
    covered = suggestions.loc[among(suggestions["key"], unlabeled["key"]), "source"].value_counts()
    test = snapshot.with_content(snapshot.test_items)
    return [
        SourceScore(
            name=name,
            items=int(sizes[name]),
            test_items=len(items),
            metrics=scores_on(task, items["predicted"], items),
            model_metrics=model.beside_sources.get(name, {}) if model else {},
            together_metrics=model.with_sources.get(name, {}) if model else {},
            coverage=int(covered.get(name, 0)) / len(unlabeled) if len(unlabeled) else None,
            used=name in model.sources if model and model.together else None,
            questions=_by_question(task, items, model.source_cells.get(name, {}) if model else {}),
        )
        for name, items in tested(task, suggestions, test, weights_of_tests(snapshot)).items()
    ]


def _by_question(task: Task, items: Scored, stored: dict[str, tuple[float, float]]) -> list[SourceQuestion]:
    return [
        SourceQuestion(task.classes.names[question], cells, f1, *stored.get(question, (None, None)))
        for question, (cells, f1) in f1_by_question(task, items["predicted"], items).items()
    ]


def coverage(snapshot: Snapshot) -> float | None:
    """Return the share of the unlabeled items that have a suggestion, or None if either kind is lacking."""
    if not snapshot.state.suggested or snapshot.suggestions.empty:
        return None
    unlabeled = _unlabeled(snapshot)
    return float(among(unlabeled["key"], snapshot.suggestions["key"]).mean()) if len(unlabeled) else None


def _unlabeled(snapshot: Snapshot) -> Items:
    """Return the items of the pool that are left for `predict` to answer."""
    return snapshot.pooled[~snapshot.pooled["state"].isin([ItemState.LABELED, ItemState.NO_CLASS])]


def usage(snapshot: Snapshot) -> list[Usage]:
    """Return the requests and tokens that `suggest` has spent on each source."""
    return [
        Usage(name, each.model, each.requests, each.unusable, each.failed, each.tokens_in, each.tokens_out)
        for name, each in sorted(snapshot.state.asked.items())
    ]


def confusions(snapshot: Snapshot, task: Task) -> list[Confusion]:
    """Return each source's commonest kinds of mistake, the commonest first.

    Only training labels are used. People mend a prompt from these examples, and a prompt that was mended
    from test items would score too well on them.
    """
    if not snapshot.state.suggested or snapshot.training_items.empty:
        return []
    training = snapshot.with_content(snapshot.training_items.nsmallest(MOST_CHECKED, "order"))
    by_source = tested(task, snapshot.suggestions, training, np.ones(len(training)))
    return [each for name, items in by_source.items() for each in _confusions_of(name, items, task)]


def _confusions_of(source: str, items: Scored, task: Task) -> Iterator[Confusion]:
    differing = items[items["predicted"] != items["value"]]
    if differing.empty:
        return
    rows = differing[["id", "value", "predicted", *task.content_columns]].to_dict("records")
    found = task.metric.mistakes(differing["predicted"].tolist(), differing)
    cases = defaultdict[tuple[object, ...], list[tuple[Mistake, Item]]](list)
    for item, mistakes in zip(rows, found, strict=True):
        # An item that shows the same mistake several times counts once, so that no long text dominates.
        for group, mistake in {(each.kind, each.right, each.said): each for each in mistakes}.items():
            cases[group].append((mistake, item))
    names = task.classes.names
    for alike in sorted(cases.values(), key=len, reverse=True)[:MOST_CONFUSIONS]:
        first, _ = alike[0]
        yield Confusion(
            source=source,
            kind=first.kind,
            true_class=names.get(first.right),
            suggested_class=names.get(first.said),
            items=len(alike),
            checked=len(items),
            examples=[_example(task, *case) for case in alike[:MOST_EXAMPLES]],
        )


def _example(task: Task, mistake: Mistake, item: Item) -> ConfusionExample:
    texts, label, suggestion = [item[column] for column in task.content_columns], None, None
    if mistake.values:
        label, suggestion = (_cut(task.labels.display(value, item)) for value in mistake.values)
        right, said = map(task.labels.spans_of, mistake.values)
        if right or said:  # Spans mark the last of an item's texts, of which only their surroundings matter.
            texts[-1] = "".join(piece for piece, _ in marked(texts[-1], right, said).pieces).strip()
    return ConfusionExample(item["id"], " | ".join(map(_cut, texts)), label, suggestion)


def _cut(text: str) -> str:
    return text if len(text) <= LONGEST_TEXT else text[:LONGEST_TEXT] + "…"
