"""Who is named as careless, in synthetic teams with a synthetic judge."""

import numpy as np
import pandas as pd
import pytest

from alloop.evaluation.team.figures import team
from alloop.evaluation.team.standing_out import judgements
from alloop.evaluation.team.support import supported
from alloop.models.base import Likeliest
from alloop.tasks.classification.labels import ClassLabels
from tests.support.helpers import log_of

CLASSES = np.array(list("123456"), object)
SHARES = [0.5, *[0.1] * 5]


def named(seed, answer=None, deal=None, people="abc", each=100):
    """`answer` changes the first person's answers, and `deal` sorts the items before they are shared out."""
    random, size = np.random.default_rng(seed), each * len(people)
    truth, ease = random.choice(6, size, p=SHARES), random.uniform(1, 3, size)
    if deal:
        order = np.argsort(deal(truth, ease), kind="stable")
        truth, ease = truth[order], ease[order]

    def model():
        """It sees each item through noise, and its probabilities are true ones."""
        odds = SHARES * np.exp(
            ease[:, None] * (random.normal(size=(size, 6)) + ease[:, None] * np.eye(6)[truth])
        )
        return odds / odds.sum(1, keepdims=True)

    def slipping(right):
        return np.where(random.random(size) < right, truth, (truth + random.integers(1, 6, size)) % 6)

    probs, suggested, who = model(), model().argmax(1), np.repeat(list(people), each)
    given = np.where(who == "a", answer(slipping, suggested) if answer else slipping(0.95), slipping(0.95))
    votes = pd.DataFrame({"annotator": who, "value": CLASSES[given], "suggestion": CLASSES[suggested]})
    ranked = np.argsort(-probs)
    judged = Likeliest(CLASSES[ranked], np.take_along_axis(probs, ranked, 1))
    order = random.permutation(size)
    votes = supported(
        votes.iloc[order].assign(picked=False), Likeliest(*(part[order] for part in judged)), ClassLabels
    )
    return {
        name: one.concern for name, one in judgements(dict.fromkeys(people, votes)).items() if one.concern
    }


@pytest.mark.parametrize("people", ["ab", "abc", "abcdef"])
@pytest.mark.parametrize(
    ("answer", "concern"),
    [
        (lambda slipping, suggested: slipping(0.6), "models"),
        (lambda slipping, suggested: 0 * suggested, "models"),
        (lambda slipping, suggested: suggested, "suggestions"),
    ],
    ids=["slips", "always the commonest", "keeps every suggestion"],
)
def test_the_careless_one_is_named_and_nobody_else(answer, concern, people):
    assert sum(named(seed, answer, people=people) == {"a": concern} for seed in range(10)) >= 9


@pytest.mark.parametrize(
    ("deal", "each"),
    [(None, 100), (lambda truth, ease: ease, 100), (lambda truth, ease: -truth, 100), (None, 1000)],
    ids=["at random", "the hardest to one", "by class", "many labels"],
)
def test_an_even_team_is_left_in_peace(deal, each):
    assert sum(bool(named(seed, deal=deal, each=each)) for seed in range(40)) <= 2


def shared(pairs, careless, seed=0):
    random = np.random.default_rng(seed)
    votes = [
        (f"{pair}{item}", name, "x" if random.random() < (0.55 if name == careless else 0.95) else name)
        for pair in pairs
        for item in range(50)
        for name in pair
    ]
    return [each.name for each in team(log_of(votes), str.__eq__, {}, classes=True)[0] if each.stands_out]


@pytest.mark.parametrize(
    ("pairs", "careless", "found"),
    [
        (["ab", "bc", "ac"], "a", ["a"]),
        (["abc"], "b", ["b"]),
        (["ab", "bc", "ac"], None, []),
        (["ab"], "a", []),
        (["ab", "cd"], "a", []),  # it could as well be b
    ],
)
def test_shared_items_name_someone_only_where_a_third_person_can_tell(pairs, careless, found):
    assert shared(pairs, careless) == found
