"""Real projects, run to a fixed number of training labels, with held-out items to tell their true score."""

import numpy as np
from common import read
from qa_data import scores, splits, users_file

from alloop.loop.rounds.acquire import acquire
from alloop.loop.rounds.pull import pull
from alloop.loop.simulation.oracle import Oracle
from alloop.loop.training.retrain import retrain
from alloop.loop.workspace import Workspace
from alloop.settings import Settings
from alloop.store.folder import Folder
from alloop.store.schema import STATE

BATCHES = (444, 444, 445)  # at the default pace, 1,000 training labels and 333 test labels
POOL, HELD_OUT, FEWEST_HELD_OUT = 4000, 4000, 2000


class Population:
    """A set's training file, split into a pool and held-out items. Its test file is not read."""

    def __init__(self, options, name, encoder):
        rows = read(options, name, "train")
        if "labels" in rows:  # of a set with several labels, the rows that have one
            rows = rows[rows["labels"].str.len() == 1].assign(label=lambda rows: rows["labels"].str[0])
        rows = rows[["id", "text", "label"]].drop_duplicates("text").sample(frac=1, random_state=0)
        size = min(POOL, len(rows) - FEWEST_HELD_OUT)
        self.folder = options.work / f"gain-{name}-{encoder}"
        self.folder.mkdir(exist_ok=True)
        rows[:size].to_parquet(self.folder / "pool.parquet")
        self._held_out = rows[size : size + HELD_OUT]
        self._read_pool({"model.encoder": encoder, "model.cache": str(options.cache)})

    def _read_pool(self, changes):
        self._oracle = Oracle.read(Settings().changed(changes), self.folder / "pool.parquet")
        self.labels = self._oracle.pool.drop_duplicates("key", keep="last").set_index("key")["value"]

    def campaign(self, seed):
        """A project with the default settings, from no labels. It has no model of its last batch yet."""
        folder = Folder(self.folder / f"seed-{seed}")
        if not folder.holds(STATE):
            self._oracle.create(folder, {"seed": seed, "annotation.preannotate": False})
        workspace = Workspace(folder)
        annotator = self._oracle.annotator(workspace.task)
        for k in BATCHES[len(workspace.state.rounds) :]:
            if workspace.state.rounds:
                pull(workspace, annotator)
                retrain(workspace, None, [], arms=False)
            acquire(workspace, workspace.settings, k, annotator)
        pull(workspace, annotator)
        return workspace

    def accuracy(self, workspace, model):
        predicted = model.predict_all(self._held_out)["value"].map(workspace.task.classes.names)
        return float(np.mean(predicted == self._held_out["label"]))


class Questions(Population):
    """The pool and validation split of the other question-answering benchmarks. Its score is F1."""

    def __init__(self, options, name, encoder):
        data = splits(options.data, name)
        self.folder, self._held_out = options.work / f"gain-{name}-{encoder}", data.validation
        self.folder.mkdir(exist_ok=True)
        users_file(data.pool, self.folder / "pool.parquet")
        self._read_pool({"task": "qa", "model.encoder": encoder, "model.cache": str(options.cache)})

    def accuracy(self, workspace, model):
        return scores(model.predict_all(self._held_out), self._held_out)["F1"] / 100
