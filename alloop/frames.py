"""Names the commonest kinds of data frame, and looks up texts in long columns quickly.

The names only help a reader, and nothing checks them. A frame can have more columns than its name lists.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

LABEL_SO_FAR = "label_so_far"  # a column of a file's rows, with the label that the project has for each

Keyed = pd.DataFrame  # Any rows that stand for items: `key`.
# Rows of `Snapshot.items`: `key`, `id`, `group`, `order`, `lane`, `segment`, `state`, `value`, `round` and
# `picked_by`.
Items = pd.DataFrame
Content = pd.DataFrame  # The task's own columns, such as `text`.
Examples = pd.DataFrame  # Labelled items: `value`, and the content wherever a model reads them.
FileRows = pd.DataFrame  # The rows of a user's file: `key`, `id` and the content.
# A model's answers: `value`, `confidence` and `uncertainty`. A table's also have each `confidence_column`.
Predictions = pd.DataFrame
# Items with a model's `score`, and its answer as `predicted`. A strategy's candidates also have `priority`,
# `random_key` and `margin_uncertainty`.
Scored = pd.DataFrame
Batch = pd.DataFrame  # The items of a round: `key`, `id`, `arm`, `picked_by` and `rank`.
Log = pd.DataFrame  # Rows of the log: `key`, `event`, `value`, `source`, `ref`, `annotator`, `recorded_at`.


def confidence_column(question: str) -> str:
    """Name the column of `Predictions` that has the confidence in the cell of the question with this id."""
    return f"confidence {question}"


def confidence_columns(predicted: Predictions) -> list[str]:
    """List the `confidence_column` of each question that a table's predictions have one for."""
    return [name for name in predicted.columns if name.startswith(confidence_column(""))]


def places(
    texts: "pd.Series[str] | pd.Index", known: "pd.Series[str] | pd.Index | Sequence[str]"
) -> NDArray[np.int32]:
    """Return the position at which each text first occurs in `known`, or -1 if it does not occur."""
    found = pc.index_in(pa.array(texts, pa.large_string()), pa.array(known, pa.large_string()))
    return np.asarray(found.fill_null(-1))


def among(
    texts: "pd.Series[str] | pd.Index", known: "pd.Series[str] | pd.Index | Sequence[str]"
) -> NDArray[np.bool_]:
    """Mark the texts that occur in `known`. For long columns this is much faster than `isin`."""
    return places(texts, known) >= 0
