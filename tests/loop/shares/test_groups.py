"""How `--by` reads columns and dates."""

from datetime import date, datetime
from pathlib import Path

import pyarrow as pa
import pytest

from alloop import AlloopError
from alloop.files.table import Table
from alloop.loop.shares.groups import group_columns
from alloop.notes import collecting, told


def grouped(cells, spec="date:month"):
    table = Table(Path("new.csv"), pa.table({"Date": cells}), range(2, len(cells) + 2))
    return group_columns(table, [spec])["Date"].tolist()


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31", "2024-02-01", ""],
        ["2024-01-31T23:30:00-05:00", "2024-02-01 00:10:00+09:00", " "],
        ["2024-01-31T23:30:00Z", "2024/02/01", None],
        ["31/01/2024", "01/02/2024", ""],
        ["1/31/24 11:30 PM", "2/1/24 9:00 AM", ""],
        ["31.01.2024 23:30", "1.2.2024", ""],
        ["Jan 31, 2024", "Thu, 01 Feb 2024 00:10:00 +0900", ""],
        ["January 2024", "2024-02", ""],
        ["45322.98", "45323", ""],
        [20240131, 20240201, None],
        [date(2024, 1, 31), date(2024, 2, 1), None],
        [datetime(2024, 1, 31, 23, 30), datetime(2024, 2, 1), None],
    ],
)
def test_dates_are_read_as_people_save_them(cells):
    assert grouped(cells) == ["2024-01", "2024-02", ""]


def test_spacing_and_the_form_of_accents_make_no_group_but_case_does():
    with collecting():
        assert grouped(["Café", " Cafe\u0301 ", "CAFÉ"], "date") == ["Café", "Café", "CAFÉ"]
        assert "'Café', 'CAFÉ'" in told()[0]


def test_every_period_has_a_name_that_sorts():
    names = {"day": "2024-12-30", "week": "2025-W01", "quarter": "2024-Q4", "Year": "2024"}
    assert {period: grouped(["2024-12-30"], f"date:{period}")[0] for period in names} == names
    assert grouped(["01/02/2024"], "date:year") == ["2024"]


@pytest.mark.parametrize(
    ("cells", "spec", "words"),
    [
        (["01/01/2024", "01/02/2024"], "date:month", "row 3: '01/02/2024' could have the day or the month"),
        (["13/01/2024", "01/13/2024"], "date:month", "row 2: '13/01/2024' has the day first"),
        (["2024-01-31", "soon"], "date:month", "row 3: 'soon' is not a date"),
        (["2024"], "date:month", "not a date that gives the month"),
        (["March 3"], "date:month", "not a date that gives the month"),
        (["202401"], "date:month", "not a date"),
        (["2024-01-31"], "date:months", "names no period"),
        (["2024-01-31"], "day:month", "no column 'day'. Its columns are 'Date'"),
        (list(range(2001)), "date", "makes 2,001 groups"),
    ],
)
def test_what_cannot_be_read_is_named(cells, spec, words):
    with pytest.raises(AlloopError, match=words):
        grouped(cells, spec)
