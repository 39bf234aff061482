"""doccano's files, in the shapes that its version 1.8 writes. The texts are synthetic."""

import json
from pathlib import Path

import pandas as pd
import pytest

from alloop import Project
from alloop.loop.store import Store
from alloop.store.folder import Folder
from alloop.store.log import votes
from tests.support.paths import INPUTS

EMOJI = "🚢🚢 Ferries leave Port Averil daily"
CHINESE = "🎉渡轮从青石港出发，明天回来。"


def write(name, rows):
    frame = pd.DataFrame(rows)
    if name.endswith(".csv"):
        frame.assign(label=frame["label"].map("#".join), Comments="").to_csv(name, index=False)
    else:
        frame.to_json(name, orient="records", force_ascii=False, lines=name.endswith(".jsonl"))
    return name


def member(name, answers, task="ner", **fields):
    """A file with a text for each answer, in which a letter is a class and a dot is nothing."""
    marks = [[] if each == "." else [[11, 16, each]] if task == "ner" else [each] for each in answers]
    rows = [{"id": n, "text": f"We flew to Paris on day {n}", "label": m} for n, m in enumerate(marks, 1)]
    return write(name, [row | fields | {"Comments": []} for row in rows])


def made(files, task="ner", folder="project"):
    project = Project(folder)
    project.said = " ".join(project.init(files, task=task, encoder="ngram", test_size=0).notes)
    return project


def letters(project, size):
    """Each text's class, with 0 for the answer that there is none, and a dot for no label."""
    table = project.export().set_index("id")
    [column] = {"label", "labels", "entities"} & set(table)
    first = table[column].map(lambda each: each[0] if len(each) else "0")
    found = first.map(lambda each: each["label"] if isinstance(each, dict) else each)
    return "".join(found.get(str(n), ".") for n in range(1, size + 1))


def words(project):
    rows = project.export().itertuples()
    return [[row.text[each["start"] : each["end"]] for each in row.entities] for row in rows]


def voters(project):
    return votes(Store(Folder(project.folder)).snapshot.log)["annotator"].value_counts().to_dict()


@pytest.mark.parametrize(
    ("task", "ending"), [("ner", "jsonl"), ("multilabel", "json"), ("classification", "csv")]
)
def test_members_answers_are_votes_in_any_order(task, ending):
    # Text 2 is Bo's alone, nobody marked 4, they agree on 6 and differ on 7, and nobody came to 10.
    ana, bo = member(f"ana.{ending}", "a.a.aaa...", task), member(f"bo.{ending}", ".b...abbb.", task)
    for first, later in [([ana, bo], []), ([ana], [bo]), ([bo], [ana])]:
        project = made(first, task, f"{len(first)} {first[0][0]}")
        for name in later:
            project.add(name)
        assert letters(project, 10) == ("aba.aa.bb." if task == "classification" else "aba0aa.bb.")
        assert voters(project) == {"ana": 5, "bo": 5}
    assert project.add([ana, bo]).labels == 0


def test_one_members_blanks_leave_the_others_entities():
    project = made(INPUTS / "doccano-member-1.jsonl")
    assert "5 texts with nothing marked as unlabeled" in project.said
    project.add(INPUTS / "doccano-member-2.jsonl")
    assert [*map(len, words(project))] == [1] * 10


def test_a_later_download_replaces_the_members_own_answers():
    project = made(member("ana.jsonl", "aaa.."))
    notes = project.add(member("ana (1).jsonl", "b.aa.")).notes
    assert (letters(project, 5), voters(project)) == ("baaa.", {"ana": 4})
    assert "Kept the earlier answers for 1 text" in " ".join(notes)
    Path("ana.jsonl").write_text(Path("ana (1).jsonl").read_text().replace('"label":[]', '"label":"(none)"'))
    project.add("ana.jsonl")
    assert letters(project, 5) == "b0aa0"


