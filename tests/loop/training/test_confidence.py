"""`confidence` is the chance that the whole answer is right, wherever it is shown."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from alloop import Predictor
from alloop.evaluation.calibration import calibration_error, fit_confidence_map
from alloop.models.confidence import ConfidenceMap
from alloop.tasks.multilabel.synthetic import mixed_inbox
from alloop.tasks.ner.synthetic import tagged_inbox
from tests.support.helpers import configure


def stored_map(project):
    return json.loads((project.folder / "project.json").read_text())["model"]["confidence_map"]


def replace_map(project, fields):
    state = json.loads((path := project.folder / "project.json").read_text())
    state["model"]["confidence_map"] = fields
    path.write_text(json.dumps(state))


def synthetic_labels(size, picked_by, offset, seed):
    random = np.random.default_rng(seed)
    confidence = expit(random.normal(2, 2, size))
    right = random.random(size) < expit(0.5 * logit(confidence) - 0.5 + offset)
    return pd.DataFrame({"confidence": confidence, "right": right, "picked_by": picked_by})


@pytest.mark.parametrize(
    "parts",
    [
        [(1000, "random", 0)],
        [(1000, "given", 0)],
        [(1000, "random", 0), (4000, "margin", -1)],
        [(1000, "random", 0), (4000, "given", 1)],
    ],
    ids=["random", "given", "hard picks", "easy labels chosen by hand"],
)
def test_the_map_holds_for_new_items_however_the_labels_were_chosen(parts):
    held_out = pd.concat(synthetic_labels(*part, seed) for seed, part in enumerate(parts))
    new = synthetic_labels(20_000, "random", 0, 9)
    own, right = new["confidence"].to_numpy(), new["right"].to_numpy()
    assert calibration_error(own, right) > 0.15
    assert calibration_error(fit_confidence_map(held_out, 0).confidence(own), right) < 0.04


@pytest.mark.parametrize("right", [True, False])
def test_labels_that_are_all_right_or_all_wrong_give_a_map_that_keeps_the_order(right):
    held_out = synthetic_labels(60, "random", 0, 0).assign(right=right)
    mapped = fit_confidence_map(held_out, 0.25).confidence(np.array([0.25, 0.5, 0.9, 1]))
    assert (np.diff(mapped) > 0).all() and mapped[0] >= 0.25 and mapped[-1] < 1


@pytest.mark.parametrize("fields", [(0.4, -1), (1.5, 1)])
def test_class_probabilities_keep_their_order_and_agree_with_the_confidence(fields):
    own, confidence_map = np.random.default_rng(0).dirichlet([0.5] * 5, 200), ConfidenceMap(*fields, 1 / 5)
    mapped = confidence_map.distribution(np.c_[own, np.zeros(200)])
    assert mapped.max(1) == pytest.approx(confidence_map.confidence(own.max(1)))
    assert mapped.sum(1) == pytest.approx(1) and not mapped[:, 5].any()
    assert (mapped[:, :5].argsort(1) == own.argsort(1)).all()


def test_entities_are_right_as_often_as_their_confidence_says(make_project):
    rows, random = tagged_inbox(1250, 0), np.random.default_rng(0)
    # The annotators overlook some entities, and the tagger learns its labels by heart.
    rows["entities"] = [[each for each in own if random.random() > 0.15] for own in rows["entities"]]
    project, new = make_project(rows[:250], task="ner", test_size=0), rows[250:]
    configure(project, "training", epochs=6)
    project.retrain()
    predicted = project.predict(new[["text"]])
    right = np.array(
        [
            {(each["start"], each["end"], each["label"]) for each in said}
            == {(each["start"], each["end"], each["label"]) for each in gold}
            for said, gold in zip(predicted["prediction"], new["entities"], strict=True)
        ]
    )
    assert (1 - predicted["uncertainty"]).mean() - right.mean() > 0.1
    assert abs(predicted["confidence"].mean() - right.mean()) < 0.05


@pytest.mark.parametrize("has_positive", [False, True])
def test_every_output_has_the_same_confidence_and_nothing_else_changes(make_project, messages, has_positive):
    rows = messages.assign(label=messages["label"].where(messages.index < 120))[:300]
    positive = messages["label"].value_counts().index[0] if has_positive else None
    project = make_project(rows, test_size=0, positive=positive)
    project.retrain()
    new = messages.loc[300:, ["text"]]
    predicted, picks = project.predict(new, probabilities=True), project.acquire(20, dry_run=True)
    each = predicted.filter(like="p_")
    own = [each.loc[row, f"p_{name}"] for row, name in predicted["prediction"].items()]
    assert own == pytest.approx(predicted["confidence"].tolist())
    assert each.sum(axis=1).to_numpy() == pytest.approx(1)
    routed = project.route(new, human_share=0.5)
    assert routed["confidence"].tolist() == pytest.approx(own)
    project.export_model("model")
    alone, numbers = Predictor("model").predict(new, probabilities=True), ["confidence", *each.columns]
    assert alone[numbers].to_numpy() == pytest.approx(predicted[numbers].to_numpy(), abs=1e-4)

    replace_map(project, {})
    plain = project.predict(new, probabilities=True)
    assert (plain["confidence"] - predicted["confidence"]).abs().mean() > 0.005
    assert plain[["prediction", "uncertainty"]].equals(predicted[["prediction", "uncertainty"]])
    assert project.route(new, human_share=0.5)["route"].equals(routed["route"])
    assert project.acquire(20, dry_run=True) == picks
    if positive:
        assert plain[f"p_{positive}"].equals(predicted[f"p_{positive}"])


def test_test_labels_have_no_say_in_the_map(make_project, messages):
    maps, test = [], messages[500:530]
    for name, labels in [("true", test["label"]), ("shuffled", test["label"].to_numpy()[::-1])]:
        test.assign(label=labels).to_parquet(f"{name}-test.parquet")
        project = make_project(messages[:100], name, test=f"{name}-test.parquet")
        project.retrain()
        maps.append(stored_map(project))
    assert maps[0] == maps[1] != ConfidenceMap()._asdict()


@pytest.fixture
def with_sets(make_project):
    project = make_project(mixed_inbox(50, 0), task="multilabel", test_size=0)
    configure(project, "training", epochs=3)
    project.retrain()
    return project


def test_a_class_that_the_model_never_learned_has_no_probability(with_sets):
    def probabilities():
        return with_sets.predict(mixed_inbox(5, 1)[["text"]], probabilities=True).filter(like="p_")

    with_sets.add_classes("late")
    before = probabilities()
    with_sets.retrain()  # on labels that say nothing about that class
    for each in (before, probabilities()):
        assert each.pop("p_late").isna().all() and each.notna().all(axis=None)


def test_a_set_of_labels_is_no_likelier_than_its_most_doubtful_class(with_sets):
    replace_map(with_sets, {"intercept": 20})
    predicted = with_sets.predict(mixed_inbox(50, 1)[["text"]], probabilities=True)
    names = with_sets.status().classes
    each = predicted[[f"p_{name}" for name in names]].to_numpy()
    said = np.array([[name in answer for name in names] for answer in predicted["prediction"]])
    assert predicted["confidence"].to_numpy() == pytest.approx(np.where(said, each, 1 - each).min(1))
