"""Reads a pandas data frame as if it were a file."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from alloop.files.limits import check_columns
from alloop.files.records import column_of, storable
from alloop.files.table import Table, as_text, numbered_names


def read_data_frame(name: Path, frame: pd.DataFrame) -> Table:
    """Convert a data frame to a table. A named index becomes a column too."""
    levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    names, repeated = numbered_names([storable(as_text(column), "") for column in frame.columns])
    check_columns(name, len(names))
    columns = pa.table([_column(cells) for _, cells in frame.items()], names)
    return Table(name, columns, range(len(frame)), "position", repeated=repeated)


def _column(cells: "pd.Series[Any]") -> pa.Array:
    if cells.dtype != object and not isinstance(cells.dtype, pd.CategoricalDtype):
        with suppress(pa.ArrowException):
            return pa.array(cells)
    gaps = cells.isna().tolist()
    values = [each.tolist() if isinstance(each, np.ndarray | np.generic) else each for each in cells]
    return column_of(
        [None if gap else storable(each, "A cell") for each, gap in zip(values, gaps, strict=True)]
    )
