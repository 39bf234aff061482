"""Finds what an overall score hides: how well a constant answer does, and how the rare classes fare."""

from collections import Counter
from collections.abc import Iterable

from alloop.frames import Examples, Scored
from alloop.notes.delivery import DeliveryNote
from alloop.results import Baseline
from alloop.store.schema import TrainedModel
from alloop.tasks.base import Task
from alloop.tasks.metric import Scores
from alloop.wording import listing

FEWEST_SEEN = 10  # A class with fewer training labels has hardly been learned.
FEWEST_MISSED = 3  # Missing all of a class's test items may be chance, unless there are this many.
RARE, OF_AN_EVEN_SHARE = 0.1, 0.25  # A rare class is under this share, and under this part of an even share.
HIGH_BASELINE = 0.85
NAMED = 5  # the most classes that a message lists


def baseline(task: Task, test: Examples, weights: Scores) -> Baseline | None:
    """Score always giving the same answer, which a model must beat. Return None if that scores 0."""
    if task.labels.quotes_text:  # The only answer that fits every text is "no answer".
        value = task.labels.parse(task.labels.typed_nothing, dict.fromkeys(task.content_columns, ""))
    else:
        value = task.metric.constant_answer(test, weights)
    scores = task.metric.scores([value] * len(test), test, weights)
    return Baseline(value, scores) if any(scores.values()) else None


def items_with(task: Task, values: Iterable[str]) -> Counter[str]:
    """Count the answers that include each class."""
    return Counter(each for value in values for each in set(task.labels.classes_of(value)))


def missed(task: Task, scored: Scored) -> Counter[str]:
    """Count, for each class, its items for which the model does not predict it."""
    of = task.labels.classes_of
    pairs = zip(scored["value"], scored["predicted"], strict=True)
    return Counter(each for value, predicted in pairs for each in {*of(value)} - {*of(predicted)})


def unpredicted(task: Task, test: Scored, elsewhere: Iterable[str]) -> list[str]:
    """List the classes that are never predicted, in `test` or `elsewhere`, or that are always missed."""
    said = items_with(task, [*test["predicted"], *elsewhere])
    had, lost = items_with(task, test["value"]), missed(task, test)
    return [each for each in task.classes.names if not said[each] or lost[each] == had[each] >= FEWEST_MISSED]


def score_hides(task: Task, model: TrainedModel) -> str | None:
    """Give a reason to go on, if the test score is mostly that of the commonest answer."""
    name = task.metric.name
    if not (model.baseline and name in model.metrics):
        return None
    easy = model.baseline.metrics[name]
    if easy >= HIGH_BASELINE and 1 - model.metrics[name] > (1 - easy) / 2:
        way = " If a rare class matters, set `positive` in alloop.toml." if task.takes_positive else ""
        return f"The model is wrong over half as often as always giving the commonest answer would be.{way}"
    return None


def reason_to_go_on(
    task: Task, classes: Iterable[str], training: Examples, unpredicted: Iterable[str]
) -> str | None:
    """Give a reason to go on, if any of the `classes` has too few training labels or is never found."""
    names, seen = {each: task.classes.names[each] for each in classes}, items_with(task, training["value"])
    scarce = [name for each, name in names.items() if seen[each] < FEWEST_SEEN]
    absent = [names[each] for each in unpredicted if each in names and names[each] not in scarce]
    reasons = [f"There are under {FEWEST_SEEN} training labels of {listing(scarce, NAMED)}."] * bool(scarce)
    reasons += [f"The model does not find {listing(absent, NAMED)}."] * bool(absent)
    return " ".join([*reasons, "`alloop search` can find examples."]) if reasons else None


def tell_rare_classes(
    task: Task, drawn: Scored, threshold: float, automatic: Iterable[str], noun: str
) -> None:
    """Tell the user what a routing's threshold does to each rare class among the `drawn` items.

    `automatic` has the predictions for the automatic items, and `noun` says what a drawn item is called.
    """
    names, had = task.classes.names, items_with(task, drawn["value"])
    limit = len(drawn) * min(RARE, OF_AN_EVEN_SHARE / max(1, len(names)))
    if not (rare := [each for each in names if had[each] < limit]):
        return
    kept = drawn[drawn["score"] <= threshold]
    auto, lost, given = items_with(task, kept["value"]), missed(task, kept), items_with(task, automatic)
    DeliveryNote.RARE_CLASSES.tell()
    for each in sorted((each for each in rare if had[each]), key=lambda each: -lost[each]):
        DeliveryNote.RARE_CLASS.tell(
            n=had[each], noun=noun, name=names[each], auto=auto[each], lost=lost[each], given=given[each]
        )
    if untested := [names[each] for each in rare if not had[each]]:
        DeliveryNote.RARE_CLASSES_UNTESTED.tell(noun=noun, names=untested)
