"""The pool, the log of answers, and the commit that changes them."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alloop import AlloopError, Project
from alloop.hashing import content_key, uniform
from alloop.store import folder as folder_module
from alloop.store.folder import Folder
from alloop.store.log import resolve


def frame(*rows, columns=("id", "text", "label")):
    return pd.DataFrame(rows, columns=columns)


def add(project, rows):
    rows.to_parquet("more.parquet")
    return project.add("more.parquet")


def test_hashes_never_change():
    # Worked out with `printf ... | b2sum -l 64`.
    assert content_key("hello") == "xa7b6eda801e5347d"
    assert uniform(0, "order", ["a"])[0] == pytest.approx(0x5544A70B01CEFB68 / 2**64)


def test_adding_a_file_twice_changes_nothing(make_project, stored):
    rows = frame(("a", "x"), ("a", "y"), ("b", None), columns=["text", "label"])
    project = make_project(rows)
    before = stored(project)
    added = add(project, rows)
    assert (added.rows, added.labels, added.known_rows) == (0, 0, 3)
    assert stored(project) == before


def test_a_known_id_with_other_text_is_refused(make_project, stored):
    project = make_project(frame(("1", "a", "x")))
    before = stored(project)
    with pytest.raises(AlloopError, match="the id '1' already belongs"):
        add(project, frame(("2", "new", "z"), ("1", "changed", "x")))
    assert stored(project) == before


def test_labels_can_come_by_id_alone_and_correct_earlier_ones(make_project):
    project = make_project(frame(("1", "a", "x"), ("2", "b", None)))
    assert add(project, frame(("1", "Y"), ("2", "X "), columns=["id", "label"])).labels == 2
    assert project.export()["label"].tolist() == ["Y", "x"]
    assert pd.read_parquet(project.folder / "annotations.parquet")["label"].tolist() == ["x", "x", "Y"]
    with pytest.raises(AlloopError, match="'3' is not in the pool"):
        add(project, frame(("3", "x"), columns=["id", "label"]))


def test_declared_classes_catch_a_typo(make_project):
    with pytest.raises(AlloopError, match=r"row 2: 'biling' is not a class. The nearest is 'billing'"):
        make_project(frame(("1", "a", "other"), ("2", "b", "biling")), labels=["billing", "other"])


def test_copies_are_labeled_once_and_every_id_comes_back(make_project, label_round):
    rows = frame(
        ("1", "same  text", "x"),
        ("2", "same text\r\n", "x"),
        ("3", "other", "other"),
        ("4", "other", "other"),
    )
    project = make_project(rows.drop(columns="label"), labels=["x", "other"])
    assert len(label_round(project, 10, rows)) == 2
    assert len(pd.read_parquet(project.folder / "labeled.parquet")) == 2
    assert project.export()[["id", "text", "label"]].equals(rows)
    project.retrain()
    add(project, frame(("5", "other thing", None), ("6", "other thing", None)))
    assert project.predict()[["id", "prediction"]].to_numpy().tolist() == [["5", "other"], ["6", "other"]]


def test_disputed_copies_are_kept_and_ties_held_back(make_project):
    project = make_project(frame(*zip("12345", "aaabb", "xxyxy", strict=True)))
    status = project.status()
    assert (status.disputed, status.tied, status.train_labels) == (2, 1, 1)
    assert len(pd.read_parquet(project.folder / "annotations.parquet")) == 5
    assert project.export()["label"].tolist() == ["x"] * 3


def test_other_columns_survive_clashes_and_later_files(make_project):
    project = make_project(
        frame(("a", "x", 7, "mine", [1]), columns=["body", "label", "round", "text", "tags"]),
        text_column="body",
    )
    add(project, frame(("b", "y", "late", 1.5, "t"), columns=["body", "label", "round", "size", "tags"]))
    for table in (pd.read_parquet(project.folder / "pool.parquet"), project.export()):
        assert table["text"].tolist() == ["a", "b"]
        assert table["user_round"].tolist() == ["7", "late"]
        assert (table["user_text"][0], table["size"][1]) == ("mine", 1.5)
        assert (list(table["tags"][0]), table["tags_"][1]) == ([1], "t")


def test_several_text_columns_are_joined(make_project):
    project = make_project(
        frame(("Hi", "there", "x"), columns=["title", "body", "label"]), text_column=["title", "body"]
    )
    assert project.export()[["text", "title"]].to_numpy().tolist() == [["Hi\n\nthere", "Hi"]]


def test_derived_ids_do_not_depend_on_the_file(make_project, messages):
    rows = messages[["text", "label"]]
    first, second = make_project(rows[:50], "first").export(), make_project(rows[::-1], "second").export()
    assert set(zip(first["id"], first["text"], strict=True)) < set(
        zip(second["id"], second["text"], strict=True)
    )


def test_a_moved_project_works(make_project, label_round):
    project = make_project()
    label_round(project, 40)
    project.retrain()
    predictions = project.predict()
    shutil.move(project.folder, "elsewhere")
    shutil.rmtree("elsewhere/cache")
    assert Project("elsewhere").predict().equals(predictions)


def test_a_newer_format_is_refused(make_project):
    project = make_project()
    state = project.folder / "project.json"
    state.write_text(json.dumps(json.loads(state.read_text()) | {"format": 99}))
    with pytest.raises(AlloopError, match="Upgrade alloop"):
        project.status()


@pytest.mark.parametrize(
    "name", ["project.json", "pool.parquet/part-000001.parquet", "annotations.parquet/part-000001.parquet"]
)
def test_a_damaged_file_is_named_and_left(make_project, messages, stored, name):
    project = make_project(messages[:20])
    path = project.folder / name
    path.write_bytes(path.read_bytes()[:50])
    before = stored(project)
    with pytest.raises(AlloopError, match=f"{name} is damaged"):
        add(project, messages[20:30])
    assert stored(project) == before


def test_one_writer_at_a_time_while_status_still_works(make_project, monkeypatch):
    monkeypatch.setattr(folder_module, "LOCK_WAIT_SECONDS", 0)
    project = make_project()
    with Folder(project.folder).writing():
        with pytest.raises(AlloopError, match="Another alloop command"):
            project.acquire(5, to="batch.csv")
        assert project.status().items == 600


def test_a_crash_at_any_rename_leaves_the_old_project_or_the_new(make_project, messages, monkeypatch):
    original = make_project(messages[:20], test_size=0)
    outcomes = []
    for crash_at in range(20):
        project = Project(shutil.copytree(original.folder, f"copy-{crash_at}"))
        calls = iter(range(crash_at, -1, -1))

        def crashing(move, calls=calls):
            def run(*arguments):
                if not next(calls):
                    raise KeyboardInterrupt
                return move(*arguments)

            return run

        with monkeypatch.context() as patch:
            patch.setattr(Path, "rename", crashing(Path.rename))
            patch.setattr(Path, "replace", crashing(Path.replace))
            try:
                add(project, messages[20:22])
                break
            except KeyboardInterrupt:
                pass
        status = project.status()
        tables = [
            pd.read_parquet(project.folder / f"{name}.parquet") for name in ("pool", "annotations", "labeled")
        ]
        outcomes.append({status.items, status.train_labels, *map(len, tables)})
    assert len(outcomes) > 3
    assert outcomes == [{20}] + [{22}] * (len(outcomes) - 1)


@given(
    st.lists(
        st.tuples(*map(st.sampled_from, ["ab", "pqr", "12", ["x", "y", "z", "skip", "delete"]])), min_size=1
    )
)
def test_labels_follow_from_the_log(history):
    log = pd.DataFrame(
        {
            "key": key,
            "source": "s",
            "annotator": annotator,
            "ref": key + annotator + attempt,
            "event": what if len(what) > 1 else "label",
            "value": None if len(what) > 1 else what,
            "answered_at": moment,
            "recorded_at": moment,
            "review": False,
        }
        for moment, (key, annotator, attempt, what) in enumerate(history)
    )
    annotations = {}
    for *ref, what in history:
        annotations.pop(tuple(ref), None)
        annotations[tuple(ref)] = what
    votes = {ref[:2]: what for ref, what in annotations.items() if len(what) == 1}
    expected = {}
    for key in {key for key, _ in votes}:
        cast = [what for (voted_on, _), what in votes.items() if voted_on == key]
        leaders = {what for what in cast if cast.count(what) == max(map(cast.count, cast))}
        expected[key] = [leaders.pop() if len(leaders) == 1 else "tie", len(set(cast)) > 1]
    resolved = resolve(log).fillna({"value": "tie"})
    assert dict(zip(resolved.index, resolved.to_numpy().tolist(), strict=True)) == expected


def test_an_edited_export_corrects_labels_from_any_source(make_project, messages, label_round):
    rows = messages[:30].rename(columns={"id": "ticket", "text": "body", "label": "kind"})
    project = make_project(
        rows.assign(kind=rows["kind"][:10]),
        id_column="ticket",
        text_column="body",
        label_column="kind",
        labels=sorted(set(messages["label"])),
        test_size=0,
    )
    label_round(project, 20)
    exported = project.export()
    assert add(project, exported).labels == 0
    exported.loc[[0, 20], "label"] = "referral"
    assert "Corrected 2 labels" in add(project, exported).notes[0]
    assert project.export().equals(exported)
    assert "Kept the corrections" in project.add("project-items.parquet").notes[0]
    assert project.export().equals(exported)
    add(project, messages[:1][["id", "label"]])
    assert project.export()["label"][0] == messages["label"][0]


def test_without_ids_a_later_file_disputes_and_does_not_overwrite(make_project):
    project = make_project(frame(("a", "x"), columns=["text", "label"]))
    assert "different labels" in add(project, frame(("a", "y"), columns=["text", "label"])).notes[-1]
    assert project.status().tied == 1
    add(project, frame((content_key("a"), "x"), columns=["id", "label"]))
    assert project.export()["label"].tolist() == ["x"]


def test_one_and_one_point_zero_are_one_class(make_project):
    assert make_project(frame(("1", "a", "1"), ("2", "b", "1.0"), ("3", "c", "1.5"))).status().classes == [
        "1",
        "1.5",
    ]


def test_a_class_cannot_be_renamed_in_the_settings(make_project):
    settings = make_project().folder / "alloop.toml"
    settings.write_text(settings.read_text().replace('"billing"', '"Billing"'))
    with pytest.raises(AlloopError, match="lacks 'billing'"):
        Project("project").status()


def test_labels_under_another_name_are_not_missed_in_silence(make_project, messages):
    project = make_project(messages[:20].rename(columns={"label": "kind"}), label_column="kind")
    assert "No labels were read" in add(project, messages[20:22]).notes[0]
