"""Predicts with a model that `alloop export --model DIR` has written, without its project."""

import os
import shutil
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from pydantic import StrictInt

from alloop.arguments import checked
from alloop.errors import UsageError, explaining_os_errors
from alloop.files.records import storable
from alloop.frames import Content
from alloop.hardware import Hardware, using
from alloop.models.base import Resources
from alloop.models.cache.layout import Cache
from alloop.models.confidence import ConfidenceMap
from alloop.notes import noted
from alloop.nouns import use_nouns
from alloop.serving.manifest import GRAPHS, MODEL, read_manifest
from alloop.serving.passages import passage_column
from alloop.serving.probabilities import class_columns, require_classes
from alloop.serving.rule import read_rule, routes
from alloop.tasks import task_class


class Predictor:
    """An exported model, which needs neither its project nor a network.

    Loading takes seconds, so make one `Predictor` and reuse it. Threads can share it. A call that fails
    raises `AlloopError`.

    Attributes:
        classes: The names of the model's classes.

    Example:
        >>> predictor = Predictor("tickets-model")
        >>> predictor.predict(["I was charged twice", "Where is my parcel?"])
    """

    @checked
    def __init__(
        self, folder: str | os.PathLike[str], *, device: str = "auto", threads: StrictInt | None = None
    ) -> None:
        """Load the model.

        Args:
            folder: A folder that `alloop export --model` or `Project.export_model` wrote.
            device: Where the model runs: `cpu`, `mps`, `cuda` or `cuda:N`. `auto` takes a CUDA GPU if there
                is one.
            threads: The number of CPU threads to use. By default, all cores are used.
        """
        self._hardware = Hardware(device, threads)
        root = Path(folder).absolute()
        manifest = read_manifest(root)
        settings = manifest.settings.changed({"model.cache_gb": 0})
        self._task = task_class(settings.task)(settings, manifest.classes)
        self._scratch = TemporaryDirectory(prefix="alloop-")
        # Calls run one at a time, since they share the scratch folder and each uses every core anyway.
        self._lock = threading.Lock()
        self._cache = Cache(Path(self._scratch.name))
        if (root / GRAPHS).is_dir():
            shutil.copytree(root / GRAPHS, self._cache.encoders.folder, copy_function=shutil.copyfile)
        with using(self._hardware):
            resources = Resources(root, Path(self._scratch.name), _no_pool)
            self._model = self._task.load(resources, root / MODEL)
        self._model.merge_classes(manifest.merged)
        self._model.confidence_map = ConfidenceMap(**manifest.confidence_map)
        self._identity = manifest.identity
        self.classes = list(manifest.classes.values())

    @noted
    def predict(
        self,
        items: str | Mapping[str, str] | Iterable[str | Mapping[str, str]] | pd.DataFrame,
        *,
        probabilities: bool = False,
        routing: Mapping[str, Any] | None = None,
    ) -> pd.DataFrame:
        """Predict each item's label, as `alloop predict` does.

        Args:
            items: One item, several items, or a data frame with a row for each. An item is a text, or a
                mapping with the task's columns, such as `question` and `context`. A data frame has those
                columns, or `text`.
            probabilities: Whether to add a column `p_CLASS` with the probability of each class.
            routing: What `alloop route FILE --json` printed for this model, or the `attrs` of the result of
                `Project.route`. It adds the column `route`, which is `auto` or `human`.

        Returns:
            A data frame with the columns `prediction`, `confidence` and `uncertainty`. A model for a table's
            questions adds `NAME` and `NAME_confidence` for each. If `items` is a data frame, its index is
            kept. If some class rests on one passage of a text, `passage` quotes it.
        """
        use_nouns(self._task.nouns)
        rule = None if routing is None else read_rule(routing, self._identity)
        if probabilities:
            require_classes(self._task)
        frame = self._frame(items)
        content = frame.reset_index(drop=True)
        content["key"] = self._task.keys(content)
        with self._lock, using(self._hardware), explaining_os_errors():
            predicted = self._model.predict_all(content)
            each = class_columns(self._model, self._task, content) if probabilities else content[[]]
            if routing is not None:
                own = content[list(self._task.content_columns)]
                each = each.assign(route=routes(rule, self._model, own, predicted))
            each = each.join(passage_column(self._model, content, predicted["value"]))
            # A service may run for months, so no text's vector is kept.
            shutil.rmtree(self._cache.vectors_folder, ignore_errors=True)
        labels, values = self._task.labels, predicted["value"]
        shaped = labels.shaped(values)
        shown = (
            labels.display_all(values, content)
            if shaped is None
            else pd.Series(shaped.to_pylist(), dtype=object)
        )
        each = each.join(labels.spread(values, predicted, content))
        answers = (
            predicted[["confidence", "uncertainty"]].assign(prediction=shown).join(each).set_axis(frame.index)
        )
        return answers[["prediction", "confidence", "uncertainty", *each.columns]]

    def _frame(self, items: object) -> Content:
        """Turn any accepted form of items into a data frame with the task's content columns."""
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
        return frame.map(storable, where="").astype("str")


def _no_pool(size: int) -> Content:
    raise AssertionError("Only training reads the pool, and a Predictor never trains.")
