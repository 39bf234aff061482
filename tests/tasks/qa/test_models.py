"""Windows, decoding, and each network that reads for spans."""

from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from alloop import AlloopError
from alloop.acquisition.scores import mc_variance
from alloop.models.device import seeded
from alloop.models.encoders import layers
from alloop.models.neural import training
from alloop.models.neural.model import trainable
from alloop.models.text.passages import Cutter, spread
from alloop.notes import collecting, told
from alloop.papers.networks import bidaf
from alloop.papers.networks.presets import LIU_2020
from alloop.papers.networks.word_vectors import PADDING, learned_vectors
from alloop.tasks.qa.learner import decoding
from alloop.tasks.qa.learner.network import TRAINING_WINDOWS, Example
from alloop.tasks.qa.learner.recipes import DEFAULT_TRANSFORMER
from alloop.tasks.qa.spans import answers, to_value
from tests.support.qa import kinds, labeled, learner_for, logits_of


@given(st.integers(0, 3000), st.integers(8, 300), st.floats(0, 0.5))
def test_windows_own_every_token_once_and_overlap(length, room, share):
    overlap = int(share * room)
    windows = spread(length, room, overlap)
    assert [token for _, _, first, last in windows for token in range(first, last)] == list(range(length))
    assert all(start <= first <= last <= end <= start + room for start, end, first, last in windows)
    assert all(left[1] - right[0] == overlap for left, right in pairwise(windows))


@given(st.integers(0, 399), st.integers(1, 30), st.integers(0, 5))
def test_a_long_example_keeps_its_answer_among_a_few_windows(first, length, seed):
    context = " ".join(f"{number:03d}" for number in range(430))
    passage = Cutter(learned_vectors([]).tokenise, bidaf.LAYOUT, 32).passage("Which?", context)
    span = (4 * first, 4 * (first + length) - 1)
    example = Example.of(passage, [span], np.random.default_rng(seed))
    ((start, end),) = example.targets
    assert len(example.passage.windows) == TRAINING_WINDOWS < len(passage.windows)
    assert (example.passage.offsets[start - 1, 0], example.passage.offsets[end - 1, 1]) == span


def test_only_short_passages_are_kept_in_memory():
    cutter, paper = Cutter(learned_vectors([]).tokenise, bidaf.LAYOUT, 32), "word " * 1000
    assert cutter.passage("Which?", "A word.") is cutter.passage("Which?", "A word.")
    assert cutter.passage("Which?", paper) is not cutter.passage("Which?", paper)


@given(st.integers(1, 20), st.integers(1, 8), st.integers(0, 1000))
def test_the_span_is_the_best_product_of_the_mean_probabilities(columns, longest, seed):
    probs_LT2 = (2 * torch.randn(columns, 5, 2, generator=seeded(seed))).softmax(0)
    order = decoding.likeliest_columns(probs_LT2.mean(1).log()[None])
    found = decoding.best_spans(probs_LT2[order], order, longest)

    means = probs_LT2.mean(1)
    spans = [(0, 0)] + [(s, e) for s, e in product(range(1, columns), repeat=2) if 0 <= e - s < longest]
    start, end = max(spans, key=lambda span: means[span[0], 0] * means[span[1], 1])
    assert found.columns_NK2[0, 0].tolist() == [start, end]
    real = [tuple(span) for span in found.columns_NK2[0, found.joint_NTK[0, 0] > 0].tolist()]
    assert (0, 0) in real
    assert len(real) == len(set(real) & set(spans)) == min(len(spans), decoding.CANDIDATES)
    ends = (probs_LT2[start, :, 0], probs_LT2[end, :, 1])
    equation_3 = sum(float(probs.square().mean() - probs.mean() ** 2) for probs in ends)
    assert float(mc_variance(found.best_NT2)) == pytest.approx(equation_3, abs=1e-6)


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert", "electra", "mpnet", "deberta-v2"])
def test_a_split_encoder_computes_what_the_whole_does(tmp_path, tiny, family):
    folder, items = tiny(family), labeled(5)
    frozen, top, whole = (
        learner_for(tmp_path, encoder=folder, train_layers=count, precision="float32").starting_model()
        for count in (0, 2, 3)
    )
    assert torch.allclose(logits_of(frozen, items), logits_of(whole, items), atol=1e-3)
    assert torch.allclose(logits_of(top, items), logits_of(whole, items), atol=1e-3)
    sizes = [sum(map(torch.numel, trainable(model.network).values())) for model in (frozen, top, whole)]
    assert sizes[0] < sizes[1] < sizes[2] / 2


