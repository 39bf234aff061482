"""How far a judge model bears out each vote."""

import numpy as np
from numpy.typing import NDArray

from alloop.files.kinds import AnswerKind
from alloop.frames import Keyed
from alloop.models.base import Likeliest
from alloop.tasks.labels import Labels

LEAST_LIKELY = 0.1  # of an even share, added to each class's probability so that no one vote weighs too much

Values = NDArray[np.object_]


def supported(votes: Keyed, likeliest: Likeliest, labels: Labels) -> Keyed:
    """The votes, which are in a random order, with what one judge makes of them.

    - `match`: how like the judge's answer the vote is, and `confidence`: how sure the judge is of that.
    - `support`: the same, but for a class it also tells a near miss from a slip of the hand.
    - `chance`: the support that another vote's answer would have had here.
    - `kinds`: the classes in the answer, or for a question whether it has one.
    - `contested`: whether a suggestion was offered that the judge disagrees with.
    """
    answers, predicted = votes["value"].to_numpy(object), likeliest.values[:, 0]

    def match(values: Values) -> NDArray[np.float64]:
        return np.array(list(map(labels.likeness, predicted, values)), np.float64)

    def plausibility(values: Values) -> NDArray[np.float64]:
        """The probability says most among a few classes, and the rank among many."""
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
