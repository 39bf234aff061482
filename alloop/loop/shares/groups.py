"""Reads the columns that `--by` names, and cuts dates into months or other periods."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
from dateutil import parser  # type: ignore[import-untyped]

from alloop.errors import AlloopError, UsageError
from alloop.files.nested import expose
from alloop.files.table import Table
from alloop.notes.shares import ShareNote
from alloop.store.schema import POOL_SCHEMA
from alloop.store.snapshot import Snapshot
from alloop.wording import fold, listing, tidied

OWN_COLUMNS = ("class", "share", "low", "high")  # of the result
MOST_GROUPS = 2000
# Each period's name sorts in the order of time.
PERIODS = {
    "day": "{0:%Y-%m-%d}",
    "week": "{0:%G-W%V}",
    "month": "{0:%Y-%m}",
    "quarter": "{0:%Y}-Q{1}",
    "year": "{0:%Y}",
}
# A date that lacks its year or its month takes it from a default, so it reads differently with these two.
_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 7, 15)
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d{1,2})[./-](\d{1,2})[./-]\d")  # in either order
_EXCEL_DAYS, _EXCEL_START = re.compile(r"\d{5}([.,]\d+)?"), date(1899, 12, 30)
_ISO = "Save the dates as in 2024-01-31, and run `alloop shares` on that file."


def pool_table(snapshot: Snapshot, rows: pd.Index, by: Sequence[str]) -> Table:
    """Read the user's columns that `by` may mean, for these rows of the pool."""
    # A user's column is stored with a prefix if alloop has one of the same name.
    stored = [name for name in snapshot.pool.schema.names if name not in POOL_SCHEMA.names]
    plain = {name: name.removeprefix("user_") for name in stored}
    wanted = {fold(each) for spec in by for each in (spec, spec.rpartition(":")[0], spec.partition(".")[0])}
    found = [name for name in stored if {fold(name), fold(plain[name])} & wanted]
    # A name that matches nothing gets an error that lists all the columns.
    columns = snapshot.pool.take(rows, found if len(found) >= len(by) else stored)
    for name in found:
        if fold(name) not in wanted and plain[name] not in stored:
            columns = columns.rename_columns({name: plain[name]})
    ids = [repr(each) for each in snapshot.pool.rows["id"][rows].tolist()]
    return Table(snapshot.root / "pool.parquet", columns, ids, "id")


def group_columns(table: Table, by: Sequence[str]) -> pd.DataFrame:
    """Return the values that each row is grouped by, as text. A blank cell gives an empty string."""
    columns: dict[str, pd.Series[str]] = {}
    for spec in dict.fromkeys(by):
        name, period = _column_and_period(table, spec)
        cells = table.texts(name)
        cells = cells.map({cell: tidied(cell) for cell in cells.unique()}).astype("str")
        heading = f"user_{name}" if name in OWN_COLUMNS else name
        columns[spec if heading in columns else heading] = _cut(table, cells, period) if period else cells
    groups = pd.DataFrame(columns, pd.RangeIndex(len(table)))
    if by and (number := len(groups.drop_duplicates())) > MOST_GROUPS:
        raise UsageError(
            f"`--by` makes {number:,} groups, and alloop takes up to {MOST_GROUPS:,}. Choose a column with "
            "fewer values, or cut dates as in `--by date:month`."
        )
    for heading, cells in columns.items():
        values = cells.drop_duplicates()
        if (alike := values[values.map(fold).duplicated(keep=False)]).size:
            ShareNote.ALIKE_VALUES.tell(column=heading, values=sorted(alike, key=fold))
    return groups


def sort_key(cells: "pd.Series[str]") -> "pd.Series[str] | pd.Series[float]":
    """Sort a column of numbers by their values, and any other by its folded text. Blank cells come last."""
    numbers = pd.to_numeric(cells, errors="coerce")
    return numbers if (numbers.notna() | (cells == "")).all() else cells.map(fold).mask(cells == "")


def _column_and_period(table: Table, spec: str) -> tuple[str, str | None]:
    name, _, period = spec.rpartition(":")
    for each in (spec, name):
        expose(table, each)
    if not name or table.find(spec):
        return table.require(spec, "Name one of them for `--by`."), None
    column = table.require(name, "Name one of them for `--by`.")
    if fold(period) not in PERIODS:
        raise UsageError(f"`--by {spec}` names no period. After the colon, put one of {listing(PERIODS)}.")
    return column, fold(period)


def _cut(table: Table, cells: "pd.Series[str]", period: str) -> "pd.Series[str]":
    """Name the period of each date. A time counts as it is written, whatever its zone."""
    typed = [cell for cell in cells.unique().tolist() if cell]

    def where(cell: str) -> str:
        return f"{table.where(int(np.argmax(cells == cell)))}: {cell!r}"

    # A number above 12 can only be a day, and so settles the order for the whole column.
    pairs = {cell: match for cell in typed if (match := _DAY_AND_MONTH.search(cell))}
    day_first, month_first = ([c for c, match in pairs.items() if int(match[at]) > 12] for at in (1, 2))
    if day_first and month_first:
        raise AlloopError(f"{where(day_first[0])} has the day first, but {month_first[0]!r} has not. {_ISO}")
    orders = [True] if day_first else [False] if month_first else [True, False]

    names = {"": ""}
    for cell in typed:
        readings = [_periods(cell, period, day_first=each) for each in (orders if cell in pairs else [False])]
        if any(len(each) != 1 for each in readings):
            raise AlloopError(f"{where(cell)} is not a date that gives the {period}. {_ISO}")
        if readings[0] != readings[-1]:
            raise AlloopError(f"{where(cell)} could have the day or the month first. {_ISO}")
        [names[cell]] = readings[0]
    return cells.map(names).astype("str")


def _periods(cell: str, period: str, *, day_first: bool) -> set[str]:
    """Return the periods that a cell can mean: none if it is no date, and two if it is too vague."""
    return {PERIODS[period].format(each, (each.month + 2) // 3) for each in _dates(cell, day_first=day_first)}


def _dates(cell: str, *, day_first: bool) -> list[date]:
    with suppress(ValueError):  # This is the usual form, and is read far faster here.
        return [datetime.fromisoformat(cell)]
    if _EXCEL_DAYS.fullmatch(cell):  # A sheet without its number formats has the days since this date.
        return [_EXCEL_START + timedelta(int(cell[:5]))]
    if cell.isdigit() and len(cell) != 4:  # The parser would find some date in almost any number.
        return []
    try:
        return [parser.parse(cell, default=each, dayfirst=day_first, ignoretz=True) for each in _DEFAULTS]
    except (ValueError, OverflowError):
        return []
