"""Trains the passage head of a model, if its labels show that some class rests on a passage.

N counts texts, P passages and C classes. A label is 1, 0, or NaN if it is unknown.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from alloop.hashing import digests
from alloop.models.encoders.frozen import FrozenEncoder
from alloop.models.passages.bags import Bags, Places, Scores
from alloop.models.passages.calibration import ALIKE, platt
from alloop.models.passages.choice import on_passages, whole_text_scores
from alloop.models.passages.cutting import is_long
from alloop.models.passages.head import PassageHead
from alloop.models.passages.model import PassageModel
from alloop.models.passages.search import FOLDS, Search
from alloop.progress import progress

FEWEST_LONG, LONG_SHARE = 10, 0.1  # with fewer long texts among the labelled ones, no passage is read
# The decision rests on a sample, so that its time and memory do not grow with the number of labels.
FEWEST_SEARCHED, MOST_SEARCHED, SEARCHED_CHARACTERS = 40, 300, 6_000_000
MOST_TRAINED = 3000
KEPT_PASSAGES = 4  # of each text beyond the sample, besides the best passage for each of its classes


class Learned(NamedTuple):
    model: PassageModel
    held_out: dict[str, Tensor]  # each training text's logits, by a head that was fitted on other texts


def has_long_texts(texts: Sequence[str]) -> bool:
    """Return whether enough of the labelled texts are long for their passages to be worth a look."""
    needed = max(FEWEST_LONG, round(LONG_SHARE * len(texts)))
    return len([*islice(filter(is_long, texts), needed)]) == needed


def learn_passages(
    encoder: FrozenEncoder, texts: Sequence[str], labels_NC: Scores, *, exclusive: bool
) -> Learned | None:
    """Return the head of the classes that rest on a passage, if any do. `exclusive` is as in `platt`."""
    order = _rare_classes_first(texts, labels_NC)[:MOST_TRAINED]
    fitting = int(np.cumsum([len(texts[row]) for row in order]).searchsorted(SEARCHED_CHARACTERS))
    size = int(np.clip(fitting, FEWEST_SEARCHED, MOST_SEARCHED))
    rows, edges = _in_folds(order[:size], labels_NC)
    bags, labels = encoder.passages([texts[row] for row in rows]), labels_NC[rows]
    with progress("Looking for deciding passages"):
        search = Search(bags, labels, edges)
        scores_PC = np.concatenate([*map(search.held_out, range(FOLDS))])
        chosen_C = on_passages(bags.highest(scores_PC), whole_text_scores(bags, labels), labels)
        if not chosen_C.any():
            return None
        labels_NC = labels_NC[:, chosen_C]
        head, scores_NC = search.finish(scores_PC, np.flatnonzero(chosen_C))
    del search, bags
    if len(order) > size:
        rows, edges = _in_folds(order, labels_NC)
        bags = _shortlisted(encoder, head, [texts[row] for row in rows], labels_NC[rows])
        every = np.arange(labels_NC.shape[1])
        refitted, scores_NC = Search(bags, labels_NC[rows], edges).finish(head.scores(bags), every)
        head = replace(refitted, columns=head.columns)
    scaling = platt(scores_NC, labels_NC[rows], ALIKE, exclusive=exclusive)
    slopes_C, intercepts_C = (torch.from_numpy(each).float() for each in scaling[:2])
    logits_NC = slopes_C * torch.from_numpy(scores_NC) + intercepts_C
    held_out = dict(zip((texts[row] for row in rows), logits_NC, strict=True))
    return Learned(PassageModel(encoder, head.scaled(slopes_C, intercepts_C)), held_out)


def _rare_classes_first(texts: Sequence[str], labels_NC: Scores) -> Places:
    """Order the texts so that the classes take turns, with having none of them as one more class.

    Within a class the order comes from a hash, so that successive fits mostly read the same texts.
    """
    order = digests(texts).argsort(kind="stable")
    having_NC = labels_NC[order] == 1
    having_NC = np.column_stack([having_NC, ~having_NC.any(1)])
    turns_N = np.where(having_NC, having_NC.cumsum(0), len(order)).min(1)
    return np.asarray(order[turns_N.argsort(kind="stable")])


def _in_folds(rows: Places, labels_NC: Scores) -> tuple[Places, list[int]]:
    """Deal the rows into folds that each get their share of a rare class. Also return the folds' edges."""
    having_NC = labels_NC[rows] == 1
    dealt = rows[np.lexsort(having_NC.T[np.argsort(-having_NC.sum(0), kind="stable")])]
    folds = [dealt[fold::FOLDS] for fold in range(FOLDS)]
    return np.concatenate(folds), np.cumsum([0, *map(len, folds)]).tolist()


def _shortlisted(encoder: FrozenEncoder, head: PassageHead, texts: list[str], labels_NC: Scores) -> Bags:
    """Read the texts a few at a time, and keep only the passages of each that could matter in training."""
    parts, labels = [], iter(labels_NC)
    for bags in encoder.passages_in_parts(texts):
        scores_PC = head.scores(bags)
        having_NC = np.array([*islice(labels, len(bags.sizes))]) == 1
        ranked = np.lexsort([-scores_PC.max(1), bags.owners])
        highest = ranked[np.arange(len(ranked)) - bags.edges[bags.owners] < KEPT_PASSAGES]
        parts.append(bags.passages(np.union1d(highest, bags.best(scores_PC)[having_NC])))
    return Bags.joined(parts)
