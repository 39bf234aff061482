"""Clusters the items that fit no class, so that a missing class stands out in the report."""

import pandas as pd

from alloop.evaluation.groups import similar_groups
from alloop.models.base import Learner
from alloop.store.names import ItemState
from alloop.store.snapshot import Snapshot
from alloop.tasks.listing import Cell, Listing
from alloop.wording import count

MOST_GROUPED = 2000
EXAMPLES = 3


def no_class_groups(snapshot: Snapshot, learner: Learner) -> Listing | None:
    every = snapshot.having(ItemState.NO_CLASS)
    if every.empty:
        return None
    items = snapshot.with_content(every.nsmallest(MOST_GROUPED, "order"))
    # Some of the pool is embedded too, since the vectors are centred on the mean of all that is embedded.
    points = learner.embed(pd.concat([items, snapshot.pool_sample(500)])).numpy()[: len(items)]
    rows: list[list[Cell]] = []
    for number, members in enumerate(similar_groups(points), 1):
        for place, item in enumerate(items.iloc[members[:EXAMPLES]].to_dict("records")):
            rows.append([*(["", ""] if place else [number, len(members)]), item["id"], item["text"]])
    sample = f" A random {len(items):,} are grouped." if len(items) < len(every) else ""
    caption = (
        f"{count(len(every), 'item')}, grouped by similarity, with the most typical of each group.{sample} A "
        "large group may be a missing class. After `alloop classes add`, `alloop review` asks about these "
        "items again."
    )
    return Listing("Items that fit no class", ["group", "items", "id", "text"], rows, {"text"}, caption)
