"""An open project together with its model."""

from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from alloop.errors import AlloopError
from alloop.loop.sources.coverage import ordinary_suggestions
from alloop.loop.store import Store
from alloop.models.base import Learner, Model, Resources
from alloop.models.confidence import ConfidenceMap
from alloop.nouns import worded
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
        model.alone.confidence_map = ConfidenceMap(**self.state.model.confidence_map)
        if model is not model.alone:
            model.confidence_map = ConfidenceMap(**self.state.model.together_map)
        return model

    def require_model(self) -> Model:
        if self.state.erased_model and len(self.snapshot.training_items):
            raise AlloopError("`remove` deleted the model. Run `alloop retrain` to train a new one.")
        if (model := self.model()) is None:
            step = "Run" if self.state.suggested else "Once there are labels, run"
            raise AlloopError(worded(f"There is no model yet. {step} `alloop retrain`."))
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
            return self._read(folder)
        except AlloopError:
            pinned = [file for file in self.snapshot.model_files if isinstance(file, Pinned)]
            if all(file.path.exists() for file in pinned):
                raise
        # A `retrain` has replaced the model since the snapshot was taken.
        with TemporaryDirectory(prefix="alloop-", ignore_cleanup_errors=True) as copy:
            for file in pinned:
                (place := Path(copy, file.path.parent.relative_to(folder))).mkdir(exist_ok=True)
                file.copy_to(place)
            return self._read(Path(copy))

    def _read(self, folder: Path) -> Model:
        if not (self.state.model and self.state.model.sources):
            return self.learner.load(folder)
        from alloop.loop.sources.together import Together  # This loads torch, as loading any model does.

        return Together.load(folder, self.learner.load, self.task, ordinary_suggestions(self.snapshot))
