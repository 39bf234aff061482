"""An open project together with its model."""

from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from alloop.errors import AlloopError
from alloop.loop.store import Store
from alloop.models.base import Learner, Model, Resources
from alloop.models.confidence import ConfidenceMap
from alloop.store.tables import Pinned

if TYPE_CHECKING:
    from alloop.loop.trials import Trials


class Workspace(Store):
    """A `Store` that can also make the learner, load the model, and train on subsets of the labels."""

    @property
    def cache(self) -> Path:
        return self.folder.root / Path(self.settings.model.cache).expanduser()

    @property
    def resources(self) -> Resources:
        return Resources(self.folder.root, self.cache, lambda size: self.snapshot.pool_sample(size))

    @cached_property
    def learner(self) -> Learner:
        return self.task.learner(self.resources)

    def trials(self, changes: dict[str, Any] | None = None) -> "Trials":
        """Return the means to train on the labels as they are now, with any `changes` to the settings."""
        from alloop.loop.trials import Trials  # This loads scipy, which the quick commands do not need.

        if not changes:
            return Trials(self.snapshot, self.task, self.learner, self.resources)
        classes = self.task.classes
        task = type(self.task)(self.settings.changed(changes), dict(classes.names), classes.history)
        return Trials(self.snapshot, task, task.learner(self.resources), self.resources)

    def model(self) -> Model | None:
        """Load the trained model. Before any training, return the learner's starting model, if it has one."""
        if self.state.model is None:
            return self.learner.starting_model()
        model = self._load(self.folder.root / self.state.model.folder)
        model.merge_classes(self.state.class_history.merged)
        model.confidence_map = ConfidenceMap(**self.state.model.confidence_map)
        return model

    def require_model(self) -> Model:
        if self.state.erased_model and len(self.snapshot.training_items):
            raise AlloopError("`remove` deleted the model. Run `alloop retrain` to train a new one.")
        if (model := self.model()) is None:
            raise AlloopError("There is no model yet. Once there are labels, run `alloop retrain`.")
        return model

    def model_to_deliver(self) -> Model:
        """Load the model for output that leaves the project. It must owe nothing to an excluded annotator."""
        trained, snapshot = self.state.model, self.snapshot
        if trained and snapshot.has_excluded_since(trained.excluded) and snapshot.model_is_stale:
            raise AlloopError(
                "The model has learned from answers that are now `excluded`. Run `alloop retrain`."
            )
        return self.require_model()

    def _load(self, folder: Path) -> Model:
        try:
            return self.learner.load(folder)
        except AlloopError:
            pinned = [file for file in self.snapshot.model_files if isinstance(file, Pinned)]
            if all((folder / file.path.name).exists() for file in pinned):
                raise
        # A `retrain` has replaced the model since the snapshot was taken.
        with TemporaryDirectory(prefix="alloop-", ignore_cleanup_errors=True) as copy:
            for file in pinned:
                file.copy_to(Path(copy))
            return self.learner.load(Path(copy))
