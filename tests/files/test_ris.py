"""RIS, in and out."""

from pathlib import Path

import pandas as pd
import pytest
import rispy

from alloop import AlloopError, Project, UsageError

RECORDS = """Provider: a database

1.
TY  - JOUR
ID  - 1
T1  - Nudges in clinics
AU  - Ó, A.
AU  - Li, B.
KW  - nudge
clinic
N2  - Background: one
 line, wrapped.

N2  - Results: more.
PY  - 2019///
ZZ  - kept
N1  - ASReview_relevant
ER  -

2.
TY  - BOOK
ID  - 1
TI  - No abstract
N1  - ASReview_irrelevant

TY - JOUR
TI - Cut off
AB - Its end is missing"""
TEXTS = ["Nudges in clinics\n\nBackground: one line, wrapped. Results: more.", "No abstract"]


@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r", "utf-8")])
def test_records_come_in_and_go_out_whole(newline, encoding):
    Path("search.RIS").write_text(RECORDS, encoding, newline=newline)
    project = Project("project")
    assert project.init("search.RIS", encoder="ngram", test_size=0).items == 3
    rows = project.export("out.ris")
    assert rows["text"].tolist() == TEXTS and rows["label"].tolist() == ["relevant", "irrelevant"]
    assert rows.loc[0, ["authors", "year"]].tolist() == ["Ó, A.; Li, B.", "2019"]
    first, second = rispy.load(Path("out.ris"), encoding="utf-8")
    assert first["keywords"] == ["nudge", "clinic", "alloop: relevant"] and first["unknown_tag"]["ZZ"] == [
        "kept"
    ]
    assert first["authors"] == ["Ó, A.", "Li, B."] and second["type_of_reference"] == "BOOK"

    Path("mend.csv").write_text(f"id,label\n{rows['id'][1]},relevant\n")
    project.add("mend.csv")
    assert project.add("out.ris").rows == 0 and set(project.export()["label"]) == {"relevant"}


def test_any_text_goes_out_as_text(make_project):
    texts = ["One\n\nER  - \nTY  - JOUR\nTI  - forged", "word " * 100]
    project = make_project(
        pd.DataFrame({"id": ["a  b", "007"], "text": texts, "label": ["x", "y"], "ris": "[1]"})
    )
    project.export("out.ris")
    assert len(rispy.load(Path("out.ris"))) == 2 and project.add("out.ris").rows == 0
    with pytest.raises(UsageError, match="cannot write"):
        project.acquire(1, to="batch.ris")


def test_another_format_under_its_name():
    Path("table.ris").write_text("title,year\nA title,2021\n")
    with pytest.raises(AlloopError, match="no RIS record"):
        Project("project").init("table.ris")


def test_records_as_other_programs_save_them():
    loose = "TY - JOUR\nTI - Editorial\nDO - 10.1/{}\nN1 - <p>ASReview_relevant</p>\nER -\n"
    Path("scopus.txt").write_text(loose.format("a") + loose.format("b"))
    project = Project("project")
    assert project.init("scopus.txt", encoder="ngram", test_size=0).labels == 2
    assert project.export()["doi"].tolist() == ["10.1/a", "10.1/b"]
    Path("broken.ris").write_text("TY  - JOUR\nTI  - One\nER  - \nTI  - Two\nER  - \n")
    with pytest.raises(AlloopError, match="line 4 is outside"):
        project.add("broken.ris")


@pytest.mark.parametrize("mark", ["\xa0\xa0-\xa0", "  \u2013 "])
def test_a_field_that_was_pasted_in_is_still_a_field(mark):
    Path("one.ris").write_text(
        f"TY  - JOUR\nTI  - Nudges\nAB{mark}In the\nUK - wide trial.\nER  - \n", "utf-8"
    )
    project = Project("project")
    project.init("one.ris", labels=["a", "b"], encoder="ngram")
    assert project.acquire(1, to="frame").frame["text"].tolist() == ["Nudges\n\nIn the UK - wide trial."]
