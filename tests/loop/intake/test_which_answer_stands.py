"""Which answer stands, and on which item, by each way that an answer can come in."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pandas as pd
import pytest

from alloop import AlloopError, Project, UsageError
from alloop.annotation.returned import _survives_as, round_number
from alloop.files.exports.studio_annotations import is_rejected
from alloop.loop.rounds.pull import record
from alloop.loop.workspace import Workspace
from alloop.store.folder import Folder
from alloop.store.log import Entry, Event
from tests.support.helpers import choice, configure, said
from tests.support.paths import INPUTS

MARCH, APRIL, MAY = (f"2024-0{month}-01T10:00:00Z" for month in (3, 4, 5))


def save(text, name="file.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def start(text, name="project", **options):
    project = Project(name)
    project.init(save(text, f"{name}.csv"), **{"encoder": "ngram", "test_size": 0, **options})
    return project


def labels(project, column="label"):
    return dict(pd.read_parquet(project.folder / "labeled.parquet")[["id", column]].to_numpy())


def batch(project, k, name="batch.csv"):
    project.acquire(k, to=name, control=1)
    return pd.read_csv(name, dtype=str, keep_default_na=False).sort_values("id", ignore_index=True)


def returned(rows, name="returned.csv"):
    rows.to_csv(name, index=False)
    return name


def test_old_copies_undo_nothing_and_say_so():
    project = start("id,text\n1,one\n2,two\n", labels=list("abc"))
    rows = batch(project, 2)
    project.pull(returned(rows.assign(label=["a", "(skip)"]), "first.csv"))
    project.export("old.csv")
    project.pull(returned(rows.assign(label=["a", "b"])))
    project.add(save("id,label\n1,c\n"))
    assert "later answers for 1 item (id '2')" in said(project.pull("first.csv"))
    assert "later answers for 1 item (id '1')" in said(project.add("old.csv"))
    assert "or a review overrules" in said(project.pull(returned(rows.assign(label="b"))))
    assert labels(project) == {"1": "c", "2": "b"}


def test_a_correction_given_again_after_a_review_is_the_newest_decision():
    project = start("id,text,label\n1,one,a\n1,one,b\n2,two,a\n2,two,b\n", labels=list("abc"))
    project.review(to="review.csv")
    rows = pd.read_csv("review.csv", dtype=str)
    fixes = save("id,label\n1,a\n", "bare.csv"), save("id,text,label\n2,two,a\n", "full.csv")
    project.add(*fixes)
    with pytest.raises(AlloopError, match="is under review"):
        project.pull(returned(rows[["id"]].assign(label="c")))
    project.pull(returned(rows.drop(columns="round").assign(label="c")))
    assert labels(project) == {"1": "c", "2": "c"}
    assert "Corrected 2 labels" in said(project.add(*fixes))
    project.pull(returned(rows.assign(label="c", round=1.0)))
    assert labels(project) == {"1": "a", "2": "a"}


def test_a_review_from_a_server_whose_clock_is_ahead_can_be_corrected():
    project = start("id,text,label\n1,one,a\n1,one,b\n")
    project.review(to="review.csv")
    workspace, soon = Workspace(Folder(project.folder)), datetime.now(UTC) + timedelta(hours=2)
    key = workspace.snapshot.items["key"][0]
    record(workspace, [Entry(key, "1", 1, Event.LABEL, "label-studio", "r", "2", answered_at=soon)])
    project.add(save("id,label\n1,a\n"))
    assert labels(project) == {"1": "a"}


def test_the_file_that_gave_the_first_labels_is_old_even_without_texts():
    project = start("id,text\n1,one\n2,two\n3,three\n")
    project.add(save("id,label\n1,a\n2,b\n"))
    project.add(save("id,label\n1,b\n", "fix.csv"))
    assert "Kept the corrections" in said(project.add(save("id,label\n1,a\n2,b\n3,a\n")))
    assert labels(project) == {"1": "b", "2": "b", "3": "a"}


def test_an_export_can_be_edited_to_the_minoritys_label_in_one_copy():
    project = start("id,text,label\n1,same,b\n2,same,a\n3,same,a\n")
    project.add(returned(project.export().assign(label=["a", "b", "a"])))
    assert labels(project) == {"1": "b"}


def test_either_form_of_an_exported_answer_can_be_edited():
    project = start("id,question,context,answer\n1,Who?,Ann met Bob and Cy,Ann\n", task="qa", encoder="bidaf")
    project.export("old.csv")
    rows = pd.read_csv("old.csv", dtype=str)
    project.add(returned(rows.assign(answer="Bob")))
    assert labels(project, "answer") == {"1": "Bob"}
    project.add(returned(rows.assign(answers='{"text": ["Cy"], "answer_start": [16]}'), "other.csv"))
    project.add("old.csv", "returned.csv", "other.csv")
    assert labels(project, "answer") == {"1": "Cy"}


def test_answers_never_land_on_a_text_that_is_only_nearly_theirs(stored):
    texts = "id,text\n007,Order 7 was delivered\n7,Order 8 was not delivered\n"
    project = start(texts, labels=["yes", "no"])
    rows = batch(project, 2).assign(label=["yes", "no"])
    before = stored(project)
    for wrong, reason in [
        (rows.assign(id=["7", "007"]), "stands for another text"),
        (rows[:1].assign(id="7"), "stands for another text"),
        (rows.assign(text=["Order 9 was delivered", "Order 6 was not delivered"]), "another project's"),
        (rows[:1].assign(id="7").drop(columns="text"), "may be '007'"),
        (rows.assign(round=4, text=""), "not sent in round 4"),
        (rows.assign(round="one"), "not a number"),
    ]:
        with pytest.raises(AlloopError, match=reason):
            project.pull(returned(wrong))
    assert stored(project) == before
    project.pull(returned(rows.assign(text=["", "ORDER 8  was not delivered"])))
    assert labels(project) == {"007": "yes", "7": "no"}


def test_one_question_about_two_contexts_is_told_apart():
    contexts = "id,question,context\n1,Who?,Ann came\n2,Who?,Ann left\n"
    project = start(contexts, task="qa", encoder="bidaf")
    with pytest.raises(AlloopError, match="stands for another text"):
        project.pull(save("id,question,context,answer\n1,Who?,Ann left,No answer\n"))


@pytest.mark.parametrize(
    ("sent", "came", "same"),
    [
        ("It’s “late” – again…", 'It\'s "late" - again...', True),
        ("=1+1", "'=1+1", True),
        ("café 😀 Łódź", "cafe ?? ?ódz", True),
        ("délai", "dÃ©lai", False),
        ("0012.50", "12.5", True),
        ("long " * 7000, ("long " * 7000)[:32767], True),
        ("same " * 70 + "yes", "same " * 70 + "no", False),
        ("订单7已送达", "订单7未送达", False),
        ("Is it 7", "Is it ?", False),
        ("good :)", "good :(", False),
        ("Order 7 was late", "Order 7", False),
    ],
    ids=range(11),
)
def test_what_a_spreadsheet_may_do_to_a_text(sent, came, same):
    assert _survives_as(sent, came) is same


def test_a_round_as_spreadsheets_save_it():
    assert list(map(round_number, ["2", " 2.0", "2,00", "'02", "2.5", ""])) == [2, 2, 2, 2, None, None]


def test_skip_is_never_a_class():
    project = start("id,text,label\n1,one,\n2,two,\n3,three,a\n4,four,b\n")
    rows = batch(project, 2).assign(label=["(Skip)", "new"])
    assert project.add(returned(rows)).labels == 1
    status = project.status()
    assert (status.classes, status.skipped, status.open_batches) == (["a", "b", "new"], 1, [])
    assert project.pull("returned.csv").new == 0
    rows.astype({"label": "category"}).to_parquet("returned.parquet")
    for ending in ("csv", "parquet"):
        elsewhere = Project(ending)
        assert "(skip) as unlabeled" in said(elsewhere.init(f"returned.{ending}", encoder="ngram"))
        assert labels(elsewhere) == {"2": "new"}
    with pytest.raises(UsageError, match=r"No class can be called '\(skip\)'"):
        project.add_classes("(skip)")
    with pytest.raises(UsageError, match=r"No class can be called '\(skip\)'"):
        Project("declared").init("returned.csv", labels=["new", "(skip)"])
    Path("lists.csv").write_text("text,labels\none,new; (skip)\ntwo,new\n")
    with pytest.raises(UsageError, match=r"No class can be called '\(skip\)'"):
        Project("lists").init("lists.csv", task="multilabel")


@pytest.mark.parametrize(
    "name", ["row-per-annotator.csv", "studio-min-three-votes.json", "studio-task-per-vote.json"]
)
def test_each_annotators_row_is_a_vote(name):
    project = Project("project")
    assert project.init(INPUTS / name, encoder="ngram").labels == 18
    assert list(labels(project).values()) == 3 * ["billing", "delivery"]
    assert project.add(INPUTS / name).labels == 0


def test_votes_with_no_names_count_too():
    rows = pd.read_csv(INPUTS / "row-per-annotator.csv").drop(columns="annotator")
    tasks = [{"data": {"text": t}, "annotations": [{"result": choice(c)}]} for _, t, c in rows.to_numpy()]
    for number, name in enumerate([returned(rows), save(json.dumps(tasks), "tasks.json")]):
        project = Project(f"project-{number}")
        project.init(name, encoder="ngram")
        assert project.add(name).labels == 0
        assert list(labels(project).values()) == 3 * ["billing", "delivery"]


def by(who, label, **fields):
    times = {"created_at": MARCH, "updated_at": MARCH}
    return {"id": who, "completed_by": who, "result": choice(label), **times, **fields}


def export(name, **tasks):
    tasks = [{"data": {"id": text, "text": text}, "annotations": given} for text, given in tasks.items()]
    return save(json.dumps(tasks), name)


def test_ground_truth_beats_votes_and_a_rejected_annotation_is_none():
    truth, refused = {"ground_truth": True}, {"reviews": [{"accepted": False, "created_at": APRIL}]}
    project = Project("project")
    added = project.init(
        export(
            "export.json",
            starred=[by(1, "a", **truth), by(2, "b"), by(3, "b")],
            imported=[by(1, "a", **truth), by(2, "a", **truth), by(3, "b", updated_at=MAY, **truth)],
            rejected=[by(1, "a"), by(2, "b", **refused), by(3, "b", last_action="rejected", **truth)],
            alone=[by(1, "nonsense", last_action="rejected")],
        ),
        encoder="ngram",
    )
    assert "Left out 3 annotations" in said(added) and "A reviewer rejected it" in said(added)
    project.add(export("older.json", starred=[by(1, "a")], rejected=[by(2, "b"), by(3, "b")]))
    assert labels(project) == {"starred": "a", "imported": "a", "rejected": "a"}
    status = project.status()
    assert (status.classes, status.unlabeled) == (["a", "b"], 1)
    project.add(export("moved.json", starred=[by(1, "a"), by(2, "b", updated_at=MAY, **truth)]))
    assert labels(project)["starred"] == "b"


def test_only_the_latest_review_counts():
    no, yes = {"accepted": False, "created_at": MARCH}, {"accepted": True, "created_at": APRIL}
    assert is_rejected({"reviews": [no | {"created_at": MAY}, yes]})
    assert not is_rejected({"reviews": [yes, no]})
    assert not is_rejected({"reviews": [no], "last_action": "updated"})


def test_an_annotation_counts_once_whether_it_was_pulled_or_exported():
    project = start("id,text\n1,one\n", labels=list("abc"))
    key = pd.read_parquet(project.folder / "pool.parquet")["key"][0]

    def exported(label, at):
        task = {"data": {"text": "one", "key": key, "round": 1}, "annotations": [by(5, label, updated_at=at)]}
        project.add(save(json.dumps([task]), "export.json"))
        return labels(project)

    exported("a", MARCH)
    details = {"annotator": "ana@example.com", "answered_at": datetime.fromisoformat(APRIL)}
    pulled = Entry(key, "1", 1, Event.LABEL, "label-studio", f"link/9/{key}/1/5", "2", **details)
    record(Workspace(Folder(project.folder)), [pulled])
    assert exported("a", MARCH) == {"1": "b"}
    assert exported("c", MAY) == {"1": "c"}


@pytest.fixture
def numbered(make_project):
    rows = pd.DataFrame({"id": [f"00{n}" for n in range(1, 7)], "text": [f"ticket {n}" for n in range(1, 7)]})
    return make_project(rows.assign(label=["a", *[None] * 5]), labels=["a", "b", "c"], test_size=0)


def answered_batch(project):
    project.acquire(5, to="batch.csv")
    batch = pd.read_csv("batch.csv", dtype=str, keep_default_na=False).assign(label="b")
    batch.to_csv("batch.csv", index=False)
    return batch


def test_a_batch_with_a_row_added_by_hand_is_still_pulled(numbered):
    batch = answered_batch(numbered)
    batch.loc[0, "label"] = "(skip)"
    pd.concat([batch, pd.DataFrame([{"id": "99", "text": "new", "label": "c"}])]).to_csv(
        "batch.csv", index=False
    )
    assert numbered.add("batch.csv").labels == 5
    assert (numbered.status().skipped, numbered.status().out) == (1, 0)
    assert numbered.export().set_index("id")["label"]["99"] == "c"


def test_a_batch_whose_id_was_changed_or_removed_makes_no_item(numbered):
    batch = answered_batch(numbered)
    batch.replace({"id": {"006": "6"}}).to_csv("changed.csv", index=False)
    numbered.remove("005")
    for path in ("changed.csv", "batch.csv"):
        with pytest.raises(AlloopError, match="was removed, or a spreadsheet changed it"):
            numbered.add(path)
    assert numbered.status().items == 5


@pytest.mark.parametrize("first", ["project-items.parquet", "batch.csv", "earlier.csv"])
def test_a_correction_wins_beside_any_file_before_it(numbered, first):
    answered_batch(numbered)
    name = "002" if first == "batch.csv" else "001"
    Path("earlier.csv").write_text("id,label\n001,b\n")
    Path("mend.csv").write_text(f"id,label\n{name},c\n")
    numbered.add(first, "mend.csv")
    assert numbered.export().set_index("id")["label"][name] == "c"


def test_a_batch_that_excel_saved_in_its_own_encoding_is_pulled():
    project = start("id,text\n1,“Café” in Łódź… 😀\n", labels=list("ab"))
    rows = batch(project, 1).assign(label="a")
    rows.to_csv("returned.csv", sep=";", index=False, encoding="cp1252", errors="replace")
    assert project.pull("returned.csv", encoding="cp1252").new == 1


def test_an_older_batch_undoes_nothing_when_it_is_added_with_a_newer_one():
    project = start("id,text\n1,one\n", labels=list("ab"))
    rows = batch(project, 1)
    project.pull(returned(rows.assign(label="a"), "older.csv"))
    added = project.add(returned(rows.assign(label="b"), "newer.csv"), "older.csv")
    assert labels(project) == {"1": "b"} and "older copy" in said(added)


def test_a_review_that_is_added_again_hides_no_correction_beside_it():
    project = start("id,text,label\n1,one,a\n1,one,a\n1,one,b\n", labels=list("abc"))
    project.review(to="review.csv")
    project.pull(returned(pd.read_csv("review.csv", dtype=str).assign(label="c")))
    project.add("returned.csv", save("id,label\n1,a\n"))
    assert labels(project) == {"1": "a"}


@pytest.mark.parametrize("files", [("returned.csv", "file.csv"), ("file.csv", "returned.csv")])
def test_a_correction_beside_a_new_review_wins_and_adding_both_again_changes_nothing(files, stored):
    project = start("id,text,label\n1,one,a\n1,one,a\n1,one,b\n", labels=list("abc"))
    project.review(to="review.csv")
    returned(pd.read_csv("review.csv", dtype=str).assign(label="c"))
    save("id,label\n1,b\n")
    assert project.add(*files).labels == 2
    assert labels(project) == {"1": "b"}
    before = stored(project)
    assert project.add(*files).labels == 0
    assert stored(project) == before


def test_an_annotators_older_file_undoes_nothing_though_it_lacks_a_class():
    project = start("id,text\n1,one\n", task="multilabel", labels=list("abc"))
    project.add(save("id,annotator,labels\n1,ana,c\n"))
    project.add(save("id,annotator,a,b\n1,ana,1,0\n", "older.csv"))
    project.add(save("id,annotator,a,b\n1,ana,0,1\n", "newer.csv"))
    assert "older copy" in said(project.add("older.csv"))
    assert project.export()["labels"].tolist() == [["b", "c"]]


def test_an_older_studio_export_and_an_excluded_annotators_file_get_their_notes():
    project = start("id,text\none,one\n", labels=list("ab"))
    project.add(export("newer.json", one=[by(1, "b", updated_at=MAY)]))
    assert "older copy" in said(project.add(export("older.json", one=[by(1, "a")])))
    assert "older copy" not in said(project.add("newer.json"))
    configure(project, "annotation", excluded=["ben"])
    assert "who are `excluded`" in said(project.add(save("id,annotator,label\none,Ben,a\n")))
    assert labels(project) == {"one": "b"}


@pytest.mark.parametrize(("fields", "read"), [({}, [[]]), ({"key": "k", "round": 1, "details": ""}, [])])
def test_an_empty_annotation_means_none_only_on_a_form_that_has_no_tick_for_it(fields, read):
    project = start("id,text\n1,one\n", task="multilabel", labels=list("ab"))
    tasks = [{"data": {"text": "one", **fields}, "annotations": [by(1, "a", result=[])]}]
    project.add(save(json.dumps(tasks), "export.json"))
    assert project.export()["labels"].tolist() == read


def test_an_export_is_known_whatever_the_case_of_its_headers():
    project = start("id,text,label,annotator\n1,one,a,ana\n2,two,a,ana\n", labels=list("ab"))
    added = project.add(returned(project.export().assign(label=["b", "a"]).rename(columns=str.upper)))
    assert "Corrected 1 label" in said(added)
