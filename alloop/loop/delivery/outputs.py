"""The command `predict`, and the shaping of predictions into a row for every id that the user gave."""

import sys
from collections.abc import Iterable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from alloop.annotation.files import FileChannel
from alloop.errors import AlloopError
from alloop.files.read import Input
from alloop.files.write import FORMATS, SHEETS, check_writable, write_table
from alloop.frames import Keyed, Scored, places
from alloop.loop.delivery.alone import tell_predicted_alone
from alloop.loop.delivery.own_columns import as_frame, output_names, own_columns
from alloop.loop.delivery.probabilities import tell_calibration
from alloop.loop.forecast import forecast
from alloop.loop.intake.originals import refuse_kept
from alloop.loop.intake.user_files import UserFile, open_file
from alloop.loop.scoring import Scorer, scorer, with_passages
from alloop.loop.sources.lookup import Suggestions
from alloop.loop.store import Store
from alloop.loop.workspace import Workspace
from alloop.models.base import sliced
from alloop.notes.delivery import DeliveryNote
from alloop.notes.files import FileNote
from alloop.notes.training import TrainingNote
from alloop.nouns import worded
from alloop.serving.passages import PASSAGE
from alloop.serving.probabilities import PREFIX, class_columns, require_classes
from alloop.store.names import ItemState
from alloop.store.snapshot import Snapshot
from alloop.store.tables import to_arrow
from alloop.tasks.base import Task
from alloop.tasks.labels import Labels

# Starts the name of a column from `Labels.spread`, which a user chose and so could clash with one of ours.
_SPREAD = "spread: "


class Output(NamedTuple):
    """A row for every id that the user gave, which `delivered` finishes."""

    table: pd.DataFrame  # from `for_every_id`
    own: pa.Table  # the content and the user's other columns, which stay in Arrow so that no type is lost
    own_names: list[str]  # what those columns are called in the output

    @classmethod
    def of(cls, table: pd.DataFrame, store: Store, file: UserFile | None) -> "Output":
        own = own_columns(store.snapshot.pool, store.task, file, table.index)
        names = output_names(store.task, own, _as_written(table).columns)
        return cls(table.reset_index(drop=True), own, names)


def _as_written(table: pd.DataFrame) -> pd.DataFrame:
    """Keep the columns of an `Output` that users get, under the names that they see."""
    return table.drop(columns="predicted").rename(columns=lambda name: name.removeprefix(_SPREAD))


def safe_path(
    snapshot: Snapshot,
    task: Task,
    name: str | PathLike[str],
    read: Input | None = None,
    formats: Sequence[str] = FORMATS,
) -> Path:
    """Check that `name` can be written without overwriting anything that cannot be made again."""
    check_writable(path := Path(name), formats)
    refuse_kept(snapshot.root, task.settings.data, path, *([read.path] if read else []))
    if FileChannel(task, Input(path)).holds_unpulled_answers(snapshot):
        raise AlloopError(f"{path} exists, and holds answers. First run `alloop pull --from {path}`.")
    return path


def predict(workspace: Workspace, named: Input | None, *, probabilities: bool = False) -> Output:
    """Predict the `named` file, or else the pool's unlabeled items."""
    snapshot, task = workspace.snapshot, workspace.task
    if probabilities:
        require_classes(task)
    file, model = open_file(named, task) if named else None, workspace.model_to_deliver()
    if snapshot.state.model and snapshot.state.model.sources:
        from alloop.loop.sources.together import using  # This loads torch.

        model = using(model, Suggestions.of(snapshot.suggestions))
    score = with_passages(scorer(model, task, None), model)
    answers = predict_items(snapshot, task, file, score, model.chunk_size)
    tell_predicted_alone(snapshot.state.model, model, answers, file)
    if probabilities and len(answers):
        pooled = snapshot.chunks(answers.index, model.chunk_size, "Predicting")
        chunks = [file.rows.loc[answers.index]] if file else pooled
        answers = answers.join(pd.concat(class_columns(model, task, chunk) for chunk in chunks))
        tell_calibration(snapshot, model, task)
    rows = file.rows if file else snapshot.pool.rows
    table = for_every_id(rows, answers, [name for name in answers.columns if name.startswith(PREFIX)])
    DeliveryNote.BLANK_ROWS.tell_if_any(file.blank.sum() if file else 0)
    return Output.of(table, workspace, file)


