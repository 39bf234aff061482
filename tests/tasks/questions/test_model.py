"""The reader of a table's questions, with the default encoder and with tiny ones."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from alloop import UsageError
from alloop.frames import confidence_column
from alloop.models.base import Resources
from alloop.settings import Settings
from alloop.tasks.questions.cells import as_typed, cells_of
from alloop.tasks.questions.task import QuestionTable

QUESTIONS = {"medicines": "Which medicines does the patient take?", "day": "On which day is the visit?"}
MEDICINES = ["aspirin", "metformin", "insulin", "warfarin", "ibuprofen", "codeine", "lithium", "morphine"]
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]


def make(questions=QUESTIONS, **changes):
    task = QuestionTable(Settings(task="qa", questions=questions).changed(changes), {})
    return task, task.learner(Resources(Path.cwd(), Path("cache"), None))


def notes(task, count, seed, filler=""):
    """Return synthetic notes that name up to three medicines, and half of which name a day."""
    chance, rows = np.random.default_rng(seed), []
    for _ in range(count):
        taken = [*map(str, chance.choice(MEDICINES, chance.integers(4), replace=False))]
        day = str(chance.choice(DAYS)) if chance.random() < 0.5 else None
        text = f"{filler}I take {' and '.join(taken) or 'nothing'}. " + (
            f"See you on {day}." if day else "Bye."
        )
        cells = {"medicines": "; ".join(taken) or "No answer", "day": day or "No answer"}
        rows.append({"text": text, "value": task.labels.parse(str(cells), {"text": text})})
    return pd.DataFrame(rows)


def words(predicted, items, question):
    pairs = zip(predicted["value"], items["text"], strict=True)
    return [as_typed(cells_of(value, [question])[question], text) for value, text in pairs]


@pytest.fixture(scope="module")
def default(tmp_path_factory):
    task = QuestionTable(Settings(task="qa", questions=QUESTIONS), {})
    folder = tmp_path_factory.mktemp("default")
    learner, items = task.learner(Resources(folder, folder / "cache", None)), notes(task, 24, 0)
    return task, learner, learner.fit(items, items["value"].tolist(), 0)


@pytest.mark.xdist_group("table")
class TestTheDefaultEncoder:
    def test_it_answers_before_any_label(self, default):
        _, learner, _ = default
        items = pd.DataFrame({"text": ["The visit is on Friday, at the clinic in town."]})
        predicted = learner.starting_model().predict_all(items)
        assert [words(predicted, items, question) for question in "12"] == [["No answer"], ["Friday"]]

    def test_it_learns_cells_of_no_span_and_of_several(self, default):
        task, _, model = default
        test = notes(task, 30, 1)
        predicted = model.predict_all(test)
        assert task.metric.right(predicted["value"].tolist(), test).mean() >= 0.9
        sizes = {len(cells_of(value, "1")["1"]) for value in predicted["value"]}
        assert sizes == {0, 1, 2, 3}
        answered = model.every_probability(test, ["1", "2"]) > 0.5
        assert answered.tolist() == [[*map(bool, cells_of(each, "12").values())] for each in test["value"]]

    def test_words_that_occur_twice_do_not_halve_the_confidence(self, default):
        _, _, model = default
        items = pd.DataFrame({"text": ["I take aspirin. See you on Monday. Yes, see you on Monday."]})
        predicted = model.predict_all(items)
        assert words(predicted, items, "2") == ["Monday"] and predicted[confidence_column("2")].item() > 0.7

    def test_a_file_whose_blanks_mean_no_answer_does_not_teach_it_to_answer_everything(self, default):
        task, learner, _ = default
        items, test = notes(task, 24, 0).assign(picked_by="import"), notes(task, 30, 1)
        blank = [value if cells_of(value, "2")["2"] else value + "?2" for value in items["value"]]
        said = words(learner.fit(items, blank, 0).predict_all(test), test, "2")
        assert np.mean(np.array(said) == words(test, test, "2")) >= 0.9

    def test_the_samples_follow_the_network_under_each_dropout_mask(self, default):
        task, _, model = default
        items, head = notes(task, 6, 2), model.network.head
        texts = list(map(model.text, items["text"]))
        rows = [cells_of(value, "12") for value in model.predict_all(items)["value"]]
        mask = 1 + 0.05 * torch.randn(len(head.scale_D), generator=torch.Generator().manual_seed(0))

        def log_odds():
            return model.log_probabilities(texts, model.span_sets(texts), rows).exp().logit().T

        with torch.no_grad():
            sampled = torch.stack(model._sampled(mask[None], texts))[:, 0].double().logit()
            plain, scale = log_odds(), head.scale_D.clone()
            head.scale_D.mul_(mask)
            exact = log_odds()
            head.scale_D.copy_(scale)
        assert (sampled - exact).abs().mean() < 0.1 * (plain - exact).abs().mean()


def test_an_answer_at_the_end_of_a_long_text_is_learned_from_some_of_its_windows(tiny):
    task, learner = make(**{"model.encoder": tiny(), "model.window": 32, "model.train_layers": 3})
    items = notes(task, 2, 3, filler="We talked about the weather for a while. " * 14)
    model = learner.fit(items[:0], [], 0)
    for text, value in items.to_numpy():
        whole, spans = model.text(text), [span for each in cells_of(value, "12").values() for span in each]
        part = whole.for_training(spans, np.random.default_rng(0))
        assert spans and len(part.stands_for) < len(whole.passages[0].windows)
        assert sum(part.stands_for) == pytest.approx(len(whole.passages[0].windows))
        assert [part.span(places[0]) for places in part.answers(spans)] == sorted(spans)
    trained = learner.fit(items, items["value"].tolist(), 0)
    assert (trained.probabilities(items) > 20 * model.probabilities(items)).all()


@pytest.mark.parametrize("most", [1, 2])
def test_the_probabilities_of_different_answers_add_up_to_at_most_one(tiny, most):
    _, learner = make(**{"model.encoder": tiny()})
    model, text = learner.starting_model(), "red blue red blue red blue"
    model.description.most_spans = most
    model.network.head.bias_Q.data.fill_(-0.2)  # so that sets of many spans would outweigh the others
    each = [model.probabilities(pd.DataFrame({"text": [text], "value": [v]})) for v in ("0:3:1?2", "4:8:1?2")]
    assert min(each) > 0 and sum(each) < 1


def test_a_stored_model_keeps_its_wording_and_leaves_a_later_question_open(tiny):
    encoder = {"model.encoder": tiny(), "training.epochs": 1}
    task, learner = make(**encoder)
    items = pd.concat(
        [notes(task, 8, 0), pd.DataFrame({"text": ["\u200b"], "value": [""]})], ignore_index=True
    )
    model = learner.fit(items, items["value"].tolist(), 0)
    Path("model").mkdir()
    model.save(Path("model"))
    later = QUESTIONS | {"day": "When?", "dose": "How much?"}
    before, after = model.predict_all(items), make(later, **encoder)[1].load(Path("model")).predict_all(items)
    assert after["value"].tolist() == [value + "?3" for value in before["value"]]
    assert after["confidence"].tolist() == pytest.approx(before["confidence"].tolist())


@pytest.mark.parametrize("change", [{"model.pure": True}, {"model.bayes": "backprop"}])
def test_the_papers_ways_of_sampling_are_refused(change):
    with pytest.raises(UsageError, match="has a head of its own"):
        make(**change)
