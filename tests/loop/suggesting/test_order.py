"""Which items `suggest` asks about first, and which answers stay `for_checking`."""

import pandas as pd
import pytest

from alloop.loop.store import Store
from alloop.loop.suggesting import order
from alloop.loop.suggesting.order import Agenda
from alloop.loop.workspace import Workspace
from alloop.store.folder import Folder
from tests.support.chat_server import chat_server, error
from tests.support.helpers import configure
from tests.support.sources import topics
from tests.support.suggesting import asked_texts, knowing, stored_answers, text_of, with_answers


def released_shares(project, share):
    """Once this share of the pool's items is asked about, the shares of it and of the test set released."""
    workspace = Workspace(Folder(project.folder))
    snapshot = workspace.snapshot
    pool, tests = snapshot.having("unlabeled")["key"], snapshot.test_items["key"]
    k = len(snapshot.items) - len(pool) + round(share * len(pool))
    agenda = Agenda(workspace, snapshot.suggestions, snapshot.unusable, k, k, workspace.model)
    released = [each for key in agenda.items["key"] for each in agenda.released_by(key)]
    return pool.isin(agenda.items["key"]).mean(), tests.isin(released).mean()


def test_test_items_are_released_as_often_as_the_pools_items_are_answered(
    make_project, label_round, monkeypatch
):
    # Half of the test lane is drawn, from the start of the pool's random order.
    project = make_project(test_size=200)
    label_round(project, 250, control=1)

    def as_in_a_large_pool():
        monkeypatch.setattr(order, "FEWEST_SCORED", 200)
        monkeypatch.setattr(order, "SCORED_FOR_AN_ANSWER", 0)

    for prepare in (
        lambda: None,
        project.retrain,
        as_in_a_large_pool,
        lambda: configure(project, "acquire", sample=120),
    ):
        prepare()
        for share in (0.25, 0.6):
            of_pool, of_tests = released_shares(project, share)
            assert of_pool == pytest.approx(share, abs=0.01) and of_tests == pytest.approx(share, abs=0.12)


def test_checks_come_first_and_then_the_items_that_the_model_is_least_sure_of(make_project, messages):
    rows = messages[:70].assign(label=messages["label"][:24])
    trained = make_project(rows, labels=sorted(set(messages["label"])), test_size=14)
    trained.acquire(5, to="out.csv", control=1)
    trained.retrain()
    items = with_answers(trained)
    uncertainty = Workspace(Folder(trained.folder)).model().alone.predict_all(items)["uncertainty"]
    is_training = (items["lane"] == "train") & (items["state"] == "labeled")
    is_test = (items["lane"] == "test") & (items["state"] != "unlabeled")
    ordinary = uncertainty[~is_training & ~is_test].sort_values(ascending=False)
    failing = items["text"][ordinary.index[3]]

    def script(request):
        return error(400, "Not today.") if text_of(request) == failing else knowing(messages)(request)

    with chat_server(script):
        assert trained.suggest("m", k=6).asked_about == {"training": 3, "test": 3}
        trained.suggest("m", k=(is_training | is_test).sum() - 6)
        assert stored_answers(trained)["for_checking"].all()
        before = Store(Folder(trained.folder)).state.suggested
        assert trained.suggest("m", k=20).asked_about == {"pool": 20}
    assert Store(Folder(trained.folder)).state.suggested != before
    after = with_answers(trained)
    assert set(after.index[after["answer"].notna() & ~is_training & ~is_test]) == {
        *ordinary.index[:20].delete(3)
    }
    assert after["released"][is_test].tolist() == (uncertainty[is_test] > ordinary.iloc[20]).tolist()
    assert after["released"][is_test].any() and not after["released"][is_training].any()

    held = after[is_test & ~after["released"]].head(1)
    trained.add(held[["id"]].assign(label=messages["label"][0]), suggestions="m")
    assert with_answers(trained)["released"][held.index].all()


def test_a_reply_that_overtakes_others_releases_nothing_until_they_have_come(make_project, messages):
    project = make_project(messages.assign(label=messages["label"][:100]), test_size=40)
    workspace = Workspace(Folder(project.folder))
    agenda = Agenda(
        workspace, workspace.snapshot.suggestions, workspace.snapshot.unusable, 600, 600, workspace.model
    )
    keys = agenda.items["key"].tolist()
    assert [agenda.released_by(key) for key in keys[:100] + keys[101:]] == [[]] * 599
    assert sorted(agenda.released_by(keys[100])) == sorted(keys[:100])


def test_once_the_pool_is_covered_only_a_files_audit_is_for_checking(make_project, messages):
    rows = messages[:30].assign(label=messages["label"][:16])
    project = make_project(rows, labels=sorted(set(messages["label"])), test_size=4)
    project.retrain()
    project.route(messages[100:112][["id", "text"]], target_accuracy=0.9, audit=True, to="file.csv")
    project.route(target_accuracy=0.9, audit=True, to="pool.csv")
    with chat_server(knowing(messages)):
        assert project.suggest("m").left == 0
    items = with_answers(project)
    assert sorted(items.loc[~items["released"], "id"]) == sorted(pd.read_csv("file.csv", dtype=str)["id"])
    assert items["answer"].notna().all()


def test_a_later_stage_avoids_the_items_that_earlier_answers_have_taught(make_project):
    rows = topics(1500)  # Each text is one of 240 words and a number, and the word gives the class.
    project = make_project(rows.assign(label=rows["label"][:40]), test_size=0)
    project.retrain()
    with chat_server(knowing(rows)) as server:
        assert project.suggest("m", k=340).asked_about == {"training": 40, "pool": 300}
    words = pd.Series([text.split()[0] for text in asked_texts(server)][40:])
    by_one_model = project.predict().nlargest(300, "uncertainty")["id"].map(rows.set_index("id")["text"])
    assert len(set(asked_texts(server))) == 340
    assert words.nunique() > 1.15 * by_one_model.str.split().str[0].nunique()
