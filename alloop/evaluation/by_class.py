"""Estimates the model's scores for each class on new items, and finds the clearly weak classes.

C is the number of classes. A class's counts are its true positives, its predictions and its true items, in
that order. Frames of labels have the model's answers in the column `predicted`. See docs/new-items.md.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.evaluation.rare_classes import FEWEST_MISSED, FEWEST_SEEN
from alloop.frames import Examples
from alloop.tasks.classes import Classes
from alloop.tasks.metric import Scores
from alloop.tasks.set_values import class_of, comparable_parts, parts_of, tallies, unknown_of

FEWEST_KNOWN = 5  # A class's scores are shown only if it has this many items.
EXPECTED_WORTH = 15  # The model's own probabilities count as at most this many labels of a class.
POOL_WORTH = 100  # For the error rate over all classes, the pool counts as this many test labels.
# The prior gives each class this many items at the overall F1, so that a class with only a few items does
# not come out weakest by chance.
PRIOR_ITEMS = 1.5
DRAWS, SURE = 2000, 0.8  # A weak class is in the worst quarter in this share of the posterior's draws.
WEAK = 0.05  # A weak class's F1 is also at least this far under the median.
MOST_NAMED = 3  # Weak classes are named only until this many are, counting those that are never predicted.
# A class counts as never predicted with up to this many predictions per true item, and this many in total.
HARDLY_EVER, MOST_STRAYS = 0.1, 2
ENOUGH_UNSEEN = 200  # With predictions for fewer items, the absence of a rare class among them means little.
NOTHING = "nothing"


@dataclass(frozen=True)
class ClassResult:
    """One class's row in the report."""

    name: str
    checked: int  # the test labels of this class
    precision: float | None
    recall: float | None
    f1: float | None
    taken_for: str | None  # what the model most often predicts when it misses this class
    is_known: bool = True  # whether there is enough evidence to show its scores
    is_weak: bool = False  # whether it is one of the few that are surest to be in the worst quarter
    is_unpredicted: bool = False  # whether the model predicts it for no item, or for hardly any


@dataclass(frozen=True)
class PoolEvidence:
    """The evidence from the items outside the test set.

    The picked items are harder than new items, and the unlabeled ones are easier. Either part alone would be
    biased, so both are combined, and every item of the pool counts once.
    """

    size: int  # the number of items, with or without a label
    labels_C: Scores  # the number of training labels of each class
    out_of_fold: Examples | None  # the training labels, with the answers of models that did not see them
    unlabeled: int
    sampled: list[str]  # the model's answers for a random sample of the unlabeled items
    expected: Scores | None  # that sample's expected counts, given the model's probabilities


def occurrences(classes: Classes, values: Iterable[str]) -> Scores:
    """Count each class in each answer, as (answers, C). NaN marks a class that an answer leaves unknown."""
    columns, values = {each: column for column, each in enumerate(classes.names)}, list(values)
    found = np.zeros((len(values), len(columns)))
    for row, value in enumerate(values):
        for part in parts_of(value):
            found[row, columns[class_of(part)]] += 1
        found[row, [columns[each] for each in unknown_of(value)]] = np.nan
    return found


def class_results(
    classes: Classes, test: Examples, weights: Scores | None = None, pool: PoolEvidence | None = None
) -> list[ClassResult]:
    """Score every class. Unpredicted classes come first, then the rest from the weakest up.

    Classes with too little evidence come last.
    """
    by_item = _counts(classes, test)
    counts = _weighted(by_item, np.ones(len(test)) if weights is None else weights)
    counts += _pool_counts(classes, pool, counts) if pool else 0
    unpredicted, known = _unpredicted(classes, by_item, pool), counts[2] >= FEWEST_KNOWN
    known |= by_item[2].sum(0) >= FEWEST_KNOWN
    f1, chances = _posterior(counts)
    usual = np.median(f1[known]) if known.any() else 0
    weak = np.flatnonzero(known & ~unpredicted & (chances >= SURE) & (f1 <= usual - WEAK))
    weak = weak[np.lexsort((f1[weak], -chances[weak]))[: max(0, MOST_NAMED - unpredicted.sum())]]
    if pool and pool.unlabeled:
        # A model can be confidently wrong, so a class's scores never rest on its probabilities alone.
        known &= (by_item[2].sum(0) >= FEWEST_KNOWN) | np.isin(np.arange(len(known)), weak) | unpredicted
    judged = [test] if pool is None or pool.out_of_fold is None else [test, pool.out_of_fold]
    instead, results = _taken_for(classes, pd.concat(judged)), []
    hits, said, gold = counts.tolist()
    for column, (each, name) in enumerate(classes.names.items()):
        results.append(
            ClassResult(
                name,
                int(by_item[2, :, column].sum()),
                hits[column] / said[column] if said[column] else None,
                hits[column] / gold[column] if gold[column] else None,
                2 * hits[column] / (said[column] + gold[column]) if gold[column] else None,
                instead.get(each),
                bool(known[column]),
                column in weak,
                bool(unpredicted[column]),
            )
        )
    return [results[column] for column in np.lexsort((np.where(known, f1, -counts[2]), ~known, ~unpredicted))]


