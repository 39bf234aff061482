"""The weights of the model and the sources, on synthetic answers whose true chances are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from alloop import tasks
from alloop.loop.sources.decisions import Choices, Decisions
from alloop.loop.sources.lookup import Suggestions
from alloop.loop.sources.weights import Checked, Weights, fit_weights
from alloop.models.base import Likeliest
from tests.support.campaign import settings_for

CLASSES = np.array(["1", "2", "3"], object)


def task_of(name):
    classes = {} if name in ("qa", "questions") else {each: f"c{each}" for each in CLASSES}
    return tasks.task_class(name)(settings_for(name), classes)


def weighed(truth, probs, answers, labels, confidences=None):
    """Fit on the first `labels` items. Return the weights, and the other items' probabilities."""
    items, answers = pd.DataFrame({"value": CLASSES[truth]}), pd.DataFrame(answers, dtype="str")
    confidences = confidences or {name: np.full(len(items), np.nan) for name in answers}
    scales = Suggestions(
        {name: pd.DataFrame({"confidence": own}) for name, own in confidences.items()}
    ).scales

    def part(rows):
        own = Likeliest(np.tile(CLASSES, (len(items[rows]), 1)), probs[rows])
        decisions = Choices(task_of("classification"), own, items[rows], dict(answers[rows].items()))
        return decisions, {name: each[rows] for name, each in confidences.items()}

    checked = Checked(*part(slice(labels)), np.zeros(labels, bool))
    weights = fit_weights([checked], [*CLASSES], scales, lambda: part(slice(labels, None))[0])
    weights = Weights.model_validate_json(weights.model_dump_json())
    return weights, weights.probabilities(*part(slice(labels, None)))[:, :3]


def world(seed, size=3000):
    """Return a generator, the true classes, and a calibrated model's probabilities."""
    random = np.random.default_rng(seed)
    truth = random.integers(3, size=size)
    return random, truth, softmax(np.eye(3)[truth] + random.normal(size=(size, 3)), axis=1)


def source(random, truth, accuracy):
    return CLASSES[(truth + (random.random(len(truth)) > accuracy) * random.integers(1, 3, len(truth))) % 3]


@pytest.mark.parametrize("seed", range(4))
def test_they_come_close_to_bayes_rule_and_a_twin_adds_nothing(seed):
    random, truth, probs = world(seed)
    accuracy = random.uniform(0.55, 0.9)
    said = source(random, truth, accuracy)
    exact = probs * np.where(said[:, None] == CLASSES, accuracy, (1 - accuracy) / 2)
    exact = (exact / exact.sum(1, keepdims=True))[1000:]
    for answers in ({"a": said}, {"a": said, "twin": said, "triplet": said}):
        assert np.abs(weighed(truth, probs, answers, 1000)[1] - exact).mean() < 0.03


def test_a_few_labels_keep_a_weak_source_and_leave_a_shuffled_one_out():
    kept = []
    for seed in range(40):
        random, truth, probs = world(seed, 800)
        answers = {"weak": source(random, truth, 0.55), "shuffled": random.permutation(CLASSES[truth])}
        kept += weighed(truth, probs, answers, 50)[0].sources
    assert kept.count("weak") >= 38 and kept.count("shuffled") <= 2


def test_a_stated_confidence_counts_on_any_scale():
    random, truth, probs = world(0)
    sure = random.random(len(truth)) < 0.5
    said = source(random, truth, np.where(sure, 0.97, 0.45))
    found = [weighed(truth, probs, {"a": said}, 500, {"a": sure * scale + 1.0})[1] for scale in (1, 500)]
    given = found[0][said[500:, None] == CLASSES]
    assert found[0] == pytest.approx(found[1])
    assert (given[sure[500:]].mean(), given[~sure[500:]].mean()) == pytest.approx((0.97, 0.45), abs=0.08)


