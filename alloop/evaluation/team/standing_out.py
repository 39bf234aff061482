"""Tests whether an annotator's answers are clearly worse than their colleagues'.

Nobody knows the true labels, so each test only compares one person with the others. A judge is a model that
was trained without that person's answers. docs/annotators.md describes the method.
"""

from collections.abc import Mapping
from statistics import NormalDist

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from alloop.frames import Keyed
from alloop.results import Concern, Judgement

FEWEST_VOTES = 20
# These are the chances of naming someone in a team of equals, at one check. A campaign may have 5% in total,
# and the test against judges gets most of that.
FALSE_ALARM, RARE_FALSE_ALARM = 0.014, 0.002
# The significance level is loosest at this many votes. Fewer votes say little, and many more votes mean that
# the test has been repeated often.
BEST_VOTES = 100
# With many labels any gap is significant. So a person must also lack this share of their colleagues' lead
# over chance.
LEAST_SHORTFALL = 0.15
NEARLY_ALL = 0.95  # A person must keep this share of the suggestions that a judge disagrees with to be named.

Floats = NDArray[np.float64]


def critical_z(false_alarm: float, people: int, votes: int) -> float:
    """Return the z above which one of so many `people` is named, with Bonferroni's correction."""
    return -NormalDist().inv_cdf(false_alarm / people * min(votes / BEST_VOTES, BEST_VOTES / votes))


def judgements(by_person: Mapping[str, Keyed]) -> dict[str, Judgement]:
    """Compare each person with their colleagues.

    `by_person` has, for each person, everyone's votes as `supported` scores them under that person's judges.
    """
    people = len(by_person)
    # A person who accepts suggestions unread agrees with models so well that colleagues would look careless.
    accepting = [name for name, votes in by_person.items() if _keeps_suggestions(votes, name, people)]
    fair = {
        name: votes[~(votes["annotator"].isin({*accepting} - {name}) & votes["suggestion"].notna())]
        for name, votes in by_person.items()
    }
    fair = {name: votes for name, votes in fair.items() if _both_have_enough(votes["annotator"] == name)}
    careless = [name for name, votes in fair.items() if _lacks_support(votes, name, people)]
    concerns = dict.fromkeys(careless, Concern.MODELS)
    # Likewise, anyone seems to keep many suggestions when compared with a careless colleague.
    for name in accepting:
        votes = by_person[name]
        if _keeps_suggestions(votes[~votes["annotator"].isin({*careless} - {name})], name, people):
            concerns[name] = Concern.SUGGESTIONS
    return {name: _judgement(votes, name, concerns.get(name)) for name, votes in fair.items()}


def _both_have_enough(own: "pd.Series[bool]") -> bool:
    return bool(min(own.sum(), (~own).sum()) >= FEWEST_VOTES)


def _judgement(votes: Keyed, name: str, concern: Concern | None) -> Judgement:
    own = votes["annotator"] == name
    match, (gap, _) = float(votes.loc[own, "match"].mean()), _gap(votes["match"], own, _difficulty(votes))
    return Judgement(int(own.sum()), match, min(1.0, max(0.0, match + gap)), concern)


def _lacks_support(votes: Keyed, name: str, people: int) -> bool:
    """Say whether the judges find this person's answers clearly less plausible than the colleagues'."""
    own, difficulty = votes["annotator"] == name, _difficulty(votes)
    limit = critical_z(FALSE_ALARM, people, own.sum())
    lead = (votes["support"] - votes["chance"])[~own].mean()
    gap, z = _gap(votes["support"], own, difficulty)
    if z <= limit or gap < LEAST_SHORTFALL * lead:
        return False
    # A judge knows little of classes that only this person was given, or that a lazy colleague never uses.
    # Therefore a good part of the gap must remain among answers of the same kind.
    kinds = votes["kinds"].str.get_dummies(" ").to_numpy(np.float64)
    empty = (votes["kinds"] == "").to_numpy(np.float64)
    own_kind_gap, own_kind_z = _gap(votes["support"], own, np.column_stack([difficulty, kinds, empty]))
    return own_kind_gap >= gap / 4 and own_kind_z > min(z / 2, limit)


def _difficulty(votes: Keyed) -> Floats:
    """Return what makes an item hard for anyone: the judge's confidence, and whether a model picked it."""
    confidence, picked = votes[["confidence", "picked"]].to_numpy(np.float64).T
    return np.column_stack([np.ones(len(votes)), confidence, confidence**2, picked])


def _gap(scores: "pd.Series[float]", own: "pd.Series[bool]", covariates: Floats) -> tuple[float, float]:
    """Estimate how far one person's scores lie below the others', and the t statistic of that gap.

    It is a least-squares regression that controls for the `covariates`.
    """
    both = np.column_stack([own, scores]).astype(np.float64)
    weights, _, rank, _ = np.linalg.lstsq(covariates, both)
    person, score = (both - covariates @ weights).T
    if min(person @ person, score @ score) < 1e-9 or rank >= len(both):
        return 0.0, 0.0
    gap = -(person @ score) / (person @ person)
    # The variance is that of all scores, as in a team of equals, so this approximates a permutation test.
    return float(gap), float(gap * np.sqrt((person @ person) * (len(both) - rank) / (score @ score)))


def _keeps_suggestions(votes: Keyed, name: str, people: int) -> bool:
    """Say whether this person keeps nearly every suggestion that a judge disagrees with.

    When two models disagree, a person who reads the item sometimes sides with each of them.
    """
    contested = votes[votes["contested"]]
    kept, own = contested["value"] == contested["suggestion"], contested["annotator"] == name
    if own.all() or not own.any() or kept[own].mean() < NEARLY_ALL:
        return False
    z = z_of_shares(kept[own].mean(), own.sum(), kept[~own].mean(), (~own).sum())
    return bool(z > critical_z(RARE_FALSE_ALARM, people, BEST_VOTES))


def z_of_shares(higher: ArrayLike, higher_size: ArrayLike, lower: ArrayLike, lower_size: ArrayLike) -> Floats:
    """Return the pooled z statistic for the difference between two shares, or 0 if they cannot differ."""
    first, n, second, m = (np.asarray(each, np.float64) for each in (higher, higher_size, lower, lower_size))
    pooled = (first * n + second * m) / (n + m)
    return np.asarray((first - second) / np.sqrt(pooled * (1 - pooled) * (1 / n + 1 / m) + 1e-12))


def at_odds_with_colleagues(shared: Keyed) -> dict[str, float]:
    """Find the person who agrees with colleagues clearly less than those agree with each other.

    The result maps that person, if there is one, to the colleagues' agreement. Only the worst person is
    named, since the partners of a careless person disagree often too. `shared` has the votes on items with
    several answers, each with its `matches` among so many `others`.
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
    their_matches = every.sum() - people["with_all"].sum() + people["without"].sum()
    table["theirs"] = their_matches / table["their_items"]
    table = table[table[["items", "their_items"]].min(axis=1) >= FEWEST_VOTES]
    if table.empty:
        return {}
    table["z"] = z_of_shares(table["theirs"], table["their_items"], table["own"], table["items"])
    name, worst = next(table.nlargest(1, "z").iterrows())
    # If two people share items only with each other, either of them may be the careless one.
    partners = shared.loc[shared["key"].isin(people.get_group(name)["key"]), "annotator"].nunique() - 1
    clear = (
        worst["z"] > critical_z(RARE_FALSE_ALARM, len(table), BEST_VOTES)
        and worst["own"] <= (1 - LEAST_SHORTFALL) * worst["theirs"]
    )
    return {str(name): float(worst["theirs"])} if clear and partners > 1 else {}
