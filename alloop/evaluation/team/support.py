"""Scores each vote against a judge, which is a model that was trained without it."""

import numpy as np
from numpy.typing import NDArray

from alloop.files.kinds import AnswerKind
from alloop.frames import Keyed
from alloop.models.base import Likeliest
from alloop.tasks.labels import Labels

# This part of an even share is added to each class's probability, so that no single vote weighs too much.
LEAST_LIKELY = 0.1

Values = NDArray[np.object_]


def supported(votes: Keyed, likeliest: Likeliest, labels: Labels) -> Keyed:
    """Add columns to the votes, which must be in a random order, that compare them with one judge.

    - `match` is the likeness between the vote and the judge's answer.
    - `confidence` is the judge's probability for its own answer.
    - `support` equals `match`, except that for a class it also tells a plausible mistake from a careless one.
    - `chance` is the support that another vote's answer would have had on this item.
    - `kinds` lists the classes in the answer, or says whether a question has an answer.
    - `contested` says whether a suggestion was shown that the judge disagrees with.
    """
    answers, predicted = votes["value"].to_numpy(object), likeliest.values[:, 0]

    def match(values: Values) -> NDArray[np.float64]:
        return np.array(list(map(labels.likeness, predicted, values)), np.float64)

    def plausibility(values: Values) -> NDArray[np.float64]:
        """Return log(probability / rank). The first says most with few classes, and the second with many."""
        own = likeliest.probs.sum(1, where=likeliest.values == values[:, None])
        rank = (likeliest.probs >= own[:, None]).sum(1)
        return np.asarray(np.log((own + LEAST_LIKELY / likeliest.probs.shape[1]) / rank), np.float64)

    support = plausibility if labels.kind == AnswerKind.CHOICES else match
    offered, is_span = votes["suggestion"].notna().to_numpy(), labels.kind == AnswerKind.SPAN
    return votes.assign(
        match=match(answers),
        confidence=likeliest.probs[:, 0],
        support=support(answers),
        chance=support(np.roll(answers, len(answers) // 2)),
        kinds=[
            "span" * bool(labels.spans_of(v)) if is_span else " ".join(labels.classes_of(v)) for v in answers
        ],
        contested=offered & (match(np.where(offered, votes["suggestion"], predicted)) < 1),
    )
