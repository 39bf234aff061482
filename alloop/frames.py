"""The few shapes that a data frame has here, and work on its long columns of text.

A shape lists the columns that a function may count on. A frame can have more, and so have several shapes.
"""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Keyed = Annotated[pd.DataFrame, "key"]  # any rows that stand for items
Pooled = Annotated[Keyed, "id group order lane segment"]  # `Pool.rows`, copies included
Items = Annotated[Pooled, "state value round picked_by"]  # rows of `Snapshot.items`
Content = Annotated[pd.DataFrame, "CONTENT"]  # the task's own columns, such as `text`
Labeled = Annotated[pd.DataFrame, "value"]
Examples = Annotated[Content, "value"]
FileRows = Annotated[Content, "key id"]
Predictions = Annotated[pd.DataFrame, "value confidence uncertainty"]
Scored = Annotated[Keyed, "score"]  # by a model, whose answer is `predicted`
Ranked = Annotated[Scored, "priority luck doubt"]  # a strategy's candidates
Batch = Annotated[Keyed, "id arm picked_by rank"]
Log = Annotated[Keyed, "event value source ref annotator recorded_at"]
Suggestions = Annotated[Keyed, "source value confidence"]  # by models and rules
Curve = Annotated[pd.DataFrame, "labels arm value low high"]
Runs = Annotated[pd.DataFrame, "strategy seed round labels score"]  # of a simulation
Map = Annotated[pd.DataFrame, "x y kind"]
Output = Annotated[pd.DataFrame, "id"]  # a row for each id, as in a user's file


def places(
    texts: "pd.Series[str] | pd.Index", known: "pd.Series[str] | pd.Index | Sequence[str]"
) -> NDArray[np.int32]:
    """Where each text first is in `known`, or -1."""
    found = pc.index_in(pa.array(texts, pa.large_string()), pa.array(known, pa.large_string()))
    return np.asarray(found.fill_null(-1))


def among(
    texts: "pd.Series[str] | pd.Index", known: "pd.Series[str] | pd.Index | Sequence[str]"
) -> NDArray[np.bool_]:
    return places(texts, known) >= 0
