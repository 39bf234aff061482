"""The whole loop in one call, with a simulated annotator who knows the hidden labels."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from alloop.annotation.base import Channel
from alloop.annotation.files import FileChannel
from alloop.errors import AlloopError
from alloop.ingest.write import write_table
from alloop.loop.acquire import acquire
from alloop.loop.pull import record
from alloop.loop.rehearsal import Rehearsal
from alloop.loop.retrain import retrain
from alloop.loop.status import status
from alloop.results import Acquired, Result, Status
from alloop.settings import Settings
from alloop.store.schema import TRAIN
from alloop.store.snapshot import ItemState
from alloop.store.tables import to_arrow
from alloop.studio.local import LocalStudio
from alloop.tasks import task_class
from alloop.wording import count, metric_name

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
    if folder.exists() and any(folder.iterdir()):
        raise AlloopError(f"{folder} is not empty. Name a new folder for the demonstration with `-C`.")
    rehearsal = _rehearsal(settings, data)
    if studio:
        LocalStudio().start()
    workspace, simulated = rehearsal.open(folder, {})
    task, source = workspace.task, f"{count(len(rehearsal.pool), 'row')} of {data or 'synthetic data'}"
    say(f"Made a project in {folder} from {source}, with the labels hidden.")

    channel: Channel = simulated
    if studio:
        # Always the local server: a demonstration has no business on the user's own.
        from alloop.annotation.label_studio import LabelStudioChannel
        from alloop.studio.client import Client, local_server

        client = Client(local_server())
        channel = LabelStudioChannel(workspace.task, f"alloop: {folder.resolve().name}", client)
    with workspace.folder.writing():
        for number in range(1, rounds + 1):
            left = len(workspace.snapshot.having(ItemState.UNLABELED, TRAIN))
            if left <= OPEN_BATCH and number > 1:
                break
            acquire(workspace, workspace.settings, min(k, max(left - OPEN_BATCH, left // 2, 1)), channel)
            if studio:
                simulated.work_in_studio(client, workspace.snapshot)
            result = retrain(workspace, record(workspace, channel.collect(workspace.snapshot)), [])
            score = (
                f", {metric_name(task.metric)} {result.metrics[task.metric]:.1%}" if result.metrics else ""
            )
            say(f"Round {number}: {count(result.labels, 'label')} from the simulated annotator{score}")
        open_batch = None
        if len(workspace.snapshot.having(ItemState.UNLABELED)):
            yours = channel if studio else FileChannel(workspace.task, folder / "batch.csv")
            open_batch = acquire(workspace, workspace.settings, OPEN_BATCH, yours)
    return Demonstrated(str(folder), status(workspace), open_batch, notes=rehearsal.notes)


def _rehearsal(settings: Settings, data: Path | None) -> Rehearsal:
    if data:
        return Rehearsal.read(settings, data)
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "synthetic.parquet")
        write_table(to_arrow(task_class(settings.task).synthetic_data(settings.seed)), path)
        return Rehearsal.read(settings, path)
