"""Suggestions with few or odd labels, in a project that changes after training, and with damaged files."""

import json
import shutil

import numpy as np
import pytest

from alloop import AlloopError
from alloop.loop.workspace import Workspace
from alloop.store.folder import Folder
from alloop.tasks.set_values import parts_of
from tests.support.campaign import Campaign, offer_more_tasks
from tests.support.chat_server import chat_server
from tests.support.helpers import configure, fill_in
from tests.support.sources import quickly_retrained, share_right, topics, with_slips
from tests.support.suggesting import knowing

ROWS = topics(200)
CLASSES = sorted(set(ROWS["label"]))
RARE = ROWS.assign(label=np.where(ROWS["label"] == "c0", "yes", "no"))


def workspace_of(project):
    return Workspace(Folder(project.folder))


def suggest_truth(campaign):
    campaign.project.add(campaign.typed[:50].rename(campaign.column).reset_index(), suggestions="oracle")


@pytest.mark.parametrize(("label", "labels"), [("no", 1), ("no", 60), ("yes", 3), ("yes", 18)])
def test_labels_that_are_all_alike_leave_the_answer_to_the_source(make_project, label, labels):
    known = RARE.index.isin(RARE.index[RARE["label"] == label][:labels])
    pool = RARE.assign(label=RARE["label"].where(known))
    project = make_project(pool, labels=["yes", "no"], positive="yes", test_size=0)
    source = with_slips(RARE, 0.4)
    project.add(source[["id", "label"]], suggestions="llm")
    quickly_retrained(project)
    assert share_right(project.predict(), source) == 1


@pytest.mark.parametrize("labels", [1, 30])
def test_drawn_labels_without_a_positive_neither_drop_the_source_nor_lower_its_threshold(
    make_project, label_round, labels
):
    project = make_project(RARE.drop(columns="label"), labels=["yes", "no"], positive="yes", test_size=0)
    drawn = label_round(project, labels, RARE.assign(label="no"), strategy="random")["id"]
    source = RARE.assign(label=RARE["label"].mask(RARE["id"].isin(drawn), "no"))
    project.add(source, suggestions="llm")
    quickly_retrained(project)
    assert share_right(project.predict(), source) == 1


@pytest.mark.parametrize("name", ["ner", "multilabel", "topics"])
def test_a_set_is_predicted_from_suggestions_alone(name, monkeypatch):
    offer_more_tasks(monkeypatch)
    suggest_truth(campaign := Campaign(name))
    campaign.project.retrain()
    workspace = workspace_of(campaign.project)
    model, items = workspace.model(), workspace.snapshot.with_content(workspace.snapshot.items[:50])
    said = workspace.task.labels.display_all(model.predict_all(items)["value"], items)
    assert said.tolist() == campaign.typed[items["id"]].tolist()
    # Only several labels have a probability for each class, and a class that nobody proposes is possible too.
    found = model.every_probability(items, [*workspace.task.classes.names])
    assert (found > 0).all() if name == "multilabel" else found is None


def test_an_entity_gets_the_probability_of_all_classes_that_were_merged_into_its_own():
    suggest_truth(campaign := Campaign("ner"))
    quickly_retrained(campaign.project)
    first, *others = campaign.task.classes.names.values()

    def chances():
        workspace = workspace_of(campaign.project)
        model, items = workspace.model(), workspace.snapshot.with_content(workspace.snapshot.items[:50])
        wanted = [*map(parts_of, model.weighed.suggestions.about(items)[0]["oracle"])]
        found = model.alone.piece_probabilities(items, wanted)
        return np.array(
            [own.listed[each] for own, pieces in zip(found, wanted, strict=True) for each in pieces]
        )

    before = chances()
    campaign.project.merge_classes(*others, into=first)
    assert len(before) > 10 and (chances() > before).all()


def test_a_held_out_item_is_not_taught_its_own_suggestion(make_project):
    # Each text has a word of its own, so only its suggestion could tell a model its class.
    words = ["".join(each) for each in np.random.default_rng(0).choice([*"abcdefghijklmnop"], (200, 12))]
    rows = ROWS.assign(text=words)
    project = make_project(rows.assign(label=rows["label"][:100]), test_size=0)
    project.add(with_slips(rows, 0.1), suggestions="llm")
    trials = workspace_of(project).trials()
    model, held = next(trials.cross_validate(trials.snapshot.training_items, 2, "Testing"))
    assert (model.predict_all(held)["value"] == held["value"]).mean() > 0.8
    assert (model.alone.predict_all(held)["value"] == held["value"]).mean() < 0.35


def test_answers_that_were_asked_for_only_as_checks_are_nothing_to_train_on(make_project):
    project = make_project(ROWS.drop(columns="label"), labels=CLASSES, test_size=0)
    project.acquire(5, to="batch.csv", strategy="random")
    fill_in("batch.csv", ROWS.set_index("id")["label"], annotator="ana")
    project.pull("batch.csv")
    with chat_server(knowing(ROWS)):
        project.suggest("llm", k=5)
    configure(project, "annotation", excluded=["ana"])
    with pytest.raises(AlloopError, match="no training labels"):
        project.retrain()


def test_later_suggestions_do_not_make_a_model_of_one_item_safe_to_export(make_project):
    project = make_project(ROWS.drop(columns="label"), labels=CLASSES, test_size=0)
    project.add(ROWS[:1], suggestions="llm")
    project.retrain()
    project.add(ROWS, suggestions="llm")
    with pytest.raises(AlloopError, match="could reveal"):
        project.export_model("model")


def test_a_trained_model_outlasts_changes_to_its_sources_and_names_damaged_files(make_project):
    project = make_project(RARE.assign(label=RARE["label"][:60]), positive="yes", test_size=0)
    project.add(with_slips(RARE, 0.2), suggestions="llm")
    quickly_retrained(project)
    before, [folder] = project.predict(), (project.folder / "models").iterdir()

    project.add(with_slips(RARE, 1), suggestions="later")
    settings = project.folder / "alloop.toml"
    settings.write_text(settings.read_text().replace('positive = "yes"', 'positive = "no"'))
    assert project.predict().equals(before)
    project.add(RARE[["id"]].assign(label="(no class)"), suggestions="llm")
    workspace = workspace_of(project)
    alone = workspace.model().alone.predict_all(
        workspace.snapshot.with_content(workspace.snapshot.items[60:])
    )
    assert project.predict()["confidence"].to_numpy() == pytest.approx(alone["confidence"])

    stored = json.loads((folder / "sources.json").read_text())
    changes = [{"values": []}, {"sources": {}}, {"kinds": [*"abcde"]}, {"base": "x"}, {"base": "untaught"}]
    shutil.rmtree(folder / "untaught", ignore_errors=True)
    for text in ["", *(json.dumps(stored | change) for change in changes)]:
        (folder / "sources.json").write_text(text)
        with pytest.raises(AlloopError, match="damaged or missing"):
            project.predict()
    (folder / "sources.json").unlink()
    quickly_retrained(project)
    assert len(project.predict()) == len(before)
