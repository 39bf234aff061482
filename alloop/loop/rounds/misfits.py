"""Keeps the picks away from what annotators have said fits no class, of which a model stays unsure."""

from dataclasses import replace

import pandas as pd

from alloop.acquisition.picking import Find
from alloop.acquisition.search import Search
from alloop.frames import Scored
from alloop.loop.rounds.doubts import labeled_before
from alloop.models.base import Learner
from alloop.store.names import Lane
from alloop.store.snapshot import ItemState, Snapshot

SPARE = 5000  # candidates, to take the places of those that are put last
MOST_COMPARED = 2000  # of the misfits, and of the labeled items


def without_more_misfits(snapshot: Snapshot, learner: Learner, find: Find, k: int) -> Find:
    """`find`, with the items last that are nearer to a misfit than to any labeled item."""
    misfits = snapshot.having(ItemState.NO_CLASS, Lane.TRAIN)
    # A new class may be meant for them.
    if added := [mark for mark in snapshot.state.marks if mark.added]:
        misfits = misfits[~misfits["key"].isin(labeled_before(snapshot, added[-1]))]
    if misfits.empty or snapshot.training_items.empty:
        return find
    known = [part.nsmallest(MOST_COMPARED, "order") for part in (misfits, snapshot.training_items)]
    content = snapshot.with_content(pd.concat(known)[["key"]])

    def avoiding(search: Search) -> Scored:
        items = find(replace(search, size=search.size + SPARE))
        points = learner.embed(pd.concat([content, items[content.columns]]))
        nearest = (points[len(content) :] @ points[: len(content)].T).argmax(1).numpy()
        alike = nearest < len(known[0])
        # They only ever fill a batch, since a selection would take them from anywhere on a shortlist.
        return pd.concat([items[~alike], items[alike]]).head(min(search.size, max(int((~alike).sum()), k)))

    return avoiding
