"""Looks up what each source says about some items."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.frames import Keyed
from alloop.tasks.metric import Scores

QUANTILES = np.linspace(0, 1, 101)

Answers = Mapping[str, "pd.Series[str]"]  # by source, its value for each item, or null
Confidences = Mapping[str, Scores]  # by source, its stated confidence for each item, or NaN
Scales = Mapping[str, list[float]]  # by source, the quantiles of its stated confidences, if it states any

_SILENT = pd.DataFrame({"value": pd.array([], "str"), "confidence": np.zeros(0)}, pd.Index([], dtype="str"))


@dataclass(frozen=True)
class Suggestions:
    """A table of suggestions, indexed by source and item.

    Indexing a large table is slow, and a lookup is quick. So all the models of one command share one index.
    """

    by_source: Mapping[str, pd.DataFrame]  # each has `value` and `confidence`, with the key as its index

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Suggestions":
        by_source = table.set_index("key").groupby("source")[["value", "confidence"]]
        return cls({str(source): own for source, own in by_source})

    def only(self, sources: Iterable[str]) -> "Suggestions":
        """Return the suggestions of these sources. One that is not in the table says nothing."""
        return Suggestions({source: self.by_source.get(source, _SILENT) for source in sources})

    @cached_property
    def scales(self) -> Scales:
        stated = {name: own["confidence"].dropna() for name, own in self.by_source.items()}
        return {name: own.quantile(QUANTILES).tolist() if len(own) else [] for name, own in stated.items()}

    def cover(self, items: Keyed) -> NDArray[np.bool_]:
        """Mark the items that have a suggestion."""
        covered, keys = np.zeros(len(items), bool), pd.Index(items["key"])
        for own in self.by_source.values():
            covered |= own.index.get_indexer(keys) >= 0
        return covered

    def about(self, items: Keyed) -> tuple[Answers, Confidences]:
        rows = {name: own.reindex(items["key"]).set_axis(items.index) for name, own in self.by_source.items()}
        confidences = {name: own["confidence"].to_numpy() for name, own in rows.items()}
        return {name: own["value"] for name, own in rows.items()}, confidences

    def table_for(self, items: Keyed) -> pd.DataFrame:
        """Return the `key`, `source` and `value` of each suggestion for these items."""
        rows = [own.reindex(items["key"]).assign(source=name) for name, own in self.by_source.items()]
        return pd.concat([_SILENT.assign(source=""), *rows]).dropna(subset="value").reset_index(names="key")