def test_a_rule_that_fires_for_one_class_is_trusted_as_far_as_it_is_right():
    random, truth, _ = world(0)
    fires = random.random(len(truth)) < np.where(truth == 0, 0.6, 0.1)
    found = weighed(truth[fires], np.full((fires.sum(), 3), 1 / 3), {"rule": ["1"] * fires.sum()}, 400)[1]
    assert found[:, 0].mean() == pytest.approx(0.75, abs=0.06)


def test_words_that_occur_twice_are_taken_from_the_place_that_the_model_prefers():
    items = pd.DataFrame({"context": ["New York or Ana York"]})
    own = Likeliest(np.array([["0:3", "16:20", "4:8"]], object), np.array([[0.4, 0.3, 0.2]]))
    decisions = Choices(task_of("qa"), own, items, {"llm": pd.Series(["4:8;16:20"], dtype="str")})
    [predicted] = decisions.predictions(decisions.probs_DK, 0.5).to_dict("records")
    assert (predicted["value"], predicted["confidence"]) == ("16:20", pytest.approx(0.5))


def test_a_class_that_was_merged_after_training_is_one_candidate():
    own = Likeliest(np.array([["2", "1", "1"]], object), np.array([[0.4, 0.3, 0.3]]))
    said = {"llm": pd.Series(["1"], dtype="str")}
    decisions = Choices(task_of("classification"), own, pd.DataFrame(index=[0]), said)
    [predicted] = decisions.predictions(decisions.probs_DK, 0.5).to_dict("records")
    assert (predicted["value"], predicted["confidence"]) == ("1", pytest.approx(0.6))


@pytest.mark.parametrize(
    ("name", "answers", "expected"),
    [
        ("classification", ["2", "2", "3"], "2"),
        ("multilabel", ["1 2", "2 3", "1 2"], "1 2"),
        ("multilabel", ["", "", "1"], ""),
        ("multilabel", ["1", "?1", "?1"], "1"),  # Two sources say nothing about that class.
        ("ner", ["0:8:1", "4:8:1 12:15:2", "0:8:1 12:15:2"], "0:8:1 12:15:2"),
        ("ner", ["0:8:1 4:8:2"], "0:8:1 4:8:2"),
        ("qa", ["0:3", "4:8", "16:20"], "16:20"),  # The last two are the same words.
        ("qa", ["4:8;16:20"], "4:8"),  # Quoted words stand for both places, and a prediction has one.
        ("qa", [None, "0:3"], "0:3"),
        ("qa", ["none", None, "none"], "none"),
        ("questions", ["0:3:1", "4:8:1 0:3:2", "16:20:1 0:3:2"], "0:3:2 4:8:1"),  # It goes by words.
        ("questions", ["0:3:1 12:15:1?2 3", "?1 3"], "0:3:1 12:15:1?3"),  # Silence is not "No answer".
    ],
)
def test_with_no_model_and_no_label_the_sources_vote(name, answers, expected):
    task, text = task_of(name), "New York or Ana York"
    items = pd.DataFrame({"text": [text], "context": text, "value": None}).astype("str")
    said = {f"s{n}": pd.Series([value], dtype="str") for n, value in enumerate(answers)}
    scales, unsure = {name: [] for name in said}, np.array([np.nan])
    decisions, confidences = Decisions.of(task, None, items, said), dict.fromkeys(said, unsure)
    none = Decisions.of(task, None, items[:0], {name: own[:0] for name, own in said.items()})
    checked = Checked(none, dict.fromkeys(said, unsure[:0]), np.zeros(0, bool))
    weights = fit_weights([checked], [*task.classes.names], scales)
    probs = weights.probabilities(decisions, confidences)
    [predicted] = decisions.predictions(probs, weights.threshold).to_dict("records")
    assert predicted["value"] == expected and 0 < predicted["confidence"] < 0.95
    assert decisions.probabilities(probs, pd.Series([expected])) == pytest.approx([predicted["confidence"]])
