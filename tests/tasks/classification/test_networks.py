"""The classifiers whose feature component trains: `cnn`, `bilstm` and a fine-tuned transformer."""

import json
from itertools import combinations, product

import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from alloop import AlloopError, Predictor, Project
from alloop.acquisition.registry import load_strategy
from alloop.models.base import Resources
from alloop.models.device import seeded
from alloop.notes import collecting
from alloop.papers.networks.classifiers import PooledKernel
from alloop.papers.networks.metric_loss import metric_loss
from alloop.papers.networks.word_vectors import vocabulary
from alloop.settings import SETTINGS_FILE, Settings, settings_text
from alloop.tasks.classification.task import Classification

QUICK = {"training.epochs": 1, "training.batch_size": 16, "model.samples": 4, "model.hidden_size": 16}
KINDS = ["cnn", "bilstm", "transformer"]


@pytest.fixture(scope="module")
def kinds(tmp_path_factory, messages):
    """The settings for each kind. The transformer is a tiny BERT with random weights."""
    import transformers

    folder = tmp_path_factory.mktemp("bert")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *vocabulary(messages["text"])]
    transformers.BertTokenizer({word: row for row, word in enumerate(words)}).save_pretrained(folder)
    # Its token embeddings never train, so they must be wide enough to tell the words apart at random.
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    torch.manual_seed(0)
    transformers.BertModel(transformers.BertConfig(vocab_size=len(words), **sizes)).save_pretrained(folder)
    return {
        "cnn": {"model.encoder": "cnn"},
        "bilstm": {"model.encoder": "bilstm"},
        "transformer": {"model.encoder": str(folder), "model.train_layers": 1},
    }


@pytest.fixture
def learner(tmp_path):
    def make(changes, classes=None):
        settings = Settings().changed(QUICK | changes)
        return Classification(settings, classes or {}).learner(Resources(tmp_path, tmp_path / "cache", None))

    return make


def fit(learner, rows):
    return learner.fit(rows, rows["label"].tolist(), seed=0)


def texts(*texts):
    return pd.DataFrame({"text": texts})


def change(project, changes):
    (project.folder / SETTINGS_FILE).write_text(settings_text(project.folder, changes))


@given(st.lists(st.integers(0, 4), min_size=1, max_size=9), st.floats(0, 4))
def test_the_metric_loss_equals_the_papers_sums(classes, margin):
    features = torch.randn(len(classes), 5, generator=seeded(len(classes))).double().requires_grad_()
    sets = {k: [row for row, own in zip(features, classes, strict=True) if own == k] for k in classes}
    expected = 0 * features.sum()
    for k, own in sets.items():
        for a, b in combinations(own, 2):
            expected = expected + 2 / (len(own) ** 2 - len(own)) * (a - b).square().mean()
        for other in (rows for i, rows in sets.items() if i != k):
            for a, b in product(own, other):
                expected = expected + 0.1 * (margin - (a - b).square().mean()).relu() / len(own) / len(other)
    loss = metric_loss(features, torch.tensor(classes), margin)
    assert torch.allclose(loss, expected)
    assert torch.allclose(*(torch.autograd.grad(total, features)[0] for total in (loss, expected)))


def test_a_pooled_kernel_has_the_values_and_gradients_of_a_plain_convolution():
    kernel, words = PooledKernel(3 * 4, 6), torch.randn(2, 9, 4, generator=seeded(0)).requires_grad_()
    plain = torch.nn.functional.conv1d(words.mT, kernel.weight.view(6, 3, 4).mT, kernel.bias).amax(2)
    ours = kernel(words)
    with torch.no_grad():
        assert torch.allclose(kernel(words), plain, atol=1e-5)
    gradients = [torch.autograd.grad(out.square().sum(), [words, kernel.weight]) for out in (ours, plain)]
    assert all(torch.allclose(a, b, atol=1e-5) for a, b in zip(*gradients, strict=True))


@pytest.mark.parametrize("kind", KINDS)
def test_a_network_learns_and_knows_its_mistakes(learner, kinds, messages, kind):
    rate = 0.01 if kind == "bilstm" else 0.002
    changes = {"training.epochs": 5, "training.feature_rate": rate, "training.head_rate": 0.01}
    whole = {"model.train_layers": 2, "training.epochs": 8} if kind == "transformer" else {}
    model, test = fit(learner(kinds[kind] | changes | whole), messages[:300]), messages[300:]
    predicted = model.predict(test)
    wrong = predicted["value"] != test["label"]
    assert wrong.mean() < 0.35  # 0.6 for the commonest class
    assert predicted["uncertainty"][wrong].mean() > predicted["uncertainty"][~wrong].mean() + 0.1


