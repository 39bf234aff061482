"""Real projects, run to a fixed number of training labels, with held-out items to tell their true score."""

import numpy as np
from common import read

from alloop.loop.acquire import acquire
from alloop.loop.pull import pull
from alloop.loop.rehearsal import Rehearsal
from alloop.loop.retrain import retrain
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
        changes = {"model.encoder": encoder, "model.cache": str(options.cache)}
        self._rehearsal = Rehearsal.read(Settings().changed(changes), self.folder / "pool.parquet")
        self._held_out = rows[size : size + HELD_OUT]
        self.labels = self._rehearsal.pool.drop_duplicates("key", keep="last").set_index("key")["value"]

    def campaign(self, seed):
        """A project with the default settings, from no labels. It has no model of its last batch yet."""
        folder = Folder(self.folder / f"seed-{seed}")
        if not folder.holds(STATE):
            self._rehearsal.create(folder, {"seed": seed, "annotation.preannotate": False})
        workspace = Workspace(folder)
        annotator = self._rehearsal.annotator(workspace)
        for k in BATCHES[len(workspace.state.rounds) :]:
            if workspace.state.rounds:
                pull(workspace, annotator)
                retrain(workspace, None, [], arms=False)
            acquire(workspace, workspace.settings, k, annotator)
        pull(workspace, annotator)
        return workspace

    def accuracy(self, workspace, model):
        predicted = model.predict_all(self._held_out)["value"].map(workspace.task.classes)
        return float(np.mean(predicted == self._held_out["label"]))
