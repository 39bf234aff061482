"""How far a judge model bears out each vote, and how much of that is more than chance.

Someone who always gives the commonest answer matches a model often, without reading anything. So each answer
is also scored against its author's other items, and only what it gains on its own item counts as skill.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.frames import Keyed
from alloop.models.base import Likeliest

PARTNERS = 16  # other items of the same person, against which each answer is scored

Values = NDArray[np.object_]
Likeness = Callable[[str, str], float]
Support = Callable[[Values], NDArray[np.float64]]  # for one answer to each item, from 0 to 1


def supported(votes: Keyed, likeliest: Likeliest, likeness: Likeness, *, classes: bool) -> Keyed:
    """The votes, with what one judge model makes of them. `likeliest` has a row for each vote.

    - `match`: how like the judge's answer the vote is, and `confidence`: how sure the judge is of that.
    - `support`: the same, but a class that the judge thinks possible earns a part.
    - `skill`: the support beyond chance, and `most_skill`: what the judge's own answer would earn.
    - `contested`: whether a suggestion was offered that the judge disagrees with.
    """
    answers, predicted = votes["value"].to_numpy(object), likeliest.values[:, 0]

    def match(values: Values) -> NDArray[np.float64]:
        return np.array(list(map(likeness, predicted, values)), np.float64)

    def root_probability(values: Values) -> NDArray[np.float64]:
        # The root tells a slip from a near miss about as well as the logarithm, and has no long tail.
        own = likeliest.probs.sum(1, where=likeliest.values == values[:, None])
        return np.asarray(np.sqrt(own), np.float64)

    support, partners = root_probability if classes else match, _partners(votes["annotator"])
    offered = votes["suggestion"].notna().to_numpy()
    return votes.assign(
        match=match(answers),
        confidence=likeliest.probs[:, 0],
        support=support(answers),
        skill=_beyond_chance(support, answers, partners, votes["annotator"]),
        most_skill=_beyond_chance(support, predicted, partners, votes["annotator"]),
        contested=offered & (match(np.where(offered, votes["suggestion"], predicted)) < 1),
    )


def _partners(people: "pd.Series[str]") -> NDArray[np.intp]:
    """(PARTNERS, votes). Each row is a permutation that pairs every vote with another of the same person."""
    partners = np.empty((PARTNERS, len(people)), np.intp)
    for own in people.groupby(people.to_numpy()).indices.values():
        shifts = 1 + np.arange(PARTNERS) % max(1, len(own) - 1)
        partners[:, own] = own[(np.arange(len(own)) + shifts[:, None]) % len(own)]
    return partners


def _beyond_chance(
    support: Support, answers: Values, partners: NDArray[np.intp], people: "pd.Series[str]"
) -> NDArray[np.float64]:
    """Double centring: less what the item gives other answers, and what the answer gets on other items."""
    crossed = np.array([support(answers[each]) for each in partners])
    of_item = crossed.mean(0)
    of_answer = np.bincount(partners.ravel(), crossed.ravel(), len(answers)) / PARTNERS
    of_person = pd.Series(of_item).groupby(people.to_numpy()).transform("mean").to_numpy()
    return np.asarray(support(answers) - of_item - of_answer + of_person)
