"""Runs the whole loop in one call, with a simulated annotator who knows the hidden labels."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from alloop.annotation.base import Channel
from alloop.annotation.files import FileChannel
from alloop.errors import AlloopError, UsageError
from alloop.files.read import Input
from alloop.files.write import write_table
from alloop.loop.rounds.acquire import acquire
from alloop.loop.rounds.pull import record
from alloop.loop.simulation.oracle import Oracle
from alloop.loop.status import status
from alloop.loop.training.retrain import retrain
from alloop.notes import collecting, noted, told
from alloop.nouns import worded
from alloop.results import Acquired, Result, Status
from alloop.settings import Settings
from alloop.store.names import ItemState, Lane
from alloop.store.tables import to_arrow
from alloop.studio.local import LocalStudio
from alloop.tasks import task_class
from alloop.wording import count, metric_name

OPEN_BATCH = 20
ROUND_SHARE = 0.4  # the size of a round, as a share of the task's usual batch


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
    sheet: str | None = None,
    rounds: int,
    k: int | None,
    studio: bool,
    say: Callable[[str], None],
) -> Demonstrated:
    """Make a project in `folder`, simulate some rounds, and leave one batch open for the user."""
    if folder.exists() and any(folder.iterdir()):
        raise AlloopError(f"{folder} is not empty. Name a new folder for the demonstration with `-C`.")
    with collecting():  # The result keeps the notes about the data, but not those of the simulated rounds.
        oracle, about_data = _oracle(settings, data, sheet), told()
    if studio:
        LocalStudio().start()
    workspace, simulated = oracle.open(folder, {})
    task, source = workspace.task, f"{count(len(oracle.pool), 'row')} of {data or 'synthetic data'}"
    say(f"Made a project in {folder} from {source}, with the {worded('labels')} hidden.")

    k = k or round(ROUND_SHARE * task.usual_batch)
    channel: Channel = simulated
    if studio:
        # A demonstration always uses the local server, so that it leaves nothing on the user's own.
        from alloop.annotation.label_studio.channel import LabelStudioChannel
        from alloop.studio.client import Client
        from alloop.studio.server import local_server

        client = Client(local_server())
        channel = LabelStudioChannel(
            workspace.task, f"alloop: {folder.resolve().name}", client, workspace.require_model
        )
    with workspace.folder.writing():
        for number in range(1, rounds + 1):
            left = len(workspace.snapshot.having(ItemState.UNLABELED, Lane.TRAIN))
            if left <= OPEN_BATCH and number > 1:
                break
            acquire(workspace, workspace.settings, min(k, max(left - OPEN_BATCH, left // 2, 1)), channel)
            if studio:
                simulated.work_in_studio(client, workspace.snapshot)
            result = retrain(workspace, record(workspace, channel.collect(workspace.snapshot)))
            score = (
                f", {metric_name(task.metric.name)} {result.metrics[task.metric.name]:.1%}"
                if result.metrics
                else ""
            )
            say(f"Round {number}: {count(result.labels, 'label')} from the simulated annotator{score}")
        open_batch = None
        if len(workspace.snapshot.having(ItemState.UNLABELED)):
            yours = channel if studio else FileChannel(workspace.task, Input(folder / "batch.csv"))
            open_batch = noted(acquire)(workspace, workspace.settings, OPEN_BATCH, yours)
    return Demonstrated(str(folder), noted(status)(workspace), open_batch, notes=about_data)


def _oracle(settings: Settings, data: Path | None, sheet: str | None) -> Oracle:
    """Read the labelled `data`, or else generate the task's synthetic data."""
    if data:
        return Oracle.read(settings, data, sheet=sheet)
    if settings.questions:
        raise UsageError(
            "`--questions` needs the texts and their answers too. Name that table with `--data`."
        )
    with TemporaryDirectory() as scratch:
        path, task = Path(scratch, "synthetic.parquet"), task_class(settings.task)
        write_table(to_arrow(task.synthetic_data(settings.seed)), path)
        return Oracle.read(settings.changed(task.synthetic_settings), path, sheet=sheet)
