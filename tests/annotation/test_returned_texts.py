"""Marks land on the same words when a file's text differs from the one that alloop stored."""

import json
import unicodedata
from pathlib import Path

import pandas as pd
import pytest

from alloop import AlloopError, Project
from tests.support.helpers import write_jsonl

TEXT = "Dear José,\r\n\r\nwe  flew…\r\n\r\nfrom Paris to Paris’s airport"
PARIS = TEXT.index("Paris")
SPACINGS = {
    "line feeds": lambda text: text.replace("\r\n", "\n"),
    "doubled returns": lambda text: text.replace("\r", "\r\r"),
    "one line": lambda text: " ".join(text.split()),
    "indented": lambda text: "   " + text,
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
}
CHANGES = SPACINGS | {
    "typography": lambda text: text.replace("…", "...").replace("’", "'"),
    "apostrophe": lambda text: "'" + text,
    "ascii": lambda text: text.replace("\r", "").replace("é", "?"),
}
MARKS = {
    "offsets": lambda start: [{"start": start, "end": start + 5, "label": "PLACE"}],
    "quoted": lambda start: [{"start": start, "end": start + 5, "label": "PLACE", "text": "Paris"}],
    "typed offsets": lambda start: f"@{start}:{start + 5} = PLACE",
    "typed start": lambda start: f"Paris@{start} = PLACE",
}


def tagger(*texts):
    project = Project("project")
    rows = pd.DataFrame({"id": [f"t{n}" for n in range(len(texts))], "text": texts})
    project.init(rows, task="ner", labels=["PLACE"], encoder="ngram", test_size=0)
    return project


def spans(project):
    return [[(each["start"], each["end"]) for each in row] for row in project.export()["entities"]]


@pytest.mark.parametrize("command", ["pull", "add"])
def test_marks_count_in_the_text_that_came_back(command):
    ways = [(c, m) for c in (CHANGES if command == "pull" else SPACINGS).values() for m in MARKS.values()]
    project = tagger(*(f"{TEXT} {n}" for n in range(len(ways))))
    project.acquire(len(ways), to="batch.jsonl")
    rows = [json.loads(line) for line in Path("batch.jsonl").read_text().splitlines()]
    for row, (change, mark) in zip(rows, ways, strict=True):
        row["text"] = change(row["text"])
        row["entities"] = mark(row["text"].index("Paris"))
    getattr(project, command)(write_jsonl(rows))
    assert spans(project) == [[(PARIS, PARIS + 5)]] * len(ways)


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
def test_a_sheet_or_table_with_other_line_ends(ending):
    project = tagger(TEXT)
    frame = project.acquire(1, to="frame").frame.assign(text=(text := TEXT.replace("\r", "")))
    frame["entities"] = MARKS["typed offsets"](text.index("Paris"))
    {"csv": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}[ending](f"back.{ending}")
    project.pull(f"back.{ending}")
    assert spans(project) == [[(PARIS, PARIS + 5)]]


def test_marks_that_were_made_before_the_text_changed_stay():
    chinese = "你好\r\n\r\n我住在北京市里面"
    project = tagger(TEXT, chinese)
    marks = [[[PARIS, PARIS + 5, "PLACE"]], [[9, 11, "PLACE"]]]
    rows = [{"id": f"t{n}", "entities": each} for n, each in enumerate(marks)]
    project.add(write_jsonl([rows[0] | {"text": TEXT.replace("\r", "")}, rows[1] | {"text": chinese}]))
    assert spans(project) == [[(PARIS, PARIS + 5)], [(9, 11)]]
    # No word edges tell here, but the offsets are alloop's own.
    assert project.add(write_jsonl([rows[1] | {"text": chinese.replace("\r", "")}])).labels == 0


