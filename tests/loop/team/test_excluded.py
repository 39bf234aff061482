"""`excluded` takes a person's answers out of everything, and has their items answered again."""

import pandas as pd
import pytest

from alloop import AlloopError, UsageError
from tests.support.helpers import configure, fill_in, labels


@pytest.fixture
def truth(messages):
    return messages.set_index("id")["label"]


@pytest.fixture
def spoiled(make_project, truth):
    """A project in which Ben gave a third of the labels, each for another item, and the ids of those."""
    project = make_project()
    project.acquire(150, to="batch.csv")
    ids = pd.read_csv("batch.csv", dtype=str)["id"]
    names = ["ana", "Ben", "cy"] * 50
    bens, instead = set(ids[1::3]), dict(zip(ids[1::3], ids[::3], strict=True))
    fill_in("batch.csv", lambda each: truth[instead.get(each, each)], annotator=names)
    project.pull("batch.csv")
    return project, bens


def test_their_answers_leave_and_come_back(spoiled, cli):
    project, bens = spoiled
    project.retrain()
    before, whole = project.status(), project.export("before.csv")
    assert {each.name: each.stands_out for each in before.annotators} == {
        "Ben": "models",
        "ana": None,
        "cy": None,
    }
    printed = " ".join(cli("status", "-C", project.folder).stdout.split())
    assert (
        "Ben stands out" in printed and "`excluded`" in printed and "agreement with noisy labels" in printed
    )
    project.report()
    page = (project.folder / "report.html").read_text()
    assert (
        "Annotator 1 stands out" in page and "true figure" not in page and "Ben" not in page.split("<svg")[0]
    )

    configure(project, "annotation", excluded=[" ben"])
    status = project.status()
    assert status.train_labels + status.test_labels == 100 and status.test_labels < before.test_labels
    assert (status.to_send_again, status.out, status.unlabeled) == (50, 0, before.unlabeled + 50)
    assert status.model_is_stale and not status.open_batches and "acquire --k 50" in status.next_step
    assert [(each.name, each.stands_out) for each in status.annotators if each.excluded] == [("Ben", None)]
    # Neither an older export nor the batch's file brings them back.
    pd.read_csv("batch.csv", dtype=str).drop(columns="annotator").to_csv("nameless.csv", index=False)
    for added in (project.add("before.csv"), project.pull("batch.csv"), project.pull("nameless.csv")):
        assert added.notes == ["Left out 50 answers that came from annotators who are `excluded`."]
    assert not bens & set(project.export()["id"])
    assert project.retrain().labels == status.train_labels and len(labels(project)) == 100

    configure(project, "annotation", excluded=[])
    assert project.export().equals(whole) and project.status().to_send_again == 0


def test_their_items_go_out_first_and_keep_their_place_in_every_draw(spoiled, truth):
    project, bens = spoiled
    whole = project.export().set_index("id")
    configure(project, "annotation", excluded=["ben"])
    tests = bens & set(whole.index[whole["split"] == "test"])
    assert project.acquire(len(tests), to="tests.csv").picked_by == {"again": len(tests)}
    assert set(fill_in("tests.csv", truth, annotator="ben")["id"]) == tests
    assert "Left out" in project.pull("tests.csv").notes[0]  # he answered them once more

    sent = project.acquire(60, to="again.csv")
    assert (sent.count, sent.picked_by["again"]) == (60, 50)
    assert [(batch.round, batch.answered) for batch in project.status().open_batches] == [(3, 0)]
    batch = fill_in("again.csv", truth, annotator="ana")
    assert batch["id"].is_unique and project.pull("again.csv").new == 60
    now = project.export(annotators=True).set_index("id").loc[sorted(bens)]
    assert now["label"].equals(truth[now.index]) and set(now["annotators"]) == {"ana"}
    kept = ["round", "split", "picked_by"]
    assert now[kept].equals(whole.loc[now.index, kept])


def test_an_item_that_is_skipped_or_withdrawn_the_second_time_is_let_go(spoiled):
    project, _ = spoiled
    configure(project, "annotation", excluded=["ben"])
    project.acquire(50, to="again.csv")
    skipped = pd.read_csv("again.csv", dtype=str)["id"][0]
    fill_in("again.csv", {skipped: "(skip)"})
    project.pull("again.csv")
    assert (project.withdraw().items, project.withdraw(skipped=True).items) == (49, 1)
    status = project.status()
    assert (status.to_send_again, status.out, status.skipped) == (0, 0, 0)


def test_labels_that_came_in_a_file_are_excluded_too(make_project, messages, truth):
    rows = messages.drop_duplicates("text")[:30].assign(annotator=["ana", "ben"] * 15)
    shared = rows[:1].assign(annotator="ben", label="no such thing")
    project = make_project(pd.concat([rows, shared]), test_size=0)
    assert project.status().tied == 1
    configure(project, "annotation", excluded=["benn"])
    assert "The nearest name is 'ben'" in project.status().notes[0]
    configure(project, "annotation", excluded="ben")
    assert set(project.export()["id"]) == set(rows["id"][::2])  # with no tie left
    assert project.acquire(100, to="again.csv").count == 15  # though the pool holds nothing new
    fill_in("again.csv", truth)
    project.pull("again.csv")
    exported = project.export(annotators=True)
    assert set(exported["annotator"].dropna()) == {"ana"}
    assert set(exported["picked_by"]) == {"given"} and exported["annotators"].count() == 15


def test_a_routing_that_rested_on_their_answers_is_not_exported(spoiled):
    project, _ = spoiled
    project.retrain()
    project.route(human_share=0.5)
    finished = project.export(finished=True, annotators=True)
    assert finished["annotators"].notna().equals(finished["labeled_by"] == "person")
    configure(project, "annotation", excluded=["ben"])
    with pytest.raises(AlloopError, match="routed on answers that are now `excluded`"):
        project.export(finished=True)
    for deliver in (
        project.predict,
        lambda: project.route(human_share=0.5),
        lambda: project.export_model("m"),
    ):
        with pytest.raises(AlloopError, match="has learned from answers that are now `excluded`"):
            deliver()


def test_an_export_names_those_who_gave_the_label_that_stands(make_project):
    rows = pd.DataFrame({"id": list("aaabb"), "label": list("xxyxy"), "annotator": list("pqrpq")})
    project = make_project(rows.assign(text="about " + rows["id"]), test_size=0)
    project.review(1, to="review.csv")
    fill_in("review.csv", {"b": "x"}, annotator="lead")
    project.pull("review.csv")
    assert "annotators" not in project.export()
    assert make_project(name="unlabeled").export(annotators=True).empty
    assert project.export("who.csv", annotators=True)["annotators"].tolist() == ["p; q", "lead"]
    assert project.add("who.csv").labels == 0
    with pytest.raises(UsageError, match="no place for `--annotators`"):
        project.export("who.ris", annotators=True)
