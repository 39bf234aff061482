"""The whole loop in one call, with a simulated annotator who knows the hidden labels."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from alloop.annotation.base import Channel
from alloop.annotation.files import FileChannel
from alloop.annotation.simulated import SimulatedChannel
from alloop.errors import AlloopError
from alloop.ingest.write import write_table
from alloop.loop.acquire import acquire
from alloop.loop.pull import record
from alloop.loop.retrain import retrain
from alloop.loop.sources import open_source, with_labels
from alloop.loop.status import status
from alloop.loop.workspace import Workspace
from alloop.project import Project
from alloop.results import Acquired, Result, Status
from alloop.settings import Settings
from alloop.store.folder import Folder
from alloop.store.schema import TEST, TRAIN
from alloop.store.snapshot import ItemState
from alloop.store.tables import to_arrow
from alloop.studio.local import LocalStudio
from alloop.tasks import task_class
from alloop.tasks.base import Task
from alloop.wording import count

OPEN_BATCH = 20


@dataclass(frozen=True)
class Demonstrated(Result):
    folder: str
    status: Status
    open_batch: Acquired | None


def run_demo(
    folder: Path,
    settings: Settings,
    data: Path | None,
    *,
    rounds: int,
    k: int,
    studio: bool,
    say: Callable[[str], None],
) -> Demonstrated:
    task = task_class(settings.task)(settings, {})
    rows = _labelled_rows(task, data)
    truth = dict(zip(rows["key"], rows["value"], strict=True))
    workspace = _project_without_labels(folder, task, rows)
    say(
        f"Made a project in {folder}: {count(len(rows), 'row')} of {data or 'synthetic data'}, labels hidden."
    )

    simulated = SimulatedChannel(workspace.task, truth)
    channel: Channel = simulated
    if studio:
        # Always the local server: a demonstration has no business on the user's own.
        from alloop.annotation.label_studio import LabelStudioChannel
        from alloop.studio.client import Client, local_server

        LocalStudio().start()
        client = Client(local_server())
        channel = LabelStudioChannel(workspace.task, f"alloop: {folder.resolve().name}", client)
    with workspace.folder.writing():
        record(
            workspace,
            simulated.answer(workspace.snapshot, workspace.snapshot.having(ItemState.UNLABELED, TEST)),
        )
        for number in range(1, rounds + 1):
            left = len(workspace.snapshot.having(ItemState.UNLABELED, TRAIN))
            if left <= OPEN_BATCH and number > 1:
                break
            acquire(workspace, workspace.settings, min(k, max(left - OPEN_BATCH, left // 2, 1)), channel)
            if studio:
                simulated.work_in_studio(client, workspace.snapshot)
            result = retrain(workspace, record(workspace, channel.collect(workspace.snapshot)), [])
            score = f", {task.metric} {result.metrics[task.metric]:.1%}" if result.metrics else ""
            say(f"Round {number}: {count(result.labels, 'label')} from the simulated annotator{score}")
        open_batch = None
        if len(workspace.snapshot.having(ItemState.UNLABELED)):
            yours = channel if studio else FileChannel(workspace.task, folder / "batch.csv")
            open_batch = acquire(workspace, workspace.settings, OPEN_BATCH, yours)
    return Demonstrated(str(folder), status(workspace), open_batch)


def _labelled_rows(task: Task, data: Path | None) -> pd.DataFrame:
    with TemporaryDirectory() as scratch:
        if data is None:
            data = Path(scratch, "synthetic.parquet")
            write_table(to_arrow(task.synthetic_data(task.settings.seed)), data)
        rows = with_labels(open_source(data, task, None), task, []).dropna(subset="value")
    if rows["key"].nunique() < 10:
        raise AlloopError(
            f"{data} has {count(len(rows), 'row')} with a {task.answer_column}, and the simulated annotator "
            "needs at least 10 different ones. If they are in another column, name it: `--label-column`."
        )
    return rows


def _project_without_labels(folder: Path, task: Task, rows: pd.DataFrame) -> Workspace:
    items = folder / "items.parquet"
    if folder.exists() and any(folder.iterdir()):
        raise AlloopError(f"{folder} is not empty. Name a new folder for the demonstration with `-C`.")
    folder.mkdir(parents=True, exist_ok=True)
    write_table(to_arrow(rows[["id", *task.content_columns]]), items)
    Project(folder).init(
        items,
        task=task.settings.task,
        labels=list(task.classes.values()),
        encoder=task.settings.model.encoder,
        seed=task.settings.seed,
    )
    return Workspace(Folder(folder))
