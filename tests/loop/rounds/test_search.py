"""`search` finds unlabeled items by words, by meaning and by a pattern."""

import json
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from alloop import AlloopError, UsageError
from alloop.cli import app
from alloop.evaluation.gain.arms import Arms
from alloop.loop.workspace import Workspace
from alloop.store.folder import Folder
from tests.support.helpers import fill_in


@pytest.fixture
def mail(make_project):
    texts = [
        "Someone STOLE my card",
        "The parcel is late, ref AB-1234",
        "Where is my parcel?",
        "I was refunded twice",
        "Let us start on the cart",
        "Art is long",
        "我的卡被盗了",
        "Zu spa\u0308t geliefert",
        "a" * 50_000 + "!",
    ]
    return lambda **options: make_project(
        pd.DataFrame({"id": [*"012345678"], "text": texts}), labels=["a", "b"], test_size=0, **options
    )


def ids(searched):
    return "".join(item.id for item in searched.items)


def test_by_words_in_any_case_ending_or_script(mail):
    project = mail()
    found = {
        query: ids(project.search(query)) for query in ("stole", "refunds", "art", "被盗", "SPÄT", "zebra (")
    }
    assert found == {"stole": "0", "refunds": "3", "art": "5", "被盗": "6", "SPÄT": "7", "zebra (": ""}
    assert ids(project.search("late parcel")) == "12"
    assert ids(project.search(like="2", k=1)) in "10"


def test_by_meaning(mail):
    assert ids(mail(encoder="auto").search("theft", k=1)) == "0"


def test_a_pattern_cannot_hang_or_crash(mail):
    project = mail()
    assert ids(project.search(r"[A-Z]{2}-\d+", regex=True)) == "1"
    assert ids(project.search(r"^(a+)+$", regex=True)) == ""
    for pattern in ("(", r"(a)\1", "(?=a)", "((a{999}){999}){999}"):
        with pytest.raises(UsageError, match="RE2"):
            project.search(pattern, regex=True)
    said = CliRunner().invoke(app, ["-C", str(project.folder), "search", "--regex", "(?i)PARCEL", "--json"])
    assert json.loads(said.stdout)["matches"] == 2


@pytest.mark.parametrize("options", [{}, {"query": " "}, {"query": "a", "like": "1"}, {"query": "a", "k": 0}])
def test_a_search_needs_one_thing_to_look_for(mail, options):
    with pytest.raises(UsageError):
        mail().search(**options)


def test_what_is_found_is_neither_tested_on_nor_random(make_project, messages):
    project, answers = make_project(), dict(zip(messages["id"], messages["label"], strict=True))
    pool = pd.read_parquet(project.folder / "pool.parquet")
    lane = pool.loc[pool["lane"] == "test", "id"]
    assert not lane.isin([item.id for item in project.search(".", regex=True, k=10_000).items]).any()
    with pytest.raises(AlloopError, match="set aside"):
        project.search(like=lane.iloc[0])

    project.acquire(100, to="first.csv")
    assert project.search("zebra", to="none.csv").round is None and not Path("none.csv").exists()
    found = project.search("my appointment", k=30, to="found.csv")
    for name in ("first.csv", "found.csv"):
        fill_in(name, answers)
        project.pull(name)
    assert (found.round, project.retrain().labels) == (2, 90)
    arms = Arms.of(Workspace(Folder(project.folder)).snapshot.items, 1, 0)
    assert sorted(arms.start["id"]) == sorted(item.id for item in found.items)
    assert "search" not in {*arms.active["picked_by"], *arms.random["picked_by"]}
