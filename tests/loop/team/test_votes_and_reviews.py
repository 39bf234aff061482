"""Several annotators' votes, and the review that settles them."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alloop import AlloopError
from alloop.store.log import excluding, resolve
from alloop.tasks.qa.labels import SpanLabels
from tests.support.helpers import configure, fill_in, log_of


@pytest.mark.parametrize(
    ("ballot", "winner", "disputed"),
    [
        (["10:20", "12:20"], "10:20", False),
        (["10:20", "12:20", "12:20"], "12:20", False),
        (["10:20", "40:50", "11:21"], "10:20", True),
        (["10:20", "18:40"], None, True),  # touching is not enough
        (["10:20", "none"], None, True),
        (["none", "10:20", "none"], "none", True),
        (["0:10", "3:13", "6:16"], "3:13", True),
        (["10:20;50:60", "50:59"], "10:20;50:60", False),
    ],
)
def test_spans_vote_by_overlap(ballot, winner, disputed):
    resolved = resolve(log_of([("q", f"p{n}", value) for n, value in enumerate(ballot)]), SpanLabels.vote)
    assert resolved["value"].fillna("tie").tolist() == [winner or "tie"]
    assert resolved["disputed"].tolist() == [disputed]


@given(
    st.lists(st.tuples(*map(st.sampled_from, ("ijk", ["ana", "Ben", "cy"], "xyz"))), min_size=1, max_size=12)
)
def test_excluding_someone_gives_the_labels_of_a_log_without_them(answers):
    others = resolve(log_of([answer for answer in answers if answer[1] != "Ben"] + [("l", "cy", "x")]))
    assert resolve(excluding(log_of([*answers, ("l", "cy", "x")]), ["ben"])).equals(others)


@pytest.fixture
def flipped(make_project, messages):
    """A labelled project in which some training labels and some test labels are wrong."""
    names = sorted(set(messages["label"]))
    rows = messages.drop_duplicates("text")[:300]
    wrong = rows.index % 20 == 0
    rows = rows.assign(
        label=rows["label"].mask(wrong, rows["label"].map(lambda n: names[names.index(n) - 1]))
    )
    project = make_project(rows, test_size=80)
    split = project.export().set_index("id")["split"]
    return project, split[rows.loc[wrong, "id"]], split


def test_review_finds_wrong_labels_and_its_answer_wins(flipped, messages):
    project, wrong, split = flipped
    assert set(wrong) == {"train", "test"}
    reviewed = project.review(int((wrong == "train").sum()) + 3, to="review.csv")
    ids = [doubt.id for doubt in reviewed.doubts]
    assert set(split[ids]) == {"train"}
    assert wrong[wrong == "train"].index.isin(ids).mean() >= 0.8
    assert [(b.review, b.answered) for b in project.status().open_batches] == [(True, 0)]

    truth = messages.set_index("id")["label"]
    batch = fill_in("review.csv", truth)
    assert set(batch["suggestion"]) == {""} and batch["second look"].str.startswith("so far ").all()
    assert project.pull("review.csv").changed == wrong.index.isin(ids).sum()
    exported = project.export().set_index("id").loc[ids]
    assert exported["label"].equals(truth[ids]) and set(exported["picked_by"]) == {"given"}
    assert project.status().open_batches == []  # those that were confirmed count as answered too
    assert not set(ids) & {doubt.id for doubt in project.review(30, dry_run=True).doubts}


def test_a_tie_is_held_back_until_it_is_reviewed(make_project, cli):
    project = make_project(test_size=0)
    project.acquire(4, to="batch.csv")
    ids = list(pd.read_csv("batch.csv", dtype=str)["id"])
    for name, first in [("ana", "billing"), ("ben", "appointment")]:
        fill_in("batch.csv", dict.fromkeys(ids, "billing") | {ids[0]: first}, annotator=name)
        project.pull("batch.csv")
    status = project.status()
    assert (status.tied, status.train_labels, status.agreement.items, status.agreement.share) == (
        1,
        3,
        4,
        0.75,
    )
    assert "75.0% on the 4 items" in cli("status", "-C", project.folder).stdout

    [doubt] = project.review(to="review.csv").doubts
    assert (doubt.id, doubt.reason, doubt.answers) == (ids[0], "disputed", ["billing", "appointment"])
    fill_in("review.csv", {ids[0]: "appointment"}, annotator="ana")
    project.pull("review.csv")
    fill_in("batch.csv", dict.fromkeys(ids, "billing"), annotator="cy")
    project.pull("batch.csv")  # a majority that comes later does not undo a review
    assert project.export().set_index("id")["label"][ids[0]] == "appointment"
    assert project.status().disputed == 0


@pytest.mark.parametrize("column", ["lane", "order", "nothing"])
def test_only_the_users_own_columns_can_be_shown(make_project, column):
    project = make_project()
    configure(project, "annotation", show_columns=[column])
    with pytest.raises(AlloopError, match="none of your other columns"):
        project.acquire(3, to="batch.csv")
    assert project.status().rounds == 0


def test_copies_of_a_file_need_names_which_may_vary_in_case(make_project):
    project = make_project(test_size=0)
    configure(project, "annotation", overlap=1)
    project.acquire(1, to="batch.csv")
    assert "annotator" in fill_in("batch.csv", lambda _: "billing")
    project.pull("batch.csv")
    fill_in("batch.csv", lambda _: "referral")
    with pytest.raises(AlloopError, match="Say whose this is"):
        project.pull("batch.csv")
    for name, answer in [("Ana", "referral"), ("ana ", "billing")]:
        fill_in("batch.csv", lambda _, answer=answer: answer, annotator=name)
        project.pull("batch.csv")
    status = project.status()
    assert (status.disputed, [(a.name, a.labels) for a in status.annotators]) == (0, [("Ana", 1)])
