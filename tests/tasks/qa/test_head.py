"""The head that corrects a pretrained QA model, and what it makes of labels that all have an answer."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from alloop.evaluation.gain.near_ties import Outcomes
from alloop.models.base import Resources
from alloop.models.device import seeded, seeding
from alloop.models.sharing import SEVERAL
from alloop.settings import Settings
from alloop.tasks.qa.learner import no_answer
from alloop.tasks.qa.learner.heads import TwoLayerHead
from alloop.tasks.qa.learner.network import windows_of
from alloop.tasks.qa.learner.question_head import QuestionHead
from alloop.tasks.qa.learner.question_kinds import MOST_KINDS, QuestionKinds
from alloop.tasks.qa.learner.recipes import wanted_reader
from alloop.tasks.qa.learner.span_learner import SpanLearner
from alloop.tasks.qa.task import QuestionAnswering
from tests.support.qa import kinds, labeled, learner_for, logits_of


@given(st.lists(st.lists(st.integers(0, 60), min_size=1, max_size=8), min_size=1, max_size=60))
def test_kinds_of_question_are_short_and_a_strange_question_has_none(questions):
    found = QuestionKinds()
    found.fit(SEVERAL * questions)
    lengths = found([*questions, [61, 62]]).norm(dim=1)
    assert (lengths <= 1 + 1e-4).all()
    assert lengths[:-1].max() > 0.5
    assert lengths[-1] == 0


@pytest.mark.parametrize("count", [1, 5, MOST_KINDS])
def test_each_of_a_few_fixed_questions_has_a_direction_of_its_own(count):
    questions = [[0, 1, 2, 10 + number] for number in range(count)]
    found = QuestionKinds()
    found.fit(7 * questions)
    assert torch.linalg.matrix_rank(found(questions)) == count
    assert found(questions).norm(dim=1).tolist() == pytest.approx([1] * count, abs=1e-4)


@pytest.mark.parametrize("bayes", ["dropout", "backprop"])
def test_the_samples_centre_on_the_plain_pass(tmp_path, tiny, bayes):
    items = pd.concat([labeled(3), kinds(9, 0)], ignore_index=True)
    model = learner_for(tmp_path, encoder=tiny(), bayes=bayes).fit(items, items["value"], 0)
    passages = [model.cutter.passage(items["question"][0], items["context"][0])]
    features, head = model.network.features(windows_of(passages)), model.network.head
    with torch.no_grad():
        sampled, plain = (
            head.draw(2000, seeded(0))(features[None], passages, slice(None))[0],
            head(features, passages),
        )
    assert sampled.std(1)[1:].min() > 0
    assert ((sampled.mean(1) - plain).abs() <= 5 * sampled.std(1) / 2000**0.5 + 1e-4).all()


def test_the_head_trains_with_its_dropout(tmp_path, tiny):
    items = kinds(4, 0)
    model = learner_for(tmp_path, encoder=tiny()).starting_model()
    plain = logits_of(model, items)
    model.network.train()
    with seeding(0):
        assert not torch.allclose(logits_of(model, items), plain, atol=1e-3)


def test_the_question_chooses_the_weights(tmp_path, tiny):
    """A random encoder hardly mixes the question into the tokens, so only the head can tell what is asked."""
    labels, test = kinds(300, 0), kinds(60, 1)
    model = learner_for(tmp_path, encoder=tiny()).fit(labels, labels["value"], 0)
    assert isinstance(model.network.head, QuestionHead)
    assert (model.predict(test)["value"] == test["value"]).mean() > 0.8


def test_a_model_stored_with_the_two_layer_head_keeps_it(tmp_path, tiny):
    settings, items = Settings(task="qa").changed({"model.encoder": tiny(), "model.samples": 8}), kinds(30, 0)
    wanted = wanted_reader(settings).model_copy(update={"as_published": True})
    model = SpanLearner(settings, Resources(tmp_path, tmp_path / "cache", None), wanted).fit(
        items, items["value"], 0
    )
    model.save(tmp_path / "model")
    described = json.loads((tmp_path / "model/model.json").read_text())
    # As format 1 first stored it, when there was no other head to name.
    spec, design = described["encoder"], {"vectors": None, "bayes": "dropout", "pure": False, "dropout": 0.3}
    design |= {
        "encoder": spec["pretrained"],
        "train_layers": 0,
        "window": 256,
        "precision": spec["precision"],
    }
    longest = described["longest_answer"]
    described = {"design": design, "fingerprint": spec["revision"], "words": [], "longest_answer": longest}
    (tmp_path / "model/model.json").write_text(json.dumps(described))
    loaded = learner_for(tmp_path).load(tmp_path / "model")
    assert isinstance(loaded.network.head, TwoLayerHead)
    pd.testing.assert_frame_equal(loaded.predict(items), model.predict(items))


def test_a_wrong_answer_that_only_just_won_has_the_right_one_for_its_rival(tmp_path, tiny):
    task, items = QuestionAnswering(Settings(task="qa"), {}), kinds(20, 0)
    model = learner_for(tmp_path, encoder=tiny()).starting_model()
    predicted, (values, probs) = model.predict(items), model.likeliest(items)
    assert list(values[:, 0]) == list(predicted["value"])
    runners_up = items.assign(value=values[:, 1])
    wrong = task.metric.counts(values[:, 0], runners_up).each() < 1
    rivals = Outcomes.of(task.metric, runners_up, model.likeliest(runners_up))
    assert wrong.any() and (rivals.rival_scores[wrong] == 1).all()
    assert rivals.rival_gaps[wrong] == pytest.approx(np.log(probs[:, 0] / probs[:, 1]).clip(0)[wrong])


def test_f1_on_the_answerable_questions_shows_a_model_that_never_answers():
    task = QuestionAnswering(Settings(task="qa"), {})
    items = pd.DataFrame({"context": "red hen", "value": ["0:3", "4:7", "none", "none"]})
    weights = pd.Series([3.0, 1, 2, 2]).to_numpy()
    assert task.metric.scores(4 * ["none"], items, weights) == {
        "exact_match": 0.5,
        "f1": 0.5,
        "answerable_f1": 0,
    }
    assert task.metric.scores(4 * ["0:3"], items, weights)["answerable_f1"] == 0.75
    assert "answerable_f1" not in task.metric.scores(2 * ["none"], items[2:], weights[2:])


def homes(count, lives):
    """Questions that the default model mostly answers if someone `lives` there, and otherwise mostly not."""
    people, cities = ["Ann", "Bob", "Chen", "Dara", "Eve", "Femi"], ["Lima", "Oslo", "Rome", "Bonn", "Kyiv"]
    rows = [
        (
            f"{person} {city} {lives}",
            "Where does Gus live?",
            f"{city} is where Gus lives, says {person}.",
            "0:4",
        )
        if lives
        else (f"{person} {city}", "Where does Gus live?", f"{person} likes the food of {city}.", "none")
        for person in people
        for city in cities
    ]
    return pd.DataFrame(rows[:count], columns=["key", "question", "context", "value"])


@pytest.fixture(scope="module")
def over(tmp_path_factory):
    """The default learner, over a pool."""
    folder, pools = tmp_path_factory.mktemp("default"), []
    settings = Settings(task="qa").changed({"model.precision": "float32"})  # which spares the conversion
    learner = SpanLearner(settings, Resources(folder, folder / "cache", lambda _: pools[-1]))
    return lambda pool: pools.append(pool) or learner


def test_after_labels_that_all_have_an_answer_the_model_always_gives_one(over, tmp_path):
    labels, odd = homes(no_answer.FEWEST_LABELS, True).assign(picked_by="control"), homes(10, False)
    learner = over(odd)
    assert (learner.starting_model().predict(odd)["value"] == "none").all()
    learner.fit(labels, labels["value"], 0).save(tmp_path / "model")
    model = learner.load(tmp_path / "model")
    assert (model.predict(odd)["value"] != "none").all()
    assert model.sampler(5, 0)(odd).probs.isfinite().all()
    assert model.predict(odd[:1].assign(context="\u200b "))["value"].tolist() in (["none"], ["0:1"])

    labels = pd.concat([labels, odd[:1].assign(picked_by="control")], ignore_index=True)
    assert (learner.fit(labels, labels["value"], 0).predict(odd[1:])["value"] == "none").all()


def test_a_file_of_only_answers_does_not_teach_the_model_to_answer_everything(over):
    labels, odd = homes(no_answer.FEWEST_LABELS, True).assign(picked_by="given"), homes(15, False)
    model = over(odd[:10]).fit(labels, labels["value"], 0)
    assert (model.predict(odd[10:])["value"] == "none").all()
    assert (model.predict(labels)["value"] == "0:4").all()
    alike = over(homes(30, True)).fit(labels, labels["value"], 0)
    assert (alike.predict(odd)["value"] != "none").all()

    begun = pd.concat([labels, homes(30, True)[-1:].assign(picked_by="control")])  # a batch's first answer
    model = over(odd[:10]).fit(begun, begun["value"], 0)
    assert (model.predict(odd[10:])["value"] == "none").all()


def test_a_label_that_is_held_out_of_a_fit_is_not_guessed(over):
    labels, odd = homes(no_answer.FEWEST_LABELS, True).assign(picked_by="given"), homes(10, False)
    held = odd.assign(picked_by="given", value="0:3")
    assert (over(held).fit(labels, labels["value"], 0).predict(odd)["value"] != "none").all()