@pytest.mark.parametrize(("kind", "bayes", "pure"), [*product(KINDS, ["dropout", "backprop"], [False, True])])
def test_a_network_samples_and_loads_under_other_settings(
    learner, kinds, messages, tmp_path, kind, bayes, pure
):
    changes = kinds[kind] | {"model.bayes": bayes, "model.pure": pure, "training.metric_weight": 0.1}
    model, items = fit(learner(changes), messages[:24]), texts("", "Hi", *messages["text"][30:33])
    whole = model.sampler(4, seed=3)(items)
    assert whole.probs.shape == (5, 4, len(model.values))
    assert whole.probs[1:].std(1).amax(1).min() > 1e-6
    assert torch.allclose(whole.probs[:2], model.sampler(4, seed=3)(items[:2]).probs, atol=1e-5)

    model.save(tmp_path / "model")
    loaded = learner({"model.encoder": "ngram"}).load(tmp_path / "model")
    again = loaded.sampler(4, seed=3)(items)
    assert loaded.predict(items).equals(model.predict(items))
    assert torch.equal(again.probs, whole.probs)
    assert torch.equal(*map(load_strategy("distance").score, (whole, again)))
    assert loaded.encoder_spec.pretrained == (changes["model.encoder"] if kind == "transformer" else None)


def test_only_a_pure_network_samples_its_features(learner, kinds, messages):
    for pure in (False, True):
        model = fit(learner(kinds["cnn"] | {"model.pure": pure, "model.dropout": 1e-9}), messages[:24])
        assert (model.sampler(4, 0)(messages[30:33]).probs.std(1).max() > 1e-4) == pure


def test_the_metric_loss_draws_classes_together(learner, kinds, messages):
    def spread_within_classes(weight):
        changes = {"training.metric_weight": weight, "training.metric_margin": 5, "training.epochs": 12}
        features = fit(learner(kinds["cnn"] | changes), messages[:100]).features(
            messages["text"][:100].tolist()
        )
        table = pd.DataFrame(features.numpy())
        centres = table.groupby(messages["label"][:100]).transform("mean")
        return (table - centres).var().sum() / table.var().sum()

    assert spread_within_classes(0.3) < 0.8 * spread_within_classes(0.0)


@pytest.mark.parametrize("tune", [True, False])
def test_only_the_vectors_that_several_texts_use_are_tuned_and_saved(learner, tmp_path, tune, monkeypatch):
    monkeypatch.setattr("alloop.models.neural.training.MAX_VALIDATION", 0)  # so that all six are trained on
    table = torch.randn(3, 4, generator=seeded(0)).tolist()
    lines = [
        " ".join(map(str, [word, *row])) for word, row in zip(["plum", "zinc", "fig"], table, strict=True)
    ]
    (tmp_path / "words.txt").write_text("\n".join(lines))
    changes = {"model.encoder": "cnn", "model.vectors": "words.txt", "model.tune_vectors": tune}
    rows = texts("plum sloe", "sloe plum", "plum sloe sloe", "Zinc", "zinc", "zinc fig fig fig")
    rows = rows.assign(label=[*"xxxyyy"])
    model = fit(learner(changes | {"training.epochs": 3}), rows)
    model.save(tmp_path / "model")
    changed = load_file(tmp_path / "model/weights.safetensors")["features.vectors.changes.weight"]
    assert changed.abs().sum(1).bool().tolist() == [False] + 3 * tune * [True]
    new, unknown, unused = model.features(["sloe", "quince", "fig"])
    assert torch.allclose(new, unknown) != tune
    assert not torch.allclose(unused, unknown)
    assert model.encoder_spec.pretrained == "words.txt"

    (tmp_path / "words.txt").write_text("\n".join(lines[:2]))
    with pytest.raises(AlloopError, match=r"'words\.txt' has changed"):
        learner(changes).load(tmp_path / "model")


def test_a_transformers_input_embeddings_serve_as_vectors(learner, kinds, messages):
    model = fit(
        learner(kinds["cnn"] | {"model.vectors": kinds["transformer"]["model.encoder"]}), messages[:24]
    )
    bill, shouted, scan = model.features(["my bill", "MY BILL", "my scan"])
    assert torch.allclose(bill, shouted)
    assert not torch.allclose(bill, scan)


