"""Reads and writes the record of random draws: their sources, their items and the inclusion probabilities.

`State.draws` describes each draw, and one table has the rows of all draws. What happened to a drawn item is
not stored here, since the log and the batches already say that. See docs/format.md.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from alloop.frames import Items, among, places
from alloop.migration.project import drawn_from_file
from alloop.store.folder import Change
from alloop.store.names import DrawKind
from alloop.store.pool import Pool
from alloop.store.schema import DRAFTS, DRAFTS_SCHEMA, DRAWS, DRAWS_SCHEMA, POOL, Draw, State
from alloop.store.tables import read_frame, to_arrow, write_parquet


@dataclass(frozen=True)
class Sample:
    """The items that a draw took."""

    # The drawn items that the project still has. Their `state` says whether they are answered, out, skipped,
    # or unlabeled because they were withdrawn. `chance` is an item's inclusion probability. It is not stored
    # for a draw that follows the random order, so `Holdout.plain_sample` computes it for the test items.
    items: Items
    erased: int  # how many further items were drawn, and later erased by `remove`

    @property
    def size(self) -> int:
        return len(self.items) + self.erased


class Draws:
    """Reads the record. Every score, estimate and promise that needs a random sample gets it from here."""

    def __init__(self, made: Sequence[Draw], rows: pd.DataFrame, items: Items, pool: Pool) -> None:
        self._made, self._rows, self._items, self._pool = made, rows, items, pool

    def of(self, kind: DrawKind) -> list[Draw]:
        """Return the draws of this kind, oldest first."""
        return [draw for draw in self._made if draw.kind == kind]

    def chances(self, draw: Draw) -> "pd.Series[float]":
        """Return the inclusion probability of each drawn item that remains, indexed like the items."""
        rows = self._rows_of(draw)
        return rows.loc[(rows["chance"] != 0) & (rows.index >= 0), "chance"].sort_index()

    def sample(self, draw: Draw, file_keys: "pd.Series[str] | None" = None) -> Sample:
        """Return the items that the draw took.

        For a draw from a file, pass the keys of the file's distinct items. Format 1 recorded such a draw only
        in part, and the keys complete it.
        """
        chances, size = self.chances(draw), int((self._rows_of(draw)["chance"] != 0).sum())
        if file_keys is not None and draw.frame is None:
            chances = drawn_from_file(draw.seed, size, file_keys, self._items["key"])
        return Sample(self._items.loc[chances.index].assign(chance=chances), size - len(chances))

    def sent(self, draw: Draw) -> Items:
        """Return the items that the draw's own round sent, and that no later round has picked."""
        items = self.sample(draw).items
        return items[items["round"] == draw.round]

    def frame(self, draw: Draw) -> pd.Index:
        """Return the sampling frame of an audit of the pool: the remaining items that it could have taken.

        The frame of a draft's audit is that draft's items, which `Snapshot.draft` gives.
        """
        rows, items = self._rows_of(draw), self._items.index
        return items[(items < self._pool.rows_in(draw.parts)) & ~items.isin(rows.index[rows["chance"] == 0])]

    def _rows_of(self, draw: Draw) -> pd.DataFrame:
        start, end = self._rows["draw"].searchsorted([draw.number, draw.number + 1])
        return self._by_item[start:end]

    @cached_property
    def _by_item(self) -> pd.DataFrame:
        """The record's rows, indexed like their items. The row of an erased item has the index -1."""
        keys = self._items["key"]
        # Selecting the drawn keys first avoids building a hash table of every key in the pool.
        drawn = keys[among(keys, self._rows["key"])]
        return self._rows.set_axis(np.append(drawn.index, -1)[places(self._rows["key"], drawn)])


def drawn_in_order(made: Sequence[Draw], rows: pd.DataFrame) -> pd.DataFrame:
    """Return the `key` and `round` of every item that was drawn by its place in the pool's random order."""
    rounds = {draw.number: draw.round for draw in made if draw.kind in (DrawKind.TEST, DrawKind.CONTROL)}
    return rows.assign(round=rows["draw"].map(rounds)).dropna(subset=["key", "round"])


def stage_draw(change: Change, state: State, draw: Draw, items: pd.DataFrame, erased: int = 0) -> None:
    """Add a draw to the record, with the `key` and `chance` of its `items`, and give it a `number`.

    A draw from the pool also lists the items that it could not take, with a chance of 0. A draw that extends
    an earlier draw lists all the earlier items again. `erased` counts the drawn items that have been removed.
    """
    stored = _stored_rows(change, state)
    draw = draw.model_copy(update={"number": len(state.draws) + 1, "parts": len(change.parts(POOL))})
    rows = items.reindex(columns=["key", "chance"]).reset_index(drop=True).reindex(range(len(items) + erased))
    state.draws.append(draw)
    _write(change, pd.concat([stored, rows.astype({"key": "str"}).assign(draw=draw.number)]))


def stage_draft(change: Change, state: State, labels: pd.DataFrame) -> None:
    """Store the `key`, `value` and `confidence` of the draft whose audit has just been staged."""
    has_earlier = any(draw.draft for draw in state.draws[:-1])
    stored = read_frame([change.path(DRAFTS)] if has_earlier else [], DRAFTS_SCHEMA)
    rows = pd.concat([stored, labels.assign(draw=state.draws[-1].number)])
    write_parquet(to_arrow(rows, DRAFTS_SCHEMA), change.stage(DRAFTS))


def erase_from_draws(change: Change, state: State, keys: Collection[str]) -> None:
    """Erase these items from the record. A drawn item leaves an empty row, so its draw still counts it."""
    rows = _stored_rows(change, state)
    gone = among(rows["key"], list(keys))
    if gone.any():
        blanked = rows.assign(key=rows["key"].mask(gone), chance=rows["chance"].mask(gone))
        _write(change, blanked[~(gone & (rows["chance"] == 0))])


def _stored_rows(change: Change, state: State) -> pd.DataFrame:
    return read_frame([change.path(DRAWS)] if state.draws else [], DRAWS_SCHEMA)


def _write(change: Change, rows: pd.DataFrame) -> None:
    """Stage the record, with each draw's empty rows last so that their positions reveal nothing."""
    rows = rows.assign(empty=rows["key"].isna()).sort_values(["draw", "empty"], kind="stable")
    write_parquet(to_arrow(rows, DRAWS_SCHEMA), change.stage(DRAWS))
