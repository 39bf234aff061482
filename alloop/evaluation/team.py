"""What each annotator has done, and how well they agree."""

from collections.abc import Callable

import pandas as pd

from alloop.frames import Keyed, Log
from alloop.results import Agreement, Annotator
from alloop.store.log import Event, latest_entries, votes


def team(
    log: Log, likeness: Callable[[str, str], float], *, classes: bool
) -> tuple[list[Annotator], Agreement | None]:
    log = log[log["annotator"].notna()]
    if log.empty:
        return [], None
    # A reviewer has seen the earlier answers, so theirs are no second opinion.
    cast = votes(log).loc[lambda labels: ~labels["final"]].drop_duplicates(["key", "annotator"], keep="last")
    shared = cast.loc[cast.duplicated("key", keep=False), ["key", "annotator", "value"]]
    pairs = shared.merge(shared, on="key", suffixes=("", "_other")).query("annotator != annotator_other")
    pairs["match"] = pd.array(list(map(likeness, pairs["value"], pairs["value_other"])), "float64")

    annotators = []
    for name, own in latest_entries(log).groupby("annotator"):
        labels = own[own["event"] == Event.LABEL]
        offered = labels.dropna(subset="suggestion")
        annotators.append(
            Annotator(
                name=str(name),
                labels=len(labels),
                skipped=int((own["event"] == Event.SKIP).sum()),
                median_seconds=_known(float(labels["seconds"].dropna().quantile(0.5))),
                accepted=_known((offered["value"] == offered["suggestion"]).mean()),
                agreement=_known(pairs.loc[pairs["annotator"] == name, "match"].mean()),
            )
        )
    annotators.sort(key=lambda annotator: -annotator.labels)
    if pairs.empty:
        return annotators, None
    alpha = _alpha(shared, pairs) if classes else None
    return annotators, Agreement(shared["key"].nunique(), float(pairs["match"].mean()), alpha)


def _alpha(shared: Keyed, pairs: Keyed) -> float | None:
    """Krippendorff's alpha for nominal values. It has no value while all answers are one class."""
    others = pairs["key"].map(shared["key"].value_counts() - 1)
    observed = ((1 - pairs["match"]) / others).sum() / len(shared)
    sizes = shared["value"].value_counts()
    expected = 1 - (sizes * (sizes - 1)).sum() / (len(shared) * (len(shared) - 1))
    return float(1 - observed / expected) if expected else None


def _known(value: float) -> float | None:
    return None if pd.isna(value) else float(value)
