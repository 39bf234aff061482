"""Scores each annotator's answers with judges: models that are trained on other people's answers alone.

The judges are thrown away afterwards, so they may learn from test labels too.
"""

import numpy as np
import pandas as pd

from alloop.evaluation.folds import folds_of
from alloop.evaluation.team.standing_out import FEWEST_VOTES, judgements
from alloop.evaluation.team.support import supported
from alloop.frames import Items, Keyed, places
from alloop.hashing import digest, uniform
from alloop.loop.trials import Trials
from alloop.models.base import Likeliest
from alloop.progress import progress
from alloop.store.log import NO_CLASS, votes
from alloop.store.names import Arm

PANELS = 3  # A panel is a group of people who share their judges, so that a large team needs no more fits.
# A person's colleagues are scored by the same judges, on folds that the judges did not learn from. More folds
# make better judges, which matters while labels are few.
FOLDS, QUICK_FOLDS = 2, 4
MOST_VOTES, LEAST_OF_EACH = 3000, 200  # A campaign with more votes is sampled.
FEWEST_LABELS, MOST_LABELS = 10, 1000  # the labels that a judge learns from


def judge_annotators(trials: Trials) -> None:
    """Bring the state's `judged` up to date. The caller commits it."""
    state, opinions = trials.snapshot.state, _first_opinions(trials)
    if opinions["annotator"].nunique() < 2:
        state.judged, state.judged_basis = {}, ""
        return
    said = (opinions["key"] + opinions["value"] + "/" + opinions["annotator"].fillna("")).tolist()
    if (basis := digest(trials.conditions, *said)) != state.judged_basis:
        state.judged, state.judged_basis = judgements(_judged_votes(trials, opinions)), basis


def _first_opinions(trials: Trials) -> Items:
    """Return a row of `items` for each vote that is not a review, in a random order."""
    snapshot = trials.snapshot
    cast = votes(snapshot.log).loc[lambda each: ~each["final"]]
    items = snapshot.items.iloc[places(cast["key"], snapshot.items["key"])]
    picks = snapshot.batches.loc[snapshot.batches["arm"].isin([Arm.ACTIVE, Arm.ROUTE]), "key"]
    items = items.assign(
        value=(cast["value"] + cast.get("unknown", "")).array,
        annotator=cast["annotator"].array,
        suggestion=cast["suggestion"].array,
        picked=items["key"].isin(picks),
    )
    return items.iloc[np.argsort(uniform(trials.seed, "judge", items["key"]), kind="stable")]


def _judged_votes(trials: Trials, opinions: Items) -> dict[str, Keyed]:
    """Return, for each person with enough votes, all the team's votes as that person's judges score them."""
    sizes = opinions["annotator"].value_counts().sort_index().sort_values(ascending=False, kind="stable")
    people = sizes.index[sizes >= FEWEST_VOTES].tolist()
    if not people or sizes.iloc[1:].sum() < FEWEST_VOTES:
        return {}
    folds = QUICK_FOLDS if trials.learner.fits_in_seconds and len(opinions) < MOST_LABELS else FOLDS
    opinions = opinions.assign(fold=folds_of(opinions, folds, trials.seed))
    named = opinions.groupby("annotator").head(max(LEAST_OF_EACH, MOST_VOTES // len(sizes)))
    named = named[named["annotator"].notna()]
    panels = [people[first::PANELS] for first in range(min(PANELS, len(people)))]
    found: dict[str, Keyed] = {}
    with progress("Comparing the annotators", len(panels) * folds) as advance:
        for panel in panels:
            others = opinions[~opinions["annotator"].isin(panel) & (opinions["value"] != NO_CLASS)]
            parts = []
            for fold in range(folds):
                training = others[others["fold"] != fold].drop_duplicates("key").head(MOST_LABELS)
                if len(training) >= FEWEST_LABELS and len(held := named[named["fold"] == fold]):
                    parts.append(_scored(trials, training, held))
                advance(1)
            found |= dict.fromkeys(panel, pd.concat(parts, ignore_index=True)) if parts else {}
    return found


def _scored(trials: Trials, training: Items, held: Items) -> Keyed:
    items = held.drop_duplicates("key").sort_index()
    # The model judges alone, since with the sources it would side with anyone who accepts their suggestions.
    # For the same reason, it is not taught the suggestions for the items that it judges.
    values, probs = trials.fit(training, items).alone.likeliest(trials.snapshot.with_content(items))
    rows = places(held["key"], items["key"])
    held = held[["key", "annotator", "value", "suggestion", "picked"]].reset_index(drop=True)
    return supported(held, Likeliest(values[rows], probs[rows]), trials.task.labels)