def predict_items(
    snapshot: Snapshot, task: Task, file: UserFile | None, score: Scorer, chunk_size: int
) -> Scored:
    """Predict and score each distinct item of the `file`, or else of the pool's unlabeled items."""
    if snapshot.state.model and snapshot.model_is_stale:
        DeliveryNote.MODEL_IS_STALE.tell(inputs=worded(snapshot.newer_than_model))
    if (trained := snapshot.state.model) and not (trained.labels or len(snapshot.test_items)):
        TrainingNote.NOTHING_CHECKED.tell()
    if file:
        items = file.rows.drop_duplicates("key")
        chunks: Iterable[pd.DataFrame] = sliced(items, chunk_size, "Predicting")
    else:
        answered = snapshot.items["state"].isin([ItemState.LABELED, ItemState.NO_CLASS])
        items = snapshot.items.loc[~answered, ["key"]]
        chunks = snapshot.chunks(items.index, chunk_size, "Predicting")
    forecast(snapshot, items, score, can_sample=False)

    # The arrays are filled in place, since many small results between large ones would fragment the memory.
    numbers = {name: np.empty(len(items)) for name in ("confidence", "uncertainty", "score")}
    texts, done = {"predicted": list[str](), "prediction": list[str]()}, 0
    spread = []
    for chunk in chunks:
        scored = score(chunk)
        spread.append(task.labels.spread(scored["predicted"], scored, chunk))
        scored["prediction"] = task.labels.display_all(scored["predicted"], chunk)
        if PASSAGE in scored:
            texts.setdefault(PASSAGE, [])
        for name, column in numbers.items():
            column[done : done + len(chunk)] = scored[name]
        for name, cells in texts.items():
            cells += map(sys.intern, scored[name].tolist())
        done += len(chunk)
    strings = {name: pd.array(cells, "str") for name, cells in texts.items()}
    no_rows = pd.DataFrame(columns=["predicted", *task.content_columns])  # It still gives the columns.
    further = pd.concat(spread or [task.labels.spread(no_rows["predicted"], no_rows, no_rows)])
    further = further.add_prefix(_SPREAD).set_axis(items.index)
    return pd.concat([items[["key"]].assign(**numbers, **strings), further], axis=1)


def for_every_id(rows: Keyed, answers: Scored, more: Sequence[str] = ()) -> pd.DataFrame:
    """Return a row for each of the `rows` whose item has an answer, copies included, with `more` columns."""
    spread = (name for name in answers.columns if name.startswith(_SPREAD))
    columns = [
        "prediction",
        "confidence",
        "uncertainty",
        *more,
        *{PASSAGE} & {*answers},
        *spread,
        "predicted",
    ]
    found = places(rows["key"], answers["key"])
    table = answers[columns].iloc[found[found >= 0]].set_axis(rows.index[found >= 0])
    table.insert(0, "id", rows.loc[found >= 0, "id"].array)
    return table


def delivered(output: Output, labels: Labels, path: Path | None, named: Input | None) -> pd.DataFrame:
    """Give each `prediction` its task's own type, append the user's columns, and write to any `path`."""
    table, shaped = _as_written(output.table), labels.shaped(output.table["predicted"])
    if path:
        written = to_arrow(table)
        if shaped is not None and path.suffix.lower() not in SHEETS:  # A sheet's cells cannot hold lists.
            written = written.set_column(1, "prediction", shaped)
        own = _fitting(output.own.rename_columns(output.own_names), path)
        write_table(pa.table(written.columns + own.columns, written.column_names + own.column_names), path)
    if shaped is not None:
        table = table.assign(prediction=pd.Series(shaped.to_pylist(), table.index, object))
    frame = named.frame if named and named.frame is not None and len(named.frame) == len(table) else None
    table = pd.concat([table, as_frame(output.own, output.own_names, frame)], axis=1)
    return table if frame is None else _indexed_like(frame, table)


def _fitting(own: pa.Table, path: Path) -> pa.Table:
    """Leave out the user's columns that a workbook cannot hold, so that the predictions are still written."""
    if path.suffix.lower() != ".xlsx":
        return own
    from alloop.files.formats.workbook_writer import overlong_columns  # openpyxl is slow to import

    if names := overlong_columns(own):
        FileNote.SHEET_LACKS_COLUMNS.tell(names=names, path=path)
    return own.drop_columns(names)


def _indexed_like(frame: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Give the rows the data frame's own index and ids, and the type of its labels if those are numbers."""
    rows = rows.set_axis(frame.index)
    if "id" in frame and frame["id"].notna().all():
        rows["id"] = frame["id"].array
    if "label" in frame and is_numeric_dtype(frame["label"]) and frame["label"].notna().any():
        kind = (
            {"true": True, "false": False}.get
            if is_bool_dtype(frame["label"])
            else partial(pd.to_numeric, errors="coerce")
        )
        if (cast := rows["prediction"].astype("str").map(kind)).notna().all():
            rows["prediction"] = cast
    return rows