@pytest.mark.parametrize("kind", KINDS)
def test_long_texts_are_cut_with_a_note(learner, kinds, messages, kind):
    trainer = learner(kinds[kind] | {"model.window": 16, "model.max_windows": 4})
    with collecting() as notes:
        model = fit(trainer, messages[:24])
        assert notes == []
        read, unread = (model.features(["the " * n + word for word in ("my", "for")]) for n in (40, 70))
    assert not torch.allclose(*read)
    assert torch.allclose(*unread)
    assert "cut 2 texts after 4 windows of up to 16 tokens" in str(notes[0])
    assert learner(kinds[kind]).encoder.spec.max_windows == 2


@pytest.mark.parametrize("kind", KINDS)
def test_the_loop_from_no_labels_to_an_exported_model(make_project, kinds, messages, label_round, kind):
    labels = sorted(set(messages["label"]))
    project = make_project(messages[:30].drop(columns="label"), labels=labels, test_size=0)
    vectors = project.folder / "words.txt"
    vectors.write_text("the 0.1 0.2\nmy 0.3 -0.1\n")
    change(project, QUICK | kinds[kind] | {"model.vectors": vectors.name})
    label_round(project, 1)
    assert project.retrain().labels == 1
    assert project.predict()["confidence"].max() == 0.5
    label_round(project, 8, control=1)
    project.retrain()
    assert project.acquire(5, strategy="nngp", select="top", dry_run=True).picked_by["nngp"] == 4
    predicted = project.predict()
    assert len(predicted) == 21

    project.export_model("saved")
    vectors.unlink()
    alone = Predictor("saved").predict(messages.set_index("id")["text"][predicted["id"]])
    assert alone["confidence"].tolist() == pytest.approx(predicted["confidence"].tolist(), abs=1e-4)


def test_one_class_with_no_name_to_go_by(learner, kinds):
    model = fit(learner(kinds["cnn"], {"1": "7", "2": "8"}), texts("a", "b", "").assign(label="1"))
    assert not model.can_pick
    assert model.predict(texts("c"))["value"].tolist() == ["1"]
    for name in ("softmax", "plain-margin", "pl-variance", "distance", "nngp", "dropout-variance"):
        assert load_strategy(name).score(model.sampler(4, 0)(texts("c"))).isfinite().all()


def test_simulate_picks_with_a_network(messages, tmp_path):
    messages[:24].to_csv("train.csv")
    messages[60:70].to_csv("test.csv")
    (tmp_path / SETTINGS_FILE).write_text(settings_text(tmp_path, QUICK | {"model.encoder": "cnn"}))
    plan = {"start": 8, "k": 5, "rounds": 1, "seeds": 1, "strategies": ["distance:top"]}
    simulated = Project(tmp_path).simulate("train.csv", "test.csv", **plan)
    batch = pd.read_parquet(tmp_path / "simulation" / simulated.example / "rounds/0001/batch.parquet")
    assert (batch["picked_by"] == "distance").sum() == 4


def test_a_frozen_model_still_loads_once_the_settings_ask_for_a_network(make_project, messages):
    project = make_project(messages[:40].assign(label=messages["label"][:30]), test_size=0)
    project.retrain()
    before = project.predict()
    change(project, {"model.encoder": "bilstm"})
    assert Project(project.folder).predict().equals(before)


def test_a_description_that_does_not_fit_the_weights(learner, kinds, messages, tmp_path):
    fit(learner(kinds["cnn"]), messages[:12]).save(tmp_path)
    description = json.loads((tmp_path / "model.json").read_text())
    for damage in (
        {"values": ["a"]},
        {"vocabulary": {"tuned_rows": [10**6]}},
        {"encoder": None},
        {"design": None, "fingerprint": ""},
    ):
        (tmp_path / "model.json").write_text(json.dumps(description | damage))
        with pytest.raises(AlloopError, match="is damaged"):
            learner({}).load(tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"training.metric_weight": 0.1}, "needs an encoder that trains, and 'auto' is frozen"),
        ({"model.encoder": "ngram", "model.train_layers": 1}, "`train_layers` is for transformers"),
        ({"model.encoder": "cnn", "model.ngrams": True}, "only be joined to a frozen encoder"),
        ({"model.encoder": "cnn", "model.head": "ridge"}, "Ridge regression needs frozen features"),
        ({"model.head": "dropout", "model.bayes": "backprop"}, "has no dropout to train the head with"),
        ({"model.encoder": "cnn", "training.preset": "liu-2020"}, "is for QA"),
        ({"model.encoder": "cnn", "model.vectors": "none.txt"}, "There is no file"),
    ],
)
def test_settings_that_cannot_work_are_named(learner, messages, changes, message):
    with pytest.raises(AlloopError, match=message):
        fit(learner(changes), messages[:5])
