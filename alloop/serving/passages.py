"""Quotes the passages that decide a model's predictions, for its outputs and for annotators."""

from collections.abc import Iterable

import pandas as pd

from alloop.frames import Content
from alloop.models.base import Model

PASSAGE = "passage"  # the column's name


def passage_column(model: Model, items: Content, values: "pd.Series[str]") -> pd.DataFrame:
    """Return the column with the passages that speak for each item's value, or none if the model has none."""
    if not model.has_passages:
        return items[[]]
    cells = map(quoted, items["text"], model.deciding_passages(items, values.tolist()))
    return pd.DataFrame({PASSAGE: pd.array([*cells], "str")}, items.index)


def quoted(text: str, spans: Iterable[Iterable[int]]) -> str:
    """Return these parts of a text, each on a line of its own."""
    return "\n".join(text[start:end] for start, end in spans)
