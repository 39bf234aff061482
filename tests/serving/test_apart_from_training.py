"""An exported model predicts without the code that trains, and its linear head without torch."""

import json
import subprocess
import sys
from contextlib import chdir
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from scipy.special import softmax

from alloop import Predictor, tasks
from alloop.models.linear.expansion import SHARPNESS
from alloop.models.text.ngrams import count_ngrams, tf_idf
from tests.support.campaign import Campaign
from tests.support.helpers import configure

TRAINING = (
    "alloop.acquisition",
    "alloop.evaluation",
    "alloop.loop",
    "alloop.papers",
    "alloop.models.linear.calibration",
    "alloop.models.linear.conjugate_gradients",
    "alloop.models.linear.distillation",
    "alloop.models.linear.one_vs_rest",
    "alloop.models.linear.ridge",
    "alloop.models.neural.training",
    "alloop.models.passages.learning",
)

# One process loads every model, since its imports take seconds. It prints a line after each.
PROGRAM = """
import json, sys
import pandas as pd
from alloop import Predictor
from alloop.models.base import Learner

for folder in sys.argv[1:]:
    predicted = Predictor(f"{folder}/model").predict(pd.read_csv(f"{folder}/items.csv")[:3])
    learners = [each.__name__ for each in Learner.__subclasses__()]
    print(json.dumps({"answers": len(predicted), "learners": learners, "modules": list(sys.modules)}))
"""


def export(task, **model):
    campaign = Campaign(task)
    configure(campaign.project, "model", **model)
    campaign.project.add(campaign.typed[:50].rename(campaign.column).to_frame())
    campaign.project.retrain()
    campaign.project.export_model("model")
    return campaign


def test_loading_and_predicting_import_nothing_that_trains(tiny):
    """A small transformer stands in for each task's default one, and takes the same code."""
    encoder, folders = tiny(), []
    for task, layers in [*((name, 0) for name in tasks.task_names()), ("classification", 1)]:
        folders.append(Path(f"{task}-{layers}"))
        folders[-1].mkdir()
        with chdir(folders[-1]):
            export(task, encoder=encoder, train_layers=layers)
    command = [sys.executable, "-c", PROGRAM, *folders]
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stderr
    assert all(map(find_spec, TRAINING))
    for folder, found in zip(folders, map(json.loads, ran.stdout.splitlines()), strict=True):
        assert (found["answers"], found["learners"]) == (3, []), folder
        assert [name for name in found["modules"] if name.startswith(TRAINING)] == [], folder


def test_numpy_alone_turns_an_encoders_output_into_the_classifiers_prediction(tiny):
    texts = export("classification", encoder=tiny(), ngrams=True).rows["text"][-10:].tolist()
    predictor, stored = Predictor("model"), load_file("model/model/weights.safetensors")
    weights = {name.rpartition(".")[2]: array for name, array in stored.items()}

    centred = predictor._model._encoder.encode(texts).vectors.numpy() - weights["centre"]
    directions = centred / np.linalg.norm(centred, axis=1, keepdims=True)
    similarities = np.exp(SHARPNESS * (directions @ weights["landmarks"].T - 1))
    ngrams = tf_idf(count_ngrams(texts), weights["idf"])[:, weights["ngrams"]]
    logits = similarities @ weights["dense"] + directions @ weights["linear"] + ngrams @ weights["sparse"]

    confidence = softmax(logits + weights["bias"], axis=1).max(1)
    assert predictor.predict(texts)["confidence"].tolist() == pytest.approx(confidence, abs=1e-4)
