"""The table of classes and `compare` speak of new items, though the training labels are hard picks."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from alloop import AlloopError
from alloop.evaluation.by_class import PoolEvidence, class_results
from alloop.evaluation.expected_counts import Answers, expected_counts
from alloop.loop.delivery.class_table import class_table
from alloop.loop.training.retrain import retrain
from alloop.loop.workspace import Workspace
from alloop.report.figures import classes_listing, comparison_listing
from alloop.settings import Settings
from alloop.store.folder import Folder
from alloop.tasks.classification.task import Classification
from tests.support.helpers import configure

TASK = Classification(Settings(), {"1": "a", "2": "b", "3": "c", "4": "d"})


def scored(times):
    """From how often each (label, prediction) occurs."""
    return pd.DataFrame(
        [*pd.Series(list(times)).repeat(list(times.values()))], columns=["value", "predicted"]
    )


def named(results):
    return [each.name for each in results if each.is_weak or each.is_unpredicted]


def test_a_class_is_judged_by_the_whole_pool_and_not_by_its_picks():
    # Most of a's picks are wrong, but they are 20 of its 1,020 items. Half of all b's items are missed.
    picks = scored(
        {("1", "3"): 16, ("1", "1"): 4, ("2", "2"): 16, ("2", "4"): 4, ("3", "3"): 9, ("4", "4"): 9}
    )
    expected = np.array([[990, 100, 990, 990], [1000, 110, 1000, 1100], [1000, 200, 1000, 1000.0]])
    sampled = list(np.repeat([*"1234"], expected[1].astype(int)))
    pool = PoolEvidence(
        len(picks) + len(sampled), np.array([20, 20, 9, 9]), picks, len(sampled), sampled, expected
    )
    assert named(class_results(TASK.classes, picks)) == ["a"]
    results = class_results(TASK.classes, picks[:0], pool=pool)
    assert named(results) == [results[0].name] == ["b"]
    assert {each.name: each.f1 for each in results}["a"] == pytest.approx(2 * 994 / 2024)


def test_equal_classes_are_seldom_named_and_a_weak_one_usually_is():
    random = np.random.default_rng(0)

    def naming(errors):
        gold = random.integers(4, size=200)
        wrong = random.random(200) < np.take(errors, gold)
        said = (gold + wrong * random.integers(1, 4, size=200)) % 4
        test = pd.DataFrame({"value": (gold + 1).astype(str), "predicted": (said + 1).astype(str)})
        return named(class_results(TASK.classes, test))

    assert sum(bool(naming([0.2] * 4)) for _ in range(60)) <= 9
    assert sum(naming([0.1, 0.1, 0.55, 0.1]) == ["c"] for _ in range(60)) >= 48


def test_a_weighted_draw_gives_the_scores_and_confusions_of_the_pool():
    # The model's a was drawn for sure, and its b at one in twenty, so four misses stand for eighty.
    test = scored({("1", "1"): 40, ("2", "1"): 10, ("1", "2"): 4, ("2", "2"): 46}).assign(text="x")
    weights = np.where(test["predicted"] == "1", 1.0, 20.0)
    first = class_results(TASK.classes, test, weights)[0]
    assert (first.name, first.checked) == ("a", 44)
    assert (first.precision, first.recall) == pytest.approx((40 / 50, 40 / 120))
    [confusions] = TASK.metric.breakdown(test["predicted"], test.assign(weight=weights))
    assert [row[:4] for row in confusions.rows] == [["a", "b", 4, 80 / 1050], ["b", "a", 10, 10 / 1050]]


def test_the_test_labels_correct_a_model_that_is_too_sure():
    random = np.random.default_rng(0)
    logits = random.normal(size=(6000, 4)) * [3, 2, 1, 1]
    gold, said = np.eye(4)[(logits + random.gumbel(size=logits.shape)).argmax(1)], np.eye(4)[logits.argmax(1)]
    test, pool = (Answers(said[rows], softmax(2 * logits[rows], 1)) for rows in (np.s_[:600], np.s_[600:]))
    true = (gold * said)[600:].sum() / 5400
    assert (pool.said_NC * pool.probabilities_NC).sum() / 5400 > true + 0.12
    assert expected_counts(pool, test, gold[:600], np.ones(4))[0].sum() / 5400 == pytest.approx(
        true, abs=0.04
    )


@pytest.mark.parametrize("labels", [0, 2, 40])
def test_an_entity_that_is_never_predicted_is_named_though_no_test_label_has_it(labels):
    test = scored({("0:1:1 2:3:2 4:5:3", "0:1:1 2:3:2 4:5:3"): 50})
    pool = PoolEvidence(
        1300, np.array([200, 200, 200, labels]), None, 1000, ["0:1:1 2:3:2 4:5:3"] * 1000, None
    )
    results = class_results(TASK.classes, test, pool=pool)
    assert named(results) == [results[0].name] == ["d"]


def test_a_class_that_few_unseen_items_happen_to_lack_is_not_named():
    test = scored({("1", "1"): 10, ("2", "2"): 10, ("3", "3"): 10})
    pool = PoolEvidence(1000, np.array([330, 330, 330, 10]), None, 0, [], None)
    assert named(class_results(TASK.classes, test, pool=pool)) == []


@pytest.mark.parametrize("test_size", [0, 40])
def test_a_class_that_is_never_predicted_leads_the_table(make_project, messages, label_round, test_size):
    names = [*sorted(set(messages["label"])), "zzyzx"]
    project = make_project(labels=names, test_size=test_size)
    label_round(project, 100)
    trained_accuracy(project)
    workspace = Workspace(Folder(project.folder))
    results, source = class_table(workspace.trials(), workspace.model())
    assert [each.name for each in results if each.is_unpredicted] == ["zzyzx"]
    first = classes_listing(results, source).rows[0]
    assert (first[0], first[-1]) == ("zzyzx", "(almost never predicted)")


def trained_accuracy(project):
    """As `retrain` would print it, without the fits for the curve."""
    return retrain(Workspace(Folder(project.folder)), arms=False).metrics.get("accuracy")


@pytest.fixture(scope="module")
def poor_encoder(tiny):
    return tiny("bert", "AutoModel")


def test_compare_shows_what_retrain_will_and_chooses_without_the_test_labels(
    make_project, messages, label_round, poor_encoder
):
    def campaign(name, test):
        pool, names = messages[:200].drop(columns="label"), sorted(set(messages["label"]))
        project = make_project(pool, name, test=test, labels=names, encoder=poor_encoder)
        for _ in range(2):
            label_round(project, 40)
            score = trained_accuracy(project)
        return project, score, project.compare("ngram")

    test = messages[300:420]
    project, before, compared = campaign("true", test)
    # Test labels that are today's answers put today's model far ahead, and still change no advice.
    flattered = campaign("flattering", test.assign(label=project.predict(test)["prediction"]))[2]
    assert flattered.candidates[1].gain.high < 0 and flattered.best == compared.best != {}
    configure(project, "model", encoder="ngram")
    after = trained_accuracy(project)
    assert [each.score for each in compared.candidates] == pytest.approx([before, after])
    assert compared.candidates[1].gain.value == pytest.approx(after - before) and compared.test_labels == 120


def test_compare_gives_no_figure_that_would_rest_on_picks(make_project, label_round, poor_encoder):
    project = make_project(test_size=0)
    configure(project, "acquire", control=0)
    for k in (15, 50):
        label_round(project, k)
        trained_accuracy(project)
    with pytest.raises(AlloopError, match="30 labels that no model picked"):
        project.compare(poor_encoder)
    label_round(project, 20, strategy="random")
    compared = project.compare(poor_encoder)
    assert [(each.score, each.gain) for each in compared.candidates] == [(None, None)] * 2
    assert "too few test labels" in comparison_listing(compared).caption
