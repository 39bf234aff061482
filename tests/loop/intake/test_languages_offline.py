"""A pool in another language gets a multilingual encoder, even by `add` or with the hub away."""

import huggingface_hub.constants
import pandas as pd
import pytest

from alloop import AlloopError, Project
from alloop.models.encoders.named import MULTILINGUAL_SENTENCES
from alloop.settings import load_settings

GERMAN = pd.DataFrame({"text": [f"Meine Karte ist seit {n} Tagen noch nicht angekommen" for n in range(60)]})


@pytest.fixture(autouse=True)
def hub_is_away(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)


def encoder(project):
    return load_settings(project.folder).model.encoder


def test_no_english_encoder_stands_in_while_the_hub_is_away():
    project = Project("project")
    project.init(GERMAN.assign(label=["a", "b"] * 30))
    assert encoder(project) == MULTILINGUAL_SENTENCES
    with pytest.raises(AlloopError, match=f"{MULTILINGUAL_SENTENCES}' could not be loaded"):
        project.retrain()


def test_the_encoder_changes_once_the_whole_pool_is_foreign_enough(messages):
    project, chosen = Project("project"), Project("chosen")
    project.init(messages[:100])
    chosen.init(messages[:100], encoder="ngram")
    project.add(GERMAN[:3])
    assert encoder(project) == "auto"
    assert MULTILINGUAL_SENTENCES in " ".join(project.add(GERMAN).notes)
    chosen.add(GERMAN)
    assert (encoder(project), encoder(chosen)) == (MULTILINGUAL_SENTENCES, "ngram")


def test_tuned_layers_get_no_ngrams(tmp_path):
    (tmp_path / "alloop.toml").write_text("[model]\ntrain_layers = 2\n")
    Project(tmp_path).init(GERMAN)
    model = load_settings(tmp_path).model
    assert (model.encoder, model.ngrams) == (MULTILINGUAL_SENTENCES, False)
