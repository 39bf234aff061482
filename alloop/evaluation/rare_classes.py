"""What a score over all items hides: how far the commonest answer gets, and how the rare classes fare."""

from collections import Counter
from collections.abc import Iterable

from alloop.frames import Examples, Scored
from alloop.notes.delivery import DeliveryNote
from alloop.results import Baseline
from alloop.store.schema import TrainedModel
from alloop.tasks.base import Task
from alloop.tasks.metric import Scores
from alloop.wording import listing

FEWEST_SEEN = 10  # training labels, under which a class has hardly been seen
FEWEST_MISSED = 3  # test items that are all missed, for that to be no luck
RARE, OF_AN_EVEN_SHARE = 0.1, 0.25  # a rare class is under both
HIGH_BASELINE = 0.85
NAMED = 5


def baseline(task: Task, test: Examples, weights: Scores) -> Baseline | None:
    """The scores of always giving one answer, which a model must beat. None where that scores nothing."""
    if task.labels.quotes_text:  # the only answer that fits every text is that there is none
        value = task.labels.parse(task.labels.typed_nothing, dict.fromkeys(task.content_columns, ""))
    else:
        value = task.metric.constant_answer(test, weights)
    scores = task.metric.scores([value] * len(test), test, weights)
    return Baseline(value, scores) if any(scores.values()) else None


def items_with(task: Task, values: Iterable[str]) -> Counter[str]:
    """How many of the answers have each class."""
    return Counter(each for value in values for each in set(task.labels.classes_of(value)))


def missed(task: Task, scored: Scored) -> Counter[str]:
    """How many of each class's items are not predicted to have it."""
    of = task.labels.classes_of
    pairs = zip(scored["value"], scored["predicted"], strict=True)
    return Counter(each for value, predicted in pairs for each in {*of(value)} - {*of(predicted)})


def unpredicted(task: Task, test: Scored, elsewhere: Iterable[str]) -> list[str]:
    """The classes that the model gives to no item, here or `elsewhere`, or to none of their own."""
    said = items_with(task, [*test["predicted"], *elsewhere])
    had, lost = items_with(task, test["value"]), missed(task, test)
    return [each for each in task.classes.names if not said[each] or lost[each] == had[each] >= FEWEST_MISSED]


def score_hides(task: Task, model: TrainedModel) -> str | None:
    """Why a flat curve may say nothing of a rare class."""
    name = task.metric.name
    if not (model.baseline and name in model.metrics):
        return None
    easy = model.baseline.metrics[name]
    if easy >= HIGH_BASELINE and 1 - model.metrics[name] > (1 - easy) / 2:
        way = " If a rare class matters, set `positive` in alloop.toml." if task.takes_positive else ""
        return f"But do not stop: the model errs over half as often as the commonest answer.{way}"
    return None


def reason_to_go_on(
    task: Task, classes: Iterable[str], training: Examples, unpredicted: Iterable[str]
) -> str | None:
    """Says which of the `classes` have too few training labels, or are never found."""
    names, seen = {each: task.classes.names[each] for each in classes}, items_with(task, training["value"])
    scarce = [name for each, name in names.items() if seen[each] < FEWEST_SEEN]
    absent = [names[each] for each in unpredicted if each in names and names[each] not in scarce]
    reasons = [f"there are under {FEWEST_SEEN} training labels of {listing(scarce, NAMED)}"] * bool(scarce)
    reasons += [f"the model does not find {listing(absent, NAMED)}"] * bool(absent)

    return (
        f"But do not stop: {', and '.join(reasons)}. `alloop search` can find examples." if reasons else None
    )


def tell_rare_classes(
    task: Task, drawn: Scored, threshold: float, automatic: Iterable[str], noun: str
) -> None:
    """Tell what a threshold does to each rare class among the `drawn` items. `automatic` are predictions."""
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
