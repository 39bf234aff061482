"""A project with a target accuracy, and an annotator who knows the true labels."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import tomlkit

from alloop import Project
from tests.support.tidy_messages import patient_messages


def noisy_messages(size=900, seed=0):
    """Synthetic messages of which some have a random label, so that every model makes mistakes."""
    rows = patient_messages(size, seed=seed).drop_duplicates("text")
    random = np.random.default_rng(seed)
    other = random.permutation(rows["label"].to_numpy())
    return rows.assign(label=rows["label"].mask(random.random(len(rows)) < 0.1, other)).reset_index(drop=True)


class Finisher:
    def __init__(self, folder, truth):
        self.project, self.truth = Project(folder), truth.set_index("id")["label"]

    @classmethod
    def start(cls, folder, truth, rows=None, **options):
        options = {"target_accuracy": 0.9, "labels": sorted(set(truth["label"]))} | options
        Project(folder).init(
            truth.drop(columns="label") if rows is None else rows, encoder="ngram", **options
        )
        return cls(folder, truth)

    def copy(self, folder="copy"):
        shutil.copytree(self.project.folder, folder)
        return Finisher(folder, self.truth.reset_index())

    @property
    def finish(self):
        return self.project.status().finish

    def set(self, **values):
        path = Path(self.project.folder, "alloop.toml")
        settings = tomlkit.parse(path.read_text()).unwrap()
        path.write_text(tomlkit.dumps({k: v for k, v in (settings | values).items() if v is not None}))

    def answer(self, batch, skipped=()):
        answers = batch["id"].map(self.truth).mask(batch["id"].isin(skipped), "(skip)")
        return self.project.pull(batch.assign(label=answers))

    def round(self, k=250):
        acquired = self.project.acquire(k, to="frame")
        self.answer(acquired.frame)
        self.project.retrain()
        return acquired

    def until(self, step=None):
        """Go on until that is the next step, or else until the set is certified."""
        while not (finish := self.finish).certified and finish.step != step:
            self.round()
        assert finish.step == step
        return self

    def mistakes(self):
        rows = self.project.export(finished=True)
        return int((rows["label"] != rows["id"].map(self.truth)).sum())

    def stored(self, name):
        return pd.read_parquet(self.project.folder / "rounds" / f"{name}.parquet")