def test_texts_that_were_shared_out_are_not_taken_for_seen():
    assert letters(made(member("ana.jsonl", "a.a.a.a")), 7) == "a.a.a.a"


def test_shared_answers_correct_and_joined_files_are_votes():
    project = made(member("all.jsonl", "aaaa"))
    project.add(member("all.jsonl", "bba."))
    assert letters(project, 4) == "bbaa"
    both = [Path(member(name, each)).read_text() for name, each in [("a.jsonl", "aa."), ("b.jsonl", ".bb")]]
    Path("both.jsonl").write_text("".join(both))
    assert letters(made("both.jsonl", folder="joined"), 3) == "a.b"


def test_a_project_that_took_a_members_file_unsigned_goes_on_with_it():
    rows = pd.read_json(member("ana.jsonl", "aaa..."), lines=True).drop(columns="Comments")
    project = made(write("as it was read.jsonl", rows))
    assert letters(project, 6) == "aaa000"
    project.add([member("ana.jsonl", "aaba.."), member("bo.jsonl", "....b.")])
    assert (letters(project, 6), voters(project)) == ("aabab0", {"bo": 1})


def test_offsets_count_as_they_fit():
    project = made(INPUTS / "doccano-utf16-offsets.jsonl")
    assert words(project) == [["Port Averil"], ["Quillon Mills"], ["Dunmere"]]
    assert "Moved 2 entities" in project.said
    # An annotator marked the first three, and a script imported the last, counting characters.
    marked = [(EMOJI, 19, 30), (CHINESE, 5, 8), ("Our 🚢 sailed", 4, 6), (EMOJI + ".", 17, 28)]
    rows = [
        {"id": n, "text": text, "label": [[start, end, "X"]], "Comments": []}
        for n, (text, start, end) in enumerate(marked)
    ]
    found = words(made(write("ana.jsonl", rows), folder="second"))
    assert found == [["Port Averil"], ["青石港"], ["🚢"], ["Port Averil"]]


@pytest.mark.parametrize("released", [False, True])
def test_an_export_goes_through_doccano_and_comes_back(released):
    texts = [EMOJI, CHINESE, "Snow closed Dunmere", "Rain closed Dunmere"]
    spans = [(17, 28), (4, 7), (12, 19), (12, 19)]
    project = made(write("in.jsonl", {"text": texts, "entities": [[[*each, "PLACE"]] for each in spans]}))
    project.export("out.jsonl", layout="doccano")
    rows = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    for row, (start, end) in zip(rows, spans, strict=True):
        [entity] = row["entities"]
        units = row["text"].encode("utf-16-le")[2 * entity["start_offset"] : 2 * entity["end_offset"]]
        assert units.decode("utf-16-le") == row["text"][start:end]
        if released:  # which counted characters
            entity.update(start_offset=start, end_offset=end)
            del row["offsets"], row["split"]
    assert project.add(write("out.jsonl", rows)).labels == 0
    assert words(made("out.jsonl", folder="again")) == words(project)

    # The member who imported it deletes an entity, and another gives one a different class.
    admin = [row | {"Comments": []} for row in rows]
    bo = [row | {"entities": []} for row in admin]
    admin[3]["entities"], bo[2]["entities"] = [], [rows[2]["entities"][0] | {"label": "FIRM"}]
    project.add([write("bo.jsonl", bo), write("admin.jsonl", admin)])
    assert (words(project), voters(project)) == ([["Port Averil"], ["青石港"], []], {"bo": 1})


def test_entities_that_doccano_kept_unread_give_way_to_its_own():
    row = {"id": 1, "text": "Snow closed Dunmere", "entities": [[0, 4, "X"]], "label": [[12, 19, "X"]]}
    project = made(write("ana.jsonl", [row | {"Comments": []}]))
    assert words(project) == [["Dunmere"]]
    project.export("out.jsonl")
    assert (project.add("out.jsonl").labels, voters(project)) == (0, {"ana": 1})
