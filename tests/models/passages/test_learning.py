"""Models find out from their labels whether a class rests on a passage. All texts are synthetic."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from alloop.models.base import Resources
from alloop.models.encoders.frozen import FrozenEncoder
from alloop.models.passages import learning
from alloop.models.text.ngrams import count_ngrams
from alloop.settings import Settings
from alloop.tasks import task_class
from alloop.tasks.set_values import joined
from tests.support.long_texts import CUES, one_class_each, planted, several_labels


def learner_of(rows, classes, task="classification", **changes):
    changes = {"model.encoder": "ngram", "model.samples": 8, "training.epochs": 4} | changes
    pool = rows[["text"]].assign(key=rows["id"])
    ids = {str(number): name for number, name in enumerate(classes)}
    return task_class(task)(Settings(task=task).changed(changes), ids).learner(
        Resources(Path.cwd(), Path("cache"), pool.head)
    )


def values_of(rows, classes):
    if "labels" in rows:
        return [joined(str(classes.index(each)) for each in own) for own in rows["labels"]]
    return [str(classes.index(each)) for each in rows["label"]]


def fitted(rows, classes, **options):
    return learner_of(rows, classes, **options).fit(rows[["text"]], values_of(rows, classes), 0)


def accuracy(model, rows, classes):
    return np.mean(model.predict_all(rows)["value"] == values_of(rows, classes))


def shown(model, rows):
    spans = model.deciding_passages(rows, model.predict_all(rows)["value"].tolist())
    return [[text[a:b].strip(".") for a, b in own] for text, own in zip(rows["text"], spans, strict=True)]


def test_a_planted_sentence_decides_and_a_class_without_one_shows_none(monkeypatch):
    classes, new = ["a", "b", "none"], one_class_each(60, seed=1, sentences=400)
    assert new["text"].str.len().min() > 20_000
    rows = one_class_each(45)
    model = fitted(rows, classes)
    assert accuracy(model, new, classes) > 0.95
    assert np.mean([own == true for own, true in zip(shown(model, new), new["planted"], strict=True)]) > 0.95
    monkeypatch.setattr(learning, "FEWEST_LONG", 1000)
    assert accuracy(fitted(rows, classes), new, classes) < 0.7


def test_labels_beyond_the_searched_sample_are_learned_too(monkeypatch):
    """Only the texts that the search leaves out have the second kind of sentence for the class `a`."""
    monkeypatch.setattr(learning, "MOST_SEARCHED", 40)
    monkeypatch.setattr(learning, "digests", lambda texts: np.arange(len(texts)))
    classes = ["a", "none"]
    both, later = planted([["a", "c"]] * 40, seed=2), planted([["a"]] * 20, seed=3)
    both["text"] = [
        text.replace(second, "").replace(first, f"{first.split()[0]} {second}")
        for text, (first, second) in zip(both["text"], both["planted"], strict=True)
    ]
    rows = pd.concat([later, both]).assign(label="a")
    rows = pd.concat([rows, one_class_each(40, ["none"])], ignore_index=True)
    labels = (rows[["label"]].to_numpy(object) == np.array(classes, object)).astype(np.float32)
    encoder = learner_of(rows, classes)._frozen_encoder
    found = learning.learn_passages(encoder, rows["text"].tolist(), labels, exclusive=True)
    assert len(found.held_out) == len(rows)
    second_kind, without = (
        found.model.logits(planted([kind] * 20, seed=4)["text"].tolist()) for kind in (["c"], [])
    )
    assert second_kind.min() > without.max()


def test_some_classes_rest_on_a_passage_while_others_rest_on_the_whole():
    def texts(size, seed):
        """Both moods have both words, so only their counts in the whole text tell the moods apart."""
        rows, random = one_class_each(size, ["a", "glad", "sad"], seed=seed), np.random.default_rng(seed)
        for row, label in rows["label"].items():
            glad = {"glad": 0.9, "sad": 0.1}.get(label, 0.5)
            words = [
                f"{random.choice(['joy', 'woe'], p=[glad, 1 - glad])}{n % 8} so it goes" for n in range(40)
            ]
            rows.loc[row, "text"] += " " + ". ".join(words)
        return rows

    classes, new = ["a", "glad", "sad"], texts(45, 1)
    model = fitted(texts(60, 0), classes)
    assert accuracy(model, new, classes) > 0.9
    assert [*map(bool, shown(model, new))] == (model.predict_all(new)["value"] == "0").tolist()
    samples = model.sampler(8, 0)(new)
    assert (samples.mean.argmax(1) == samples.logits().argmax(1)).float().mean() > 0.9
    assert samples.probs.std(1).amax(1).min() > 0


def test_random_labels_and_short_texts_get_no_passage_head(messages, monkeypatch):
    rows = planted([[]] * 60)
    for seed in range(3):
        assert not fitted(
            rows.assign(label=np.random.default_rng(seed).choice([*"ab"], 60)), "ab"
        ).has_passages
    monkeypatch.delattr(FrozenEncoder, "passages_in_parts")
    assert not fitted(messages[:60], sorted(set(messages["label"]))).has_passages
    pairs = one_class_each(30, "ab").assign(text_pair="the other text")
    assert not learner_of(pairs, "ab", "pairs").fit(pairs, values_of(pairs, "ab"), 0).has_passages


def test_a_rare_positive_is_ranked_first_from_a_few_labels():
    classes, pattern = ["a", "none"], ["a", *["none"] * 9]
    model, new = (
        fitted(one_class_each(70, pattern), classes, positive="a"),
        one_class_each(80, pattern, seed=1),
    )
    positive = model.sampler(4, 0)(new).positive().numpy()
    assert positive[new["label"] == "a"].min() > positive[new["label"] != "a"].max()
    assert np.allclose(positive, model.class_probabilities(new, "0"))
    assert accuracy(model, new, classes) > 0.95


@pytest.mark.parametrize("by_words", [False, True])
def test_each_of_several_labels_has_its_own_passage(by_words):
    """The class `long` is the length of a text, which no passage shows."""
    classes, task = [*CUES, *["long"] * by_words], "multilabel"
    rows, new = several_labels(40, sentences=12), several_labels(24, sentences=12, seed=1)
    if by_words:
        longer = several_labels(24, sentences=24, seed=2)
        rows = pd.concat([rows, longer.assign(labels=[[*each, "long"] for each in longer["labels"]])])
    learner = learner_of(rows, classes, task)
    trained = learner.fit(rows[["text"]], values_of(rows, classes), 0)
    trained.export(Path("model"))
    model = learner.load(Path("model"))
    assert model.predict_all(new).equals(trained.predict_all(new))
    probs = model.every_probability(new, ["0", "1", "2"])
    assert ((probs > 0.5) == [[each in own for each in CUES] for own in new["labels"]]).mean() > 0.97
    assert (
        np.mean([{*own} == {*true} for own, true in zip(shown(model, new), new["planted"], strict=True)])
        > 0.9
    )
    right, wrong = (
        model.probabilities(new.assign(value=values_of(each, classes))) for each in (new, new[::-1])
    )
    assert (right > wrong).all()
    parts = model.sampler(8, 0)(new).parts
    assert (parts < 1).any(1).sum(1).max() == len(classes) and parts.mean(1).min() > 0.3


def test_an_exported_passage_head_has_no_word_of_only_two_texts():
    rows, classes = one_class_each(40, "ab"), ["a", "b"]
    for row in (0, 2):  # Each has the word in several passages, which still count as one text.
        [sentence] = rows.loc[row, "planted"]
        rows.loc[row, "text"] = rows.loc[row, "text"].replace(sentence, ". ".join([f"{sentence} qqxjq"] * 3))
    learner = learner_of(rows, classes)
    model = learner.fit(rows[["text"]], values_of(rows, classes), 0)
    model.export(Path("model"))
    assert torch.equal(learner.load(Path("model")).logits(["refund it"]), model.logits(["refund it"]))
    listed = load_file("model/weights.safetensors")["passages.ngrams"].numpy()
    assert not np.isin(count_ngrams(["qqxjq"]).indices, listed).any()
    assert np.isin(count_ngrams(["refund"]).indices, listed).mean() > 0.8
