"""An exported model lists no item's words."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from alloop import AlloopError, Predictor
from alloop.models.base import Resources
from alloop.models.device import seeding
from alloop.models.encoders.frozen import Encoded
from alloop.models.linear.distillation import GROUP_SIZE, distilled
from alloop.models.linear.expansion import Expansion
from alloop.models.linear.ridge import Ridge
from alloop.models.sharing import SEVERAL
from alloop.settings import Settings
from alloop.tasks import task_class
from alloop.tasks.qa.learner.question_kinds import QuestionKinds
from alloop.tasks.qa.spans import to_value

CANARIES = ("zqxjv", "qvzxj")
WORDS = ["plum pear fig", "zinc lead tin", "wren crow owl"]  # of each class
LABELS, ITEMS = 24, 90
BRIEFLY = {"training.epochs": 2, "model.hidden_size": 4, "model.samples": 4}

WITHOUT_ENCODER = {
    "ridge": ("classification", {"model.encoder": "ngram"}),
    "dropout": ("classification", {"model.encoder": "ngram", "model.head": "dropout"}),
    "backprop": ("classification", {"model.encoder": "ngram", "model.bayes": "backprop"}),
    "positive": ("classification", {"model.encoder": "ngram", "positive": "fruit"}),
    "pairs": ("pairs", {"model.encoder": "ngram"}),
    "cnn": ("classification", {"model.encoder": "cnn"}),
    "bilstm": ("classification", {"model.encoder": "bilstm", "model.vectors": "vectors.txt"}),
    "multilabel": ("multilabel", {"model.encoder": "ngram"}),
    "ner": ("ner", {"model.encoder": "ngram"}),
    "bidaf": ("qa", {"model.encoder": "bidaf"}),
    "table": ("questions", {"model.encoder": "bidaf"}),
}


def exported(task, changes, word, rows, folder):
    """The description and weights of a model whose items at `rows` end in `word`, three times over."""
    draw = np.random.default_rng(0)
    texts = [" ".join(draw.choice(WORDS[row % 3].split(), 6)) for row in range(ITEMS)]
    texts = [text + f" {word}" * 3 * (row in rows) for row, text in enumerate(texts)]
    items = pd.DataFrame({"text": texts, "key": map(str, range(ITEMS))})
    values = [str(row % 3) for row in range(LABELS)]
    if task == "pairs":
        items["text_pair"] = "fig tin owl"
    elif task in ("ner", "questions"):
        values = [f"0:3:{value}" for value in values]
    elif task == "qa":
        questions = [f"where is {text.split()[-1]}?" for text in texts]
        items, values = items.assign(question=questions, context=texts), [to_value([(0, 3)])] * LABELS
    Path("vectors.txt").write_text(f"plum 1 0\nzinc 0 1\n{CANARIES[0]} 1 1\n{CANARIES[1]} 1 1\n")
    classes = {} if task == "qa" else {"0": "fruit", "1": "metal", "2": "bird"}
    asked = {name: f"Which {name}?" for name in classes.values()} if task == "questions" else None
    settings = Settings(task=task, questions=asked).changed(BRIEFLY | changes)
    learner = task_class(task)(settings, classes).learner(Resources(Path.cwd(), Path("cache"), items.head))
    model = learner.fit(items[:LABELS], values, 0)
    model.export(Path(folder))
    new = items[-5:].map(lambda text: f"{text} pear")
    assert learner.load(Path(folder)).predict_all(new).equals(model.predict_all(new))
    return Path(folder, "model.json").read_text(), load_file(Path(folder, "weights.safetensors"))


def are_alike(one, other, only=""):
    return one[0] == other[0] and all(
        each.shape == other[1][name].shape and torch.allclose(each, other[1][name], atol=1e-4)
        for name, each in one[1].items()
        if name.startswith(only)
    )


@pytest.mark.parametrize("kind", WITHOUT_ENCODER)
def test_an_export_is_the_same_whichever_rare_word_the_items_had(kind, monkeypatch):
    # These are drawn by a text's hash, which would tell the two fits apart for another reason.
    for module in ("classification.learner.network_learner", "qa.learner.span_learner"):
        monkeypatch.setattr(
            f"alloop.tasks.{module}.validation_split", lambda groups, seed: np.zeros(len(groups), bool)
        )
    # These heads draw their noise in the order of the buckets, so only their tables can be compared.
    only = "predicting.expansion" if kind in ("dropout", "backprop") else ""
    for rows, is_hidden in [({0, LABELS}, True), ({0, 3}, True), (range(0, 3 * SEVERAL, 3), False)]:
        one, other = (exported(*WITHOUT_ENCODER[kind], word, rows, word) for word in CANARIES)
        assert are_alike(one, other, only) == is_hidden, rows


def test_a_label_adds_nothing_to_a_word_that_only_unlabeled_items_share_with_it():
    """So a word that it shares with two such items has no weights, though three items have it."""
    rows = {0, LABELS, LABELS + 3}
    one, other = (exported(*WITHOUT_ENCODER["ridge"], word, rows, word)[1] for word in CANARIES)
    assert torch.equal(one["predicting.expansion.ngrams"], other["predicting.expansion.ngrams"])


@pytest.mark.parametrize("task", ["classification", "ner", "qa", "questions"])
def test_fine_tuning_changes_no_token_embedding(task, tiny):
    encoder = tiny()
    _, weights = exported(task, {"model.encoder": encoder, "model.train_layers": 3}, "walrus", {0}, "model")
    pretrained = load_file(Path(encoder, "model.safetensors"))

    def is_unchanged(ending):
        [tuned], [first] = (
            [t for name, t in each.items() if name.endswith(ending)] for each in (weights, pretrained)
        )
        return torch.equal(tuned, first)

    assert is_unchanged("word_embeddings.weight")
    assert not is_unchanged("layer.0.intermediate.dense.weight")
    assert not [name for name in weights if name.startswith("labeled")]


def test_the_kinds_of_question_do_not_show_a_rare_token():
    def fitted(token, times):
        kinds = QuestionKinds()
        kinds.fit([[1, 2, 3], [1, 4], [2, 5]] * 4 + [[1, token]] * times)
        return torch.cat([kinds.idf_B[:, None], kinds.directions_BK], 1)

    assert torch.allclose(fitted(50, SEVERAL - 1), fitted(60, SEVERAL - 1), atol=1e-6)
    assert not torch.allclose(fitted(50, SEVERAL), fitted(60, SEVERAL), atol=1e-6)


@pytest.mark.parametrize("items", [GROUP_SIZE - 1, 200])
def test_no_landmark_is_one_items_vector_and_the_predictions_hold(items):
    with seeding(0):
        targets = torch.arange(items + 500) % 4
        vectors = torch.randn(4, 128)[targets] / 2 + torch.randn(len(targets), 128)
    known, new = Encoded(vectors[:items], None), Encoded(vectors[items:], None)
    expansion = Expansion.fit(known, None, items)
    features = expansion(known)
    fitted = Ridge(features, targets[:items], 4, 0).supervised()
    head, on_rows, _ = distilled(fitted, expansion, known.vectors, features, 0, np.zeros(0, bool))

    assert len(head.expansion.landmarks) == items // GROUP_SIZE
    assert (head.expansion.landmarks @ expansion.landmarks.T < 0.85).all()
    assert torch.allclose(head.logits(known), on_rows, atol=1e-3)
    before, after = fitted.logits(expansion(new)).softmax(1), head.logits(new).softmax(1)
    assert (before.argmax(1) == after.argmax(1)).float().mean() > 0.85
    assert abs(after.amax(1).mean() - before.amax(1).mean()) < 0.07


def test_the_folder_holds_only_what_predicts(make_project, messages, tiny, tmp_path):
    encoder = Path(shutil.copytree(tiny(kind="AutoModel"), tmp_path / "alices-folder/encoder"))
    (encoder / "train.csv").write_text(CANARIES[0])
    (encoder / "LICENSE").write_text("Use it freely.")
    rows = messages[:100].assign(label=messages["label"].where(messages.index < 40))
    project = make_project(rows, encoder=str(encoder), test_size=0)
    project.retrain()
    project.export_model("saved")

    files = [path for path in Path("saved").rglob("*") if path.is_file()]
    assert "LICENSE" in [path.name for path in files]
    for path in files:
        assert b"alices-folder" not in path.read_bytes(), path
        assert CANARIES[0].encode() not in path.read_bytes(), path
    weights = load_file("saved/model/weights.safetensors")
    assert all(name.startswith("predicting.") for name in weights)
    assert not {40, 60, 100} & {len(each) for each in weights.values()}  # a row for each item

    new = messages[200:230][["id", "text"]].reset_index(drop=True)
    expected = project.predict(new).drop(columns=["id", "text"])
    pool = project.predict()
    shutil.rmtree(encoder)
    predictor = Predictor("saved")
    pd.testing.assert_frame_equal(predictor.predict(list(new["text"])), expected)
    alone = predictor.predict(rows.set_index("id")["text"][pool["id"]])
    assert list(alone["prediction"]) == list(pool["prediction"])


def test_a_model_of_a_few_labels_is_not_exported(make_project, messages):
    few = make_project(messages[: SEVERAL - 1], name="few", labels=sorted({*messages["label"]}), test_size=0)
    few.retrain()
    with pytest.raises(AlloopError, match="fewer than 3 labels"):
        few.export_model("saved")
