"""Real projects, run to a fixed number of training labels, with held-out items to tell their true score."""

import shutil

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
from alloop.store.names import Lane

NUMBERED = "_numbered"  # after a set's name: its classes get numbers, and so have no names to learn from
FIRST_WORDS = {"20newsgroups": 40}  # long texts are cut, for speed


class Population:
    """A set's training file, split into a pool and held-out items. Its test file is not read."""

    def __init__(self, options, name, encoder, size):
        rows = read(options, name.removesuffix(NUMBERED), "train")
        if name.endswith(NUMBERED):
            rows["label"] = "c" + rows["label"].rank(method="dense").astype(int).astype(str)
        if "labels" in rows:  # of a set with several labels, the rows that have one
            rows = rows[rows["labels"].str.len() == 1].assign(label=lambda rows: rows["labels"].str[0])
        if words := FIRST_WORDS.get(name):
            rows = rows.assign(text=rows["text"].str.split().str[:words].str.join(" ")).query("text != ''")
        rows = rows[["id", "text", "label"]].drop_duplicates("text").sample(frac=1, random_state=0)
        self.folder = options.work / f"gain-{name}-{encoder}-{size}"
        self.folder.mkdir(exist_ok=True)
        rows[:size].to_parquet(self.folder / "pool.parquet")
        self._held_out = rows[size:].tail(3000 if size >= 4000 else 2000)
        self._read_pool({"model.encoder": encoder, "model.cache": str(options.cache)})

    def _read_pool(self, changes):
        self._oracle = Oracle.read(Settings().changed(changes), self.folder / "pool.parquet")
        self._labels = self._oracle.pool.drop_duplicates("key", keep="last").set_index("key")["value"]

    def campaign(self, seed, batches=()):
        """A project with the default settings, from no labels. It has no model of its last batch yet."""
        shutil.rmtree(self.folder / "project", ignore_errors=True)
        folder = Folder(self.folder / "project")
        self._oracle.create(folder, {"seed": seed, "annotation.preannotate": False})
        workspace = Workspace(folder)
        annotator = self._oracle.annotator(workspace.task)
        for k in batches:
            if workspace.state.rounds:
                retrain(workspace, None, [], arms=False)
            acquire(workspace, workspace.settings, k, annotator)
            pull(workspace, annotator)
        return workspace

    def random_picks(self, workspace):
        """The whole training lane with its true labels, in the order that a random campaign takes it."""
        items = workspace.snapshot.items
        items = items[items["lane"] == Lane.TRAIN].sort_values("order")
        return items.assign(value=items["key"].map(self._labels))

    def accuracy(self, workspace, model):
        predicted = model.predict_all(self._held_out)["value"].map(workspace.task.classes.names)
        return float(np.mean(predicted == self._held_out["label"]))


class Questions(Population):
    """The pool and validation split of the other question-answering benchmarks. Its score is F1."""

    def __init__(self, options, name, encoder, size):
        data = splits(options.data, name)
        self.folder, self._held_out = options.work / f"gain-{name}-{encoder}-{size}", data.validation
        self.folder.mkdir(exist_ok=True)
        users_file(data.pool[:size], self.folder / "pool.parquet")
        self._read_pool({"task": "qa", "model.encoder": encoder, "model.cache": str(options.cache)})

    def accuracy(self, workspace, model):
        return scores(model.predict_all(self._held_out), self._held_out)["F1"] / 100
