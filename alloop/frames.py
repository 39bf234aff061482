"""Work on long columns of text that pandas would do one Python object at a time."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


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
