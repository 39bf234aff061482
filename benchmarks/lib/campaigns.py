"""Runs the real loop on a project, with a simulated annotator who knows every item's true label."""

from dataclasses import dataclass

from alloop.annotation.simulated import SimulatedChannel
from alloop.loop.rounds.acquire import acquire
from alloop.loop.rounds.pull import pull
from alloop.loop.simulation.oracle import Oracle
from alloop.loop.training.retrain import retrain
from alloop.loop.workspace import Workspace
from alloop.settings import Settings
from alloop.store.folder import Folder
from lib.projects import fresh, new_project, usual_changes, workspace_in

# The simulated annotator does not look at the model's answers, so working them out would only take time.
NO_PREANNOTATION = {"annotation.preannotate": False}


def read_oracle(options, changes, *files):
    """Read a labelled pool, and perhaps a test file, for projects with these `changes` to the settings."""
    return Oracle.read(Settings().changed(usual_changes(options) | changes), *files)


def train(workspace, curve=False):
    """Retrain the model. Without `curve`, leave out the further fits that the curve and the gain need."""
    return retrain(workspace, arms=curve)


@dataclass
class Campaign:
    """It keeps the project open between steps, which `Project` does not, so that texts are read only once."""

    workspace: Workspace
    annotator: SimulatedChannel

    @classmethod
    def of_oracle(cls, oracle, folder, changes):
        """Start from the oracle's pool with no labels at all, so that test labels come with the batches."""
        oracle.create(Folder(folder), changes)
        workspace = workspace_in(folder)
        return cls(workspace, oracle.annotator(workspace.task))

    @classmethod
    def of_rows(cls, options, rows, truth, changes=None, **init):
        """Start as a user would, with `init` on these rows. `truth` has each row's class."""
        project = new_project(options, fresh(options, "campaign"), rows, changes, **init)
        workspace = workspace_in(project.folder)
        task = workspace.task
        values = dict(zip(task.keys(rows), truth.map(task.classes.answer), strict=True))
        return cls(workspace, SimulatedChannel(task, values))

    def send(self, k, **changes):
        """Pick a batch of k items, with these `changes` to the settings under `[acquire]`."""
        changes = {f"acquire.{name}": value for name, value in changes.items()}
        acquire(self.workspace, self.workspace.settings.changed(changes), k, self.annotator)

    def pull(self):
        pull(self.workspace, self.annotator)

    def train(self, curve=False):
        return train(self.workspace, curve)

    def round(self, k, curve=False, **changes):
        """Pick a batch, have it answered, and retrain."""
        self.send(k, **changes)
        self.pull()
        return self.train(curve)

    def label(self, k, batches):
        """Have so many batches of k answered. The model is retrained between them, but not after the last."""
        for number in range(batches):
            if number:
                self.train()
            self.send(k)
            self.pull()
