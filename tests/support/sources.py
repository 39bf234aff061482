"""Synthetic texts that a few labels cannot teach, and synthetic sources of suggestions for them."""

import numpy as np
import pandas as pd

from alloop.loop.training.retrain import retrain
from alloop.loop.workspace import Workspace
from alloop.notes import noted
from alloop.store.folder import Folder


def topics(size=1500, seed=0):
    """Texts of six classes, each with so many words that a few labels cannot show them all."""
    random = np.random.default_rng(seed)
    words = ["".join(each) for each in np.random.default_rng(9).choice([*"abcdefghijklmnop"], (240, 7))]
    labels = random.integers(6, size=size)
    texts = [f"{words[40 * label + random.integers(40)]} {n}" for n, label in enumerate(labels)]
    return pd.DataFrame(
        {"id": [f"{seed}-{n}" for n in range(size)], "text": texts, "label": [f"c{n}" for n in labels]}
    )


def with_slips(rows, share, seed=1):
    """A source that gives so many of the rows a random row's label."""
    random = np.random.default_rng(seed)
    others = random.permutation(rows["label"].to_numpy())
    return rows.assign(label=rows["label"].mask(random.random(len(rows)) < share, others))


def quickly_retrained(project):
    """Train and score as the first step of `watch` does, without the many fits for the curve."""
    with (folder := Folder(project.folder)).writing():
        return noted(retrain)(Workspace(folder), arms=False)


def share_right(predicted, rows):
    return (predicted["prediction"] == predicted["id"].map(rows.set_index("id")["label"])).mean()
