"""A trained model that stands alone, as `alloop export --model DIR` writes it."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from alloop.errors import UsageError
from alloop.hashing import content_key
from alloop.loop.standalone import MODEL, read_manifest
from alloop.models.merged import with_merges
from alloop.tasks import task_class
from alloop.tasks.base import Surroundings


class Predictor:
    """Needs neither the project nor a network. A failure raises `AlloopError`."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        root = Path(folder).absolute()
        manifest = read_manifest(root)
        self._task = task_class(manifest.settings.task)(manifest.settings, manifest.classes)
        self._scratch = TemporaryDirectory(prefix="alloop-")
        self._learner = self._task.learner(Surroundings(root, Path(self._scratch.name), _no_pool))
        self._model = with_merges(self._learner.load(root / MODEL), manifest.merged)
        self.classes = list(manifest.classes.values())

    def predict(
        self, items: str | Mapping[str, str] | Iterable[str | Mapping[str, str]] | pd.DataFrame
    ) -> pd.DataFrame:
        """`prediction`, `confidence` and `uncertainty` for each item, as `alloop predict` gives them.

        An item is a text, or for QA a mapping with `question` and `context`. A data frame has those columns,
        or `text`, and its index is kept.
        """
        frame = self._frame(items)
        content = frame.reset_index(drop=True)
        content["key"] = pd.array(list(map(content_key, self._task.identities(content))), "str")
        predicted = self._model.predict_all(content)
        shown = list(map(self._task.display, predicted["value"], content.to_dict("records")))
        answers = predicted.assign(prediction=pd.array(shown, "str")).set_axis(frame.index)
        answers.attrs["notes"] = self._learner.notes()
        return answers[["prediction", "confidence", "uncertainty"]]

    def _frame(self, items: object) -> pd.DataFrame:
        columns = list(self._task.content_columns)
        if isinstance(items, pd.Series):
            items = items.to_frame(columns[0])
        if not isinstance(items, pd.DataFrame):
            many = items if isinstance(items, Iterable) and not isinstance(items, str | Mapping) else [items]
            rows = [item if isinstance(item, Mapping) else {columns[0]: item} for item in many]
            items = pd.DataFrame(rows, columns=columns, dtype=object)
        frame = items.reindex(columns=columns)
        for name in columns:
            for place, cell in frame[name].items():
                if not isinstance(cell, str):
                    wanted = " and ".join(f"`{column}`" for column in columns)
                    raise UsageError(f"Item {place!r} has no `{name}`. Each item needs {wanted}, as text.")
        return frame.astype("str")


def _no_pool(size: int) -> pd.DataFrame:
    raise AssertionError("Only training reads the pool, and a Predictor never trains.")