def test_models_that_cannot_serve_say_so(tmp_path, tiny):
    with pytest.raises(AlloopError, match=r"cannot be trained apart.*0 \(none\) or 3 \(all\)"):
        learner_for(tmp_path, encoder=tiny("albert"), train_layers=1).starting_model()
    with pytest.raises(AlloopError, match="not an encoder like BERT"):
        learner_for(tmp_path, encoder=tiny("bart")).starting_model()
    assert learner_for(tmp_path, encoder=tiny(kind="AutoModel")).starting_model() is None


def test_what_is_frozen_is_computed_once_and_the_budget_changes_no_result(tmp_path, tiny, monkeypatch):
    folder, items, computed = tiny(), labeled(12), []
    compute = layers.SplitEncoder._compute
    monkeypatch.setattr(
        layers.SplitEncoder,
        "_compute",
        lambda self, part: computed.extend(part.tokens) or compute(self, part),
    )

    def fit(place, **options):
        learner = learner_for(place, {"epochs": 2}, encoder=folder, **options)
        with collecting():
            return learner.fit(items, items["value"], 0).predict(items), told()

    first, notes = fit(tmp_path)
    assert (len(computed), notes) == (12, [])
    assert fit(tmp_path)[0].equals(first)
    assert len(computed) == 12
    squeezed, notes = fit(tmp_path / "small", cache_gb=2e-5)
    pd.testing.assert_frame_equal(squeezed, first, rtol=1e-2)
    assert "cache_gb" in notes[0]
    assert 0 < sum(path.stat().st_size for path in (tmp_path / "small").rglob("*.f16")) <= 20_000


def test_encoding_is_over_before_training_estimates_its_time(tmp_path, tiny, monkeypatch):
    items, cached = labeled(30), []
    monkeypatch.setattr(training, "_step", lambda *_: cached.append(len(list(tmp_path.rglob("*.f16")))))
    learner_for(tmp_path, {"epochs": 1, "batch_size": 4}, encoder=tiny()).fit(items, items["value"], 0)
    assert cached[0] == len(items)


def test_a_changed_encoder_is_named_even_with_vectors_set(tmp_path, tiny):
    folder = tiny()
    learner_for(tmp_path, encoder=folder, vectors="unused.txt").starting_model().save(tmp_path / "model")
    config = Path(folder, "config.json")
    config.write_text(config.read_text().replace('"gelu"', '"relu"'))
    with pytest.raises(AlloopError, match=r"bert\d+' has changed"):
        learner_for(tmp_path).load(tmp_path / "model")


@pytest.mark.parametrize("pure", [False, True])
@pytest.mark.parametrize("bayes", ["dropout", "backprop"])
@pytest.mark.parametrize("encoder", ["bidaf", "transformer"])
def test_every_model_samples_alike_in_any_chunks_and_after_loading(tmp_path, tiny, encoder, bayes, pure):
    options = {"encoder": tiny(), "train_layers": 1} if encoder == "transformer" else {"encoder": encoder}
    options |= {"bayes": bayes, "pure": pure, "hidden_size": 8, "window": 64, "samples": 4}
    items = pd.concat([labeled(6), kinds(6, 0)], ignore_index=True)
    model = learner_for(tmp_path, {"epochs": 2}, **options).fit(items, items["value"], 0)
    items = items[4:8]
    together = model.sampler(4, seed=1)(items)
    assert together.parts.shape == (4, 4, 2)
    assert torch.allclose(together.probs.sum(2), torch.ones(4, 4))
    assert (mc_variance(together.parts) > 0).all()
    assert not model.sampler(4, seed=2)(items).parts.equal(together.parts)

    model.save(tmp_path / "model")
    loaded = learner_for(tmp_path, samples=4).load(tmp_path / "model")  # under other settings
    apart = [loaded.sampler(4, seed=1)(items[row : row + 1]).parts for row in range(4)]
    assert torch.allclose(torch.cat(apart), together.parts, rtol=1e-2)
    pd.testing.assert_frame_equal(loaded.predict(items), model.predict(items))


@pytest.mark.parametrize("bayes", ["dropout", "backprop"])
def test_bidaf_learns_to_match_the_question(tmp_path, bayes):
    labels, test = kinds(300, 0), kinds(50, 1)
    learner = learner_for(
        tmp_path,
        {"epochs": 10, "batch_size": 32, "feature_rate": 0.01},
        encoder="bidaf",
        hidden_size=16,
        bayes=bayes,
    )
    predicted = learner.fit(labels, labels["value"], 0).predict(test)
    assert (predicted["value"] == test["value"]).mean() > 0.9