def test_offsets_that_count_the_apostrophe_before_a_formula():
    project = tagger("- from Paris today")
    project.acquire(1, to="batch.csv")
    batch = pd.read_csv("batch.csv")
    batch.assign(entities=MARKS["typed offsets"](batch["text"][0].index("Paris"))).to_csv("batch.csv")
    project.pull("batch.csv")
    assert spans(project) == [[(7, 12)]]


def test_a_cut_text_keeps_its_marks_and_a_garbled_one_is_refused():
    long, short = "a line\r\n" * 100 + "Paris " + "and more " * 4000, "Grüße aus Paris und anderswo"
    project = tagger(long, short)
    project.acquire(2, to="batch.jsonl")
    cut, garbled = long.replace("\r", "")[:32_767], short.encode().decode("cp1252")
    rows = [
        {"id": f"t{n}", "text": text, "entities": MARKS["offsets"](text.index("Paris"))}
        for n, text in enumerate([cut, garbled])
    ]
    with pytest.raises(AlloopError, match=r"line 2: .* in another encoding than UTF-8"):
        project.pull(write_jsonl(rows))
    project.pull(write_jsonl([rows[0], rows[1] | {"text": "", "entities": "Paris = PLACE"}]))
    assert spans(project) == [[(800, 805)], [(10, 15)]]


def test_a_mark_on_a_character_that_the_stored_text_lacks_is_refused():
    project = tagger("- from Paris today")
    project.acquire(1, to="batch.jsonl")
    with pytest.raises(AlloopError, match="line 1: The text has changed"):
        project.pull(
            write_jsonl([{"id": "t0", "text": "'- from Paris today", "entities": [[0, 1, "PLACE"]]}])
        )


@pytest.mark.parametrize("program", ["plain", "prodigy", "suggestions"])
def test_a_text_with_no_id_and_other_line_ends_is_the_same_item(program):
    project, text = tagger(TEXT), TEXT.replace("\r", "")
    marks = MARKS["offsets"](text.index("Paris"))
    if program == "suggestions":
        added = project.add(write_jsonl([{"text": text, "entities": marks}]), suggestions="rules")
        stored = pd.read_parquet(project.folder / "suggestions.parquet")
        assert stored["value"].tolist() == [f"{PARIS}:{PARIS + 5}:1"]
    else:
        row = (
            {"spans": marks, "answer": "accept", "_input_hash": 1}
            if program == "prodigy"
            else {"entities": marks}
        )
        added = project.add(write_jsonl([{"text": text, **row}]))
        assert spans(project)[0] == [(PARIS, PARIS + 5)]
    assert added.items == 0


def test_an_id_with_other_words_is_still_refused():
    project = tagger(TEXT)
    for row in ({"text": TEXT.replace("flew", "drove")}, {"tokens": ["Paris"], "ner_tags": ["B-PLACE"]}):
        with pytest.raises(AlloopError, match="already belongs to another text"):
            project.add(write_jsonl([{"id": "t0", **row}]))


def test_answers_to_questions_count_in_the_context_that_came_back():
    project, changes = Project("project"), list(SPACINGS.values())
    rows = [{"id": f"q{n}", "question": f"Where {n}?", "context": TEXT} for n in range(len(changes) + 1)]
    project.init(write_jsonl(rows, "items.jsonl"), task="qa", encoder="bidaf", test_size=0)
    project.acquire(len(rows), to="batch.jsonl")
    typed = unicodedata.normalize("NFD", "José")
    project.pull(write_jsonl([rows[-1] | {"context": SPACINGS["decomposed"](TEXT), "answer": typed}]))
    for row, change in zip(rows, changes, strict=False):
        row.update(context=change(TEXT), answer="Paris", answer_start=change(TEXT).rindex("Paris"))
    assert project.add(write_jsonl(rows[:-1])).rows == 0
    answers = project.export()[["answer", "answer_start"]].to_numpy().tolist()
    assert answers == [["Paris", TEXT.rindex("Paris")]] * len(changes) + [["José", 5]]
