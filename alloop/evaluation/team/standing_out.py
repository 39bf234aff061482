"""Whether an annotator's answers are clearly worse than their colleagues'. docs/team.md has the method.

Nobody knows the true labels, so each test only compares one person with the others.
"""

from collections.abc import Mapping
from statistics import NormalDist

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from alloop.frames import Keyed
from alloop.results import Concern, Judgement

FEWEST_VOTES = 20
# The chance for one test at one look, over the whole team. A campaign has several tests and many looks.
FALSE_ALARM = 0.004
# The share of their colleagues' skill that someone must lack, since with many labels any gap is significant.
LEAST_SHORTFALL = 0.15
NEARLY_ALL = 0.95  # of the suggestions that a judge model disagrees with

Floats = NDArray[np.float64]


def critical_z(people: int) -> float:
    return -NormalDist().inv_cdf(FALSE_ALARM / people)


def judgements(by_person: Mapping[str, Keyed]) -> dict[str, Judgement]:
    """For each person, from everyone's votes as `supported` by judge models that never saw that person's."""
    if not by_person:
        return {}
    limit = critical_z(len(by_person))
    # Whoever nods suggestions through agrees with models too well, and would make colleagues look careless.
    nodding = [name for name, votes in by_person.items() if _keeps_suggestions(votes, name, limit)]
    fair = {
        name: votes[~(votes["annotator"].isin({*nodding} - {name}) & votes["suggestion"].notna())]
        for name, votes in by_person.items()
    }
    fair = {name: votes for name, votes in fair.items() if _both_have_enough(votes["annotator"] == name)}
    careless = [name for name, votes in fair.items() if _lacks_skill(votes, name, limit)]
    concerns = dict.fromkeys(careless, Concern.MODELS)
    # Likewise, beside a careless colleague anyone seems to keep many suggestions.
    for name in nodding:
        votes = by_person[name]
        if _keeps_suggestions(votes[~votes["annotator"].isin({*careless} - {name})], name, limit):
            concerns[name] = Concern.SUGGESTIONS
    return {name: _judgement(votes, name, concerns.get(name)) for name, votes in fair.items()}


def _both_have_enough(own: "pd.Series[bool]") -> bool:
    return bool(min(own.sum(), (~own).sum()) >= FEWEST_VOTES)


def _judgement(votes: Keyed, name: str, concern: Concern | None) -> Judgement:
    own, match = (votes["annotator"] == name).to_numpy(), votes["match"].to_numpy()
    expected = _expected(match, _difficulty(votes), own)[own].mean()
    return Judgement(int(own.sum()), float(match[own].mean()), float(expected.clip(0, 1)), concern)


def _lacks_skill(votes: Keyed, name: str, limit: float) -> bool:
    own, skill = (votes["annotator"] == name).to_numpy(), votes["skill"].to_numpy()
    if skill[~own].mean() * np.sqrt((~own).sum()) <= limit * skill[~own].std():
        return False  # the judges have learned nothing that the colleagues agree with
    difficulty = _difficulty(votes)
    attainable = np.c_[np.ones(len(votes)), difficulty * votes[["most_skill"]].to_numpy()]
    expected = _expected(skill, attainable, own).clip(0)
    shortfall, z_of_skill = _shortfall(skill, attainable, own * expected)
    # Where one answer is rare, skill shows only on a few items, but stray answers show on all of them.
    _, z_of_support = _shortfall(votes["support"].to_numpy(), difficulty, own.astype(np.float64))
    return shortfall >= LEAST_SHORTFALL and max(z_of_skill, z_of_support) > limit


def _difficulty(votes: Keyed) -> Floats:
    """(votes, 3): what makes an item hard whoever answers it. An item that a model picked is a hard one."""
    return np.column_stack([np.ones(len(votes)), votes[["confidence", "picked"]].to_numpy(np.float64)])


def _expected(scores: Floats, covariates: Floats, own: NDArray[np.bool_]) -> Floats:
    """What the colleagues would score on each item, by least squares."""
    return np.asarray(covariates @ np.linalg.lstsq(covariates[~own], scores[~own])[0])


def _shortfall(scores: Floats, covariates: Floats, exposure: Floats) -> tuple[float, float]:
    """How far the scores fall for each unit of `exposure`, and the z of that, with White's standard error."""
    both = np.c_[exposure, scores]
    exposure, scores = (both - covariates @ np.linalg.lstsq(covariates, both)[0]).T
    if (error := np.sqrt(np.square(exposure * scores).sum())) < 1e-9:
        return 0.0, 0.0
    return float(-exposure @ scores / (exposure @ exposure)), float(-exposure @ scores / error)


def _keeps_suggestions(votes: Keyed, name: str, limit: float) -> bool:
    """Where two models disagree, a person who reads the item sides with each of them at times."""
    contested = votes[votes["contested"]]
    kept, own = contested["value"] == contested["suggestion"], contested["annotator"] == name
    if own.all() or not own.any() or kept[own].mean() < NEARLY_ALL:
        return False
    return bool(z_of_shares(kept[own].mean(), own.sum(), kept[~own].mean(), (~own).sum()) > limit)


def z_of_shares(higher: ArrayLike, higher_size: ArrayLike, lower: ArrayLike, lower_size: ArrayLike) -> Floats:
    """The pooled z of the difference between two shares, and 0 where they cannot differ."""
    first, n, second, m = (np.asarray(each, np.float64) for each in (higher, higher_size, lower, lower_size))
    pooled = (first * n + second * m) / (n + m)
    return np.asarray((first - second) / np.sqrt(pooled * (1 - pooled) * (1 / n + 1 / m) + 1e-12))


def at_odds_with_colleagues(shared: Keyed) -> tuple[str, float] | None:
    """Who agrees clearly less with colleagues than those do with each other, and how well they do.

    `shared` has the votes on items that several answered, with their `matches` among so many `others`.
    Only the worst is named, since the partners of a careless person disagree often too.
    """
    items = shared.groupby("key")
    pairs, matches = shared["others"] * (shared["others"] + 1), items["matches"].transform("sum")
    with_all = matches / pairs
    # An item that two others answered also shows how the colleagues agree without this person.
    without = (matches - 2 * shared["matches"]) / (pairs - 2 * shared["others"]).where(shared["others"] > 1)
    by_person = shared.assign(own=shared["matches"] / shared["others"], with_all=with_all, without=without)
    people = by_person.groupby("annotator")
    every = with_all.groupby(shared["key"]).first()
    table = pd.DataFrame({"own": people["own"].mean(), "items": people.size()})
    table["their_items"] = len(every) - table["items"] + people["without"].count()
    table["theirs"] = (every.sum() - people["with_all"].sum() + people["without"].sum()) / table[
        "their_items"
    ]
    table = table[table[["items", "their_items"]].min(axis=1) >= FEWEST_VOTES]
    if table.empty:
        return None
    table["z"] = z_of_shares(table["theirs"], table["their_items"], table["own"], table["items"])
    name, worst = next(table.nlargest(1, "z").iterrows())
    # Of two people who only share items with each other, either may be the careless one.
    partners = shared.loc[shared["key"].isin(people.get_group(name)["key"]), "annotator"].nunique() - 1
    clear = worst["z"] > critical_z(len(table)) and worst["own"] <= (1 - LEAST_SHORTFALL) * worst["theirs"]
    return (str(name), float(worst["theirs"])) if clear and partners > 1 else None
