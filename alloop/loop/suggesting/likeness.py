"""Measures how similar items are to the labelled items, and finds which of those would give an answer away.

Every figure depends only on the item and the labelled items. `Learner.embed` is not used, because its vectors
depend on the other items in the call, and so an item's prompt would depend on `--k`.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import regex
from numpy.typing import NDArray
from sklearn.utils.extmath import safe_sparse_dot

from alloop.acquisition.templates import template
from alloop.frames import Content
from alloop.hashing import digest
from alloop.models.base import Resources
from alloop.models.text.ngrams import Rows, column_picker, count_ngrams, inverse_frequencies, tf_idf
from alloop.notes import collecting
from alloop.tasks.base import Task
from alloop.tasks.combinations import WORD_NETWORKS

NEAR_COPY = 0.8  # the cosine of two texts' n-grams from which one counts as a copy of the other
OPENING = 2000  # how many characters of a text give its n-grams, which bounds the time for long documents
MOST_PAIRS, MOST_ITEMS = 4_000_000, 1000  # compared at once, which bounds the memory

SKELETONS = 2  # how many hashes `_skeletons` gives

Scores = NDArray[np.float32]
Cosines = Callable[["pd.Series[str]"], Scores]  # compares texts with the labelled ones, as (texts, labelled)

_NO_LETTER = regex.compile(r"[^\p{L}\p{M}]+")


class Likeness:
    """Compares items with the `labeled` ones. Both have `key`, `group` and the content."""

    def __init__(self, labeled: Content, task: Task, resources: Resources) -> None:
        self._task = task
        self._at_once = min(MOST_ITEMS, MOST_PAIRS // len(labeled) + 1)
        self._wording = {name: _by_wording(labeled[name]) for name in task.content_columns}
        self._meaning: Cosines | None = None
        # The project's own sentence vectors cost little, since the picks and the training have cached them.
        if task.reads_whole_texts and task.settings.model.encoder not in ("ngram", *WORD_NETWORKS):
            self._meaning = _by_meaning(labeled[task.content_columns[0]], task, resources)
        self._labeled_marks = self._marks(labeled)
        rows = defaultdict[str, list[int]](list)
        for row, marks in enumerate(self._labeled_marks):
            for mark in marks:
                rows[mark].append(row)
        self._rows_with = {mark: np.array(each) for mark, each in rows.items()}

    def scores(self, items: Content) -> Iterator[Scores]:
        """Yield each item's similarity to every labelled item.

        The score is minus infinity for the item itself, its copies and near-copies, and its own group.
        """
        for start in range(0, len(items), self._at_once):
            chunk = items.iloc[start : start + self._at_once]
            cosines = {name: compare(chunk[name]) for name, compare in self._wording.items()}
            is_copy = np.all([each >= NEAR_COPY for each in cosines.values()], axis=0)
            if self._task.grouped_by:
                is_copy |= cosines[self._task.grouped_by] >= NEAR_COPY
            scores = np.sum([*cosines.values()], axis=0)
            if self._meaning:
                scores += self._meaning(chunk[self._task.content_columns[0]])
            scores[is_copy] = -np.inf
            for own, marks in zip(scores, self._marks(chunk), strict=True):
                self._rule_out(own, marks)
                yield own

    def rule_out_copies(self, scores: Scores, row: int) -> None:
        """Rule out, in place, the labelled item in this `row` and its copies."""
        self._rule_out(scores, self._labeled_marks[row][:SKELETONS])

    def _rule_out(self, scores: Scores, marks: list[str]) -> None:
        for mark in marks:
            if mark in self._rows_with:
                scores[self._rows_with[mark]] = -np.inf

    def _marks(self, items: Content) -> list[list[str]]:
        """Return some strings for each item. Two items that share one are copies, or of one group.

        Those that copies share come first. They ignore the order of an item's texts, so a pair that is turned
        round is a copy too.
        """
        skeletons = {name: _each_distinct(items[name]) for name in self._task.content_columns}
        marks = []
        for row, group in enumerate(items["group"].tolist()):
            ways = zip(*(column[row] for column in skeletons.values()), strict=True)
            grouping = skeletons[self._task.grouped_by][row] if self._task.grouped_by else ()
            marks.append([*(" ".join(sorted(way)) for way in ways), *grouping, f"group {group}"])
        return marks


def _each_distinct(texts: "pd.Series[str]") -> list[tuple[str, str]]:
    codes, distinct = pd.factorize(texts)  # Many questions share a passage, which may be a whole paper.
    skeletons = [*map(_skeletons, distinct.tolist())]
    return [skeletons[code] for code in codes]


def _skeletons(text: str) -> tuple[str, str]:
    """Return two hashes that ignore a text's case, spacing, punctuation and numbers.

    The second also ignores ids such as `7f3a9c21`. It is not enough alone, as spacing decides what an id is.
    """
    text = unicodedata.normalize("NFKC", text).casefold()
    plain, masked = (
        digest(_NO_LETTER.sub("", each) or "".join(each.split())) for each in (text, template(text))
    )
    return plain, masked


def _by_wording(labeled: "pd.Series[str]") -> Cosines:
    """Compare texts by their n-grams, weighted by how rare each is among the labelled texts."""
    labeled_codes, counts = _counted(labeled)
    weights, in_use = inverse_frequencies(counts), column_picker(np.flatnonzero(np.bincount(counts.indices)))
    by_ngram = Rows(in_use(tf_idf(counts, weights)).T)

    def cosines(texts: "pd.Series[str]") -> Scores:
        codes, counts = _counted(texts)
        found: Scores = safe_sparse_dot(in_use(tf_idf(counts, weights)), by_ngram, dense_output=True)
        return found.take(codes, 0).take(labeled_codes, 1)

    return cosines


def _counted(texts: "pd.Series[str]") -> tuple[NDArray[np.intp], Rows]:
    """Count the n-grams of each distinct text. Also return which row of the counts each text has."""
    codes, distinct = pd.factorize(texts.str.slice(0, OPENING))
    return codes, count_ngrams(distinct.tolist())


def _by_meaning(labeled: "pd.Series[str]", task: Task, resources: Resources) -> Cosines:
    from alloop.models.encoders.meaning import sentence_encoder  # This loads torch.

    encode = sentence_encoder(task.settings.model, resources, own=True)

    def vectors_of(texts: "pd.Series[str]") -> NDArray[np.float32]:
        with collecting():  # A note that the encoder cut long texts would seem to be about the prompts.
            return encode(texts.tolist())

    vectors = vectors_of(labeled)
    return lambda texts: vectors_of(texts) @ vectors.T