def _counts(classes: Classes, scored: Examples) -> Scores:
    """Return each item's counts, as (3, items, C)."""
    return tallies(classes.names, scored["predicted"], scored["value"].tolist())


def _weighted(by_item: Scores, weights: Scores) -> Scores:
    """Sum the weighted counts, and scale each class's sums to their effective sample size (Kish)."""
    involved = by_item[1] + by_item[2] - by_item[0]
    return np.asarray(weights @ by_item * (weights @ involved) / (weights**2 @ involved).clip(1e-12))


def _pool_counts(classes: Classes, pool: PoolEvidence, tested: Scores) -> Scores:
    """Return the pool's counts, scaled to the number of test labels that they are worth."""
    guessed, labeled, covered = np.zeros_like(tested), np.zeros_like(tested), 0
    if pool.expected is not None:
        guessed, covered = pool.expected * pool.unlabeled / len(pool.sampled), pool.unlabeled
    # Without the unlabeled items beside them, the training labels are only the hard end of the pool.
    if pool.out_of_fold is not None and (covered or not pool.unlabeled):
        labeled, covered = _counts(classes, pool.out_of_fold).sum(1), covered + len(pool.out_of_fold)
    cells = _cells(guessed + labeled)
    if not cells[0].any() or not cells[1:].any():
        return labeled
    by_probabilities = _cells(guessed).sum() / cells.sum()
    # The test labels best show the total number of mistakes, and the pool their spread over the classes.
    overall = _cells(tested).sum(1) + POOL_WORTH * cells.sum(1) / cells.sum()
    cells[1:] *= (overall[1:].sum() / overall[0]) / (cells[1:].sum() / cells[0].sum())
    cells *= covered / pool.size / (1 + cells.sum(0) * by_probabilities**2 / EXPECTED_WORTH)
    return np.stack([cells[0], cells[0] + cells[1], cells[0] + cells[2]])


def _cells(counts: Scores) -> Scores:
    """Turn counts into true positives, false positives and false negatives."""
    return np.stack([counts[0], counts[1] - counts[0], counts[2] - counts[0]]).clip(0)


def _posterior(counts: Scores) -> tuple[Scores, Scores]:
    """Return each class's F1 and its chance of being in the worst quarter, under a Dirichlet posterior."""
    cells = _cells(counts)
    overall = cells.sum(1, keepdims=True) + 1
    cells = cells + PRIOR_ITEMS * overall / overall.sum()
    drawn = np.random.default_rng(0).gamma(cells, size=(DRAWS, *cells.shape))
    places = (drawn[:, 0] / drawn.sum(1).clip(1e-300)).argsort(1).argsort(1)  # This share ranks as F1 does.
    return 2 * cells[0] / (cells[0] + cells.sum(0)), (places < max(1, cells.shape[1] // 4)).mean(0)


def _unpredicted(classes: Classes, tested: Scores, pool: PoolEvidence | None) -> NDArray[np.bool_]:
    """Mark the classes that the model hardly ever predicts for unseen items.

    A class is not marked if those items may simply include none of it.
    """
    (_, said, gold), unseen = tested.sum(1), tested.shape[1]
    if pool is None:
        return np.asarray((said == 0) & (gold >= FEWEST_MISSED))
    labels = pool.size - pool.unlabeled
    like_the_labels = pool.labels_C * len(pool.sampled) / max(1, labels)
    said = said + occurrences(classes, pool.sampled).sum(0)
    gold = gold + (like_the_labels if pool.expected is None else pool.expected[2])
    unseen += len(pool.sampled)
    if unseen < ENOUGH_UNSEEN and pool.out_of_fold is not None:
        _, more_said, more_gold = _counts(classes, pool.out_of_fold).sum(1)
        said, gold, unseen = said + more_said, gold + more_gold, unseen + labels
    unlearned = (pool.labels_C < FEWEST_SEEN) & (unseen >= ENOUGH_UNSEEN)
    hardly = said <= (HARDLY_EVER * gold).clip(max=MOST_STRAYS)
    return np.asarray(hardly & ((gold >= FEWEST_MISSED) | unlearned))


def _taken_for(classes: Classes, scored: Examples) -> dict[str, str]:
    """Find what the model most often predicts instead, for each class that it ever misses."""
    instead: dict[str, Counter[str]] = defaultdict(Counter)
    for guessed, right in map(comparable_parts, scored["predicted"], scored["value"]):
        for part in right - guessed:
            rivals = [class_of(each) for each in sorted(guessed - right) if _same_place(part, each)]
            instead[class_of(part)].update(rivals or [NOTHING])
    commonest = {each: rivals.most_common(1)[0][0] for each, rivals in instead.items()}
    return {
        each: "itself, with other boundaries" if rival == each else classes.names.get(rival, NOTHING)
        for each, rival in commonest.items()
    }


def _same_place(first: str, second: str) -> bool:
    """Say whether two parts of answers compete. Two classes always do, and two entities if they overlap."""
    one, other = ([*map(int, part.split(":")[:-1])] for part in (first, second))
    return not one or (one[0] < other[1] and other[0] < one[1])
