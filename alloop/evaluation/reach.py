"""How far into the test lane's random order people have been asked."""

import pandas as pd

from alloop.frames import Items
from alloop.store.names import PickedBy
from alloop.store.snapshot import ItemState

SETTLED = [ItemState.LABELED, ItemState.SKIPPED, ItemState.NO_CLASS, ItemState.TIED]


def within_reach(lane: Items) -> "pd.Series[bool]":
    """Which items lie before the last test item that was sent in their segment.

    A batch that nobody has begun does not count, since no item of it has been passed over.
    """
    sent = lane[lane["picked_by"] == PickedBy.TEST]
    begun = sent[sent["state"].isin(SETTLED).groupby(sent["round"]).transform("any")]
    return lane["order"] <= lane["segment"].map(begun.groupby("segment")["order"].max())
