"""Counts what each annotator has done, and measures how well the annotators agree."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from random import Random

import numpy as np
import pandas as pd

from alloop.evaluation.team.standing_out import at_odds_with_colleagues
from alloop.frames import Keyed, Log
from alloop.results import Agreement, Annotator, Concern, Judgement
from alloop.store.log import Event, latest_entries, votes

# If an item has more different answers than this, their overlap is estimated from this many of its votes.
MOST_COMPARED = 50


def team(
    log: Log, likeness: Callable[[str, str], float], judged: Mapping[str, Judgement], *, classes: bool
) -> tuple[list[Annotator], Agreement | None]:
    """Summarise each annotator, and their agreement if any items have several answers.

    `likeness` scores two answers from 0 to 1. `classes` says whether each answer is a single class.
    """
    log = log[log["annotator"].notna()]
    if log.empty:
        return [], None
    # A reviewer has seen the earlier answers, so a review is not an independent second opinion.
    cast = votes(log).loc[lambda labels: ~labels["final"]].drop_duplicates(["key", "annotator"], keep="last")
    shared = cast.loc[cast.duplicated("key", keep=False), ["key", "annotator", "value"]]
    shared = _with_matches(shared, likeness)

    entries = latest_entries(log)
    labels = entries[entries["event"] == Event.LABEL]
    offered = labels.dropna(subset="suggestion")
    totals = shared.groupby("annotator")[["matches", "others"]].sum()
    table = pd.DataFrame(
        {
            "labels": (entries["event"] == Event.LABEL).groupby(entries["annotator"]).sum(),
            "skipped": (entries["event"] == Event.SKIP).groupby(entries["annotator"]).sum(),
            "seconds": labels.groupby("annotator")["seconds"].median(),
            "accepted": (offered["value"] == offered["suggestion"]).groupby(offered["annotator"]).mean(),
            "agreement": totals["matches"] / totals["others"],
        }
    )
    excluded = set(entries.loc[entries["excluded"], "annotator"])
    judged = {name: judgement for name, judgement in judged.items() if name not in excluded}
    at_odds = at_odds_with_colleagues(shared) if len(shared) else {}
    concerns = dict.fromkeys(at_odds, Concern.COLLEAGUES)
    concerns |= {name: judgement.concern for name, judgement in judged.items() if judgement.concern}
    annotators = [
        Annotator(
            name=str(name),
            labels=int(own["labels"]),
            skipped=int(own["skipped"]),
            median_seconds=_known(own["seconds"]),
            accepted=_known(own["accepted"]),
            agreement=_known(own["agreement"]),
            judged=judged.get(str(name)),
            stands_out=concerns.get(str(name)),
            colleagues_agree=at_odds.get(str(name)),
            excluded=name in excluded,
        )
        for name, own in table.to_dict("index").items()
    ]
    annotators.sort(key=lambda annotator: (-annotator.labels, annotator.name))
    if shared.empty:
        return annotators, None
    matching = float(shared["matches"].sum() / shared["others"].sum())
    return annotators, Agreement(shared["key"].nunique(), matching, _alpha(shared) if classes else None)


def _with_matches(shared: Keyed, likeness: Callable[[str, str], float]) -> Keyed:
    """Add to each vote the number of `others` on its item, and its summed likeness to them as `matches`."""
    ballots: dict[str, list[str]] = defaultdict(list)
    cast = list(zip(shared["key"].tolist(), shared["value"].tolist(), strict=True))
    for key, value in cast:
        ballots[key].append(value)
    matches = {key: _matches(ballot, likeness) for key, ballot in ballots.items()}
    return shared.assign(
        others=np.array([len(ballots[key]) - 1 for key, _ in cast], np.int64),
        matches=np.array([matches[key][value] for key, value in cast], np.float64),
    )


def _matches(ballot: list[str], likeness: Callable[[str, str], float]) -> dict[str, float]:
    """Sum each answer's likeness to the ballot's other votes. Equal votes are compared only once."""
    exact = Counter(ballot)
    compared = exact if len(exact) <= MOST_COMPARED else Counter(Random(0).sample(ballot, MOST_COMPARED))
    matches = {}
    for value, size in exact.items():
        unequal = {other: votes for other, votes in compared.items() if other != value}
        alike = sum(votes * likeness(value, other) for other, votes in unequal.items())
        matches[value] = size - 1 + alike * (len(ballot) - size) / max(1, sum(unequal.values()))
    return matches


def _alpha(shared: Keyed) -> float | None:
    """Return Krippendorff's alpha for nominal values. It is undefined if all answers are the same class."""
    observed = (1 - shared["matches"] / shared["others"]).mean()
    sizes = shared["value"].value_counts()
    expected = 1 - (sizes * (sizes - 1)).sum() / (len(shared) * (len(shared) - 1))
    return float(1 - observed / expected) if expected else None


def _known(value: float) -> float | None:
    return None if pd.isna(value) else float(value)
