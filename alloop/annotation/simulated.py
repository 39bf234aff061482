"""An annotator that already knows the answers, for demonstrations and measurements."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from alloop.annotation.base import Channel
from alloop.frames import Batch, Items
from alloop.progress import progress
from alloop.store.log import Entry
from alloop.store.names import Source
from alloop.store.schema import Round
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task

if TYPE_CHECKING:
    from alloop.studio.client import Client


class SimulatedChannel(Channel):
    name = Source.SIMULATED

    def __init__(self, task: Task, truth: Mapping[str, str]) -> None:
        """`truth` maps each item's key to its value. Items that are not in it are skipped."""
        super().__init__(task)
        self._truth = truth

    def check(self, snapshot: Snapshot) -> None:
        """Do nothing, since the simulated annotator is always available."""

    def send(self, items: Batch, round_: Round, *, again: bool) -> str:
        return "the simulated annotator"

    def collect(self, snapshot: Snapshot) -> list[Entry]:
        return self.answer(snapshot, snapshot.waiting)

    def answer(self, snapshot: Snapshot, items: Items) -> list[Entry]:
        """Return a label or a skip for each of these items."""
        return [
            self.entry(item, f"{item['round']}/{item['key']}", self._truth.get(item["key"]), "simulated")
            for item in snapshot.with_content(items).to_dict("records")
        ]

    def work_in_studio(self, client: "Client", snapshot: Snapshot) -> None:
        """Answer the latest round's tasks on the server, one by one, as a person would."""
        latest = snapshot.state.rounds[-1]
        assert latest.studio is not None
        tasks = [task for task in client.tasks(latest.studio, latest.number) if not task["annotations"]]
        with progress("Simulated annotator at work", len(tasks)) as advance:
            for task in tasks:
                client.annotate(
                    task["id"], self.task.form.to_result(self._truth[task["data"]["key"]], task["data"])
                )
                advance(1)