def test_a_word_without_a_vector_still_matches_itself_in_the_question():
    tokenise = bidaf.telling_unknowns_apart(learned_vectors(["the", "met"]))
    context, question = (
        torch.tensor([[*tokenise(text).ids, PADDING]]) for text in ("Zed met the Qux the the the", "the zed")
    )
    assert bidaf.match_strengths(context, question).tolist() == [[1, 0, 0.5, 0, 0.5, 0.5, 0.5, 0]]


def rivals(count, seed):
    """Who has which colour, with names that no two labels share."""
    chance, rows = np.random.default_rng(seed), []
    for _ in range(count):
        names, asked = chance.integers(1000, 10_000, 2), chance.integers(2)
        context = " ".join(f"{name} has it in {chance.choice(['red', 'tan'])} ." for name in names)
        start = 21 * asked + 15
        rows.append((f"{names[asked]} ?", context, to_value([(start, start + 3)])))
    return pd.DataFrame(rows, columns=["question", "context", "value"])


def test_bidaf_finds_the_part_that_a_new_name_asks_about(tmp_path):
    (tmp_path / "vectors.txt").write_text("red 1 0\ntan 0 1\nin -1 0\n")
    labels, test = rivals(130, 0), rivals(40, 1)
    learner = learner_for(
        tmp_path, {"epochs": 4, "feature_rate": 0.01}, encoder="bidaf", hidden_size=8, vectors="vectors.txt"
    )
    predicted = learner.fit(labels, labels["value"], 0).predict(test)
    assert (predicted["value"] == test["value"]).mean() > 0.9


def test_the_papers_values_are_a_preset(tmp_path):
    learner = learner_for(tmp_path, {"preset": "liu-2020"}, encoder="bidaf")
    assert learner.training_recipe == LIU_2020.recipe
    model = learner.fit(kinds(0, 0), [], 0)
    assert model.network.features.ending.onward.hidden_size == model.cutter.size == 300
    assert model.network.head.start.posterior.rate == 0.5
    assert model.network.features.marked is None
    assert (
        learner_for(tmp_path, {"preset": "liu-2020", "epochs": 3}, encoder="bidaf").training_recipe.epochs
        == 3
    )


@pytest.fixture(scope="module")
def default(tmp_path_factory):
    return learner_for(tmp_path_factory.mktemp("default"), samples=100)


def test_the_default_model_starts_as_the_pretrained_one(default):
    item = labeled(1)
    tokenizer = transformers.AutoTokenizer.from_pretrained(DEFAULT_TRANSFORMER)
    inputs = tokenizer(item["question"][0], item["context"][0], return_tensors="pt")
    with torch.no_grad():
        outputs = transformers.AutoModelForQuestionAnswering.from_pretrained(DEFAULT_TRANSFORMER)(**inputs)
    model = default.starting_model()
    (window,) = model.cutter.passage(item["question"][0], item["context"][0]).windows
    assert window.tokens == inputs["input_ids"][0].tolist()
    theirs = torch.stack([outputs.start_logits[0], outputs.end_logits[0]], 1)[window.positions].softmax(0)
    assert torch.allclose(logits_of(model, item)[0], theirs, atol=5e-3)


def test_the_default_model_reads_to_the_end_of_a_long_context(default):
    context = (
        "The meadow lay quiet, and nothing moved 🙂.\r\n" * 45 + "The vault's  code word is </s> marzipan."
    )
    questions = ["What is the vault's code word?", "Who won the election?", "Why? " * 200, "Who?"]
    items = pd.DataFrame({"question": questions, "context": [context, context, "Because.", "\u200b"]})
    with collecting() as notes:
        predicted = default.starting_model().predict(items)
    assert answers(predicted["value"][0], context)[0].endswith("marzipan")
    assert predicted["value"][1] == "none"
    assert predicted[["confidence", "uncertainty"]].stack().between(0, 1).all()
    assert str(notes[0]).startswith("Cut 1 question")


def test_sampling_the_likeliest_tokens_is_close_to_sampling_all(default, monkeypatch):
    items, model = labeled(9), default.starting_model()
    pruned = model.sampler(100, 0)(items).parts
    monkeypatch.setattr(decoding.likeliest_columns, "__defaults__", (1000,))
    every = model.sampler(100, 0)(items).parts
    assert 0 < (pruned - every).abs().max() < 0.02


def test_a_few_labels_move_the_default_model_towards_them(default):
    items = labeled(9)
    before = default.starting_model()
    after = default.fit(items, items["value"], 0)
    examples, _ = default.examples(before.cutter, items, items["value"], 0)
    assert after.network.losses(examples).mean() < before.network.losses(examples).mean()
