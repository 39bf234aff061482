"""Steers the picks away from items like those that fit no class, which a model would keep picking."""

from dataclasses import replace

import pandas as pd

from alloop.acquisition.picking import Find
from alloop.acquisition.search import Search
from alloop.frames import Scored
from alloop.loop.rounds.suspects import labeled_before
from alloop.models.base import Learner
from alloop.store.names import ItemState, Lane
from alloop.store.snapshot import Snapshot

EXTRA_CANDIDATES = 5000  # These take the places of the items that are put last.
MOST_COMPARED = 2000  # of the items that fit no class, and as many of the labeled items


def avoiding_no_class(snapshot: Snapshot, learner: Learner, find: Find, k: int) -> Find:
    """Wrap `find`, to put an item last if its nearest answered neighbour fits no class."""
    no_class = snapshot.having(ItemState.NO_CLASS, Lane.TRAIN)
    # Leave out those that were answered before the latest new class, which may have been added for them.
    if added := [mark for mark in snapshot.state.marks if mark.added]:
        no_class = no_class[~no_class["key"].isin(labeled_before(snapshot, added[-1]))]
    if no_class.empty or snapshot.training_items.empty:
        return find
    known = [part.nsmallest(MOST_COMPARED, "order") for part in (no_class, snapshot.training_items)]
    content = snapshot.with_content(pd.concat(known)[["key"]])

    def avoiding(search: Search) -> Scored:
        items = find(replace(search, size=search.size + EXTRA_CANDIDATES))
        points = learner.embed(pd.concat([content, items[content.columns]]))
        nearest = (points[len(content) :] @ points[: len(content)].T).argmax(1).numpy()
        alike = nearest < len(known[0])
        # Such items are kept only to fill the batch, since a selection picks from anywhere on a shortlist.
        return pd.concat([items[~alike], items[alike]]).head(min(search.size, max(int((~alike).sum()), k)))

    return avoiding
