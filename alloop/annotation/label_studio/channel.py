"""The channel to Label Studio. It keeps the projects on the server in step with alloop's project."""

from collections.abc import Callable

import numpy as np

from alloop.annotation.base import Channel
from alloop.annotation.label_studio.collecting import ProjectReader, Reading
from alloop.annotation.label_studio.form import create_project, update_form
from alloop.annotation.label_studio.sending import as_tasks, deliver
from alloop.annotation.label_studio.tasks import identity, is_touched, link_name
from alloop.errors import AlloopError
from alloop.frames import Batch
from alloop.models.base import Model
from alloop.notes.batches import BatchNote
from alloop.store.log import Deletion, Entry, Event, latest_entries
from alloop.store.names import Source
from alloop.store.schema import Round, State, StudioLink
from alloop.store.snapshot import Snapshot, key_and_round
from alloop.studio.client import Client
from alloop.studio.server import LOCAL
from alloop.tasks.base import Task


class LabelStudioChannel(Channel):
    name = Source.LABEL_STUDIO

    def __init__(
        self, task: Task, title: str, client: Client, load_model: Callable[[], Model | None] | None = None
    ) -> None:
        """`load_model` gives the model that ranks further suggestions, for a form that offers several."""
        super().__init__(task)
        self._load_model = load_model
        self._title = title
        self.client = client
        self._readings: dict[StudioLink, Reading] = {}
        # The key and round of each withdrawn task that was kept because it has a draft.
        self.begun: set[tuple[str, int]] = set()

    def check(self, snapshot: Snapshot) -> None:
        self.task.form.config("")
        self.client.check()

    def open(self, state: State, *, review: bool) -> StudioLink:
        """Find or create the Label Studio project for a batch.

        Reviews have a project of their own. Otherwise whoever is next in the queue would settle a dispute.
        """
        link = self._latest_link(state, review=review)
        link = link if link and self.client.exists(link) else None
        # A run that was cut off may have made the project without recording it.
        marker = f"{'Reviews for the lead, sent' if review else 'Managed'} by alloop ({state.uid})."
        if not (link := link or self.client.find_project(marker)):
            title = (f"Reviews: {self._title}" if review else self._title)[:50].strip().ljust(3, "_")
            link = create_project(self.client, self.task, state, title, marker, review=review)
        if review and link not in state.review_links:
            state.review_links.append(link)
        update_form(self.client, self.task, state, link)
        # This must happen before an item that was removed and added again gets a new task.
        self._erase(state)
        return link

    def _erase(self, state: State) -> None:
        """Delete the tasks of the items that have been removed from the project."""
        keys = set(state.erasing.get(self.client.server.name, []))
        for link in filter(self.client.exists, self._links(state) if keys else []):
            tasks = self.client.tasks(link)
            self.client.delete_tasks(link, [t["id"] for t in tasks if identity(t)[0] in keys])
        state.erasing.pop(self.client.server.name, None)

    def follow(self, state: State, snapshot: Snapshot) -> None:
        for link in filter(None, (self._latest_link(state, review=review) for review in (False, True))):
            update_form(self.client, self.task, state, link)
        self._erase(state)
        withdrawn = set(key_and_round(snapshot.log[snapshot.log["event"] == Event.WITHDRAW]))
        # The server offers a task again once its annotation is deleted. That is needless if the label was
        # kept.
        kept = latest_entries(snapshot.log).loc[lambda entries: entries["deletion"] == Deletion.KEPT]
        needless = withdrawn | set(key_and_round(kept))
        while self._readings:
            link, (fingerprint, listed, sample, tasks) = self._readings.popitem()
            unwanted = {task["id"] for task in tasks if identity(task) in needless and not is_touched(task)}
            self.client.delete_tasks(link, sorted(unwanted), unless_answered=True)
            self.begun |= withdrawn & {identity(task) for task in tasks if task["draft_exists"]}
            state.pulled[link_name(link)], state.witnesses[link_name(link)] = fingerprint, sample
            if listed:
                state.listed[link_name(link)] = listed

    def _links(self, state: State) -> list[StudioLink]:
        links = [round_.studio for round_ in state.rounds if round_.studio]
        return [link for link in dict.fromkeys(links) if link.server == self.client.server.name]

    def _latest_link(self, state: State, *, review: bool) -> StudioLink | None:
        links = [link for link in self._links(state) if (link in state.review_links) == review]
        return links[-1] if links else None

    def send(self, items: Batch, round_: Round, *, again: bool) -> str:
        tasks = as_tasks(self.task, items, self._likeliest(items), round_)
        return deliver(self.client, round_, items, tasks, again=again)

    def _likeliest(self, items: Batch) -> list[list[str]]:
        """Return the values to offer for each item.

        Items without a `suggestion`, such as test items, get none.
        """
        suggested, most = items[items["suggestion"].notna()], self.task.form.most_offered
        ranked = suggested[["suggestion"]].to_numpy(object)
        if most > 1 and len(suggested) and self._load_model and (model := self._load_model()):
            # The stored suggestion comes first, even if a later model finishes an interrupted batch.
            ranked = np.hstack([ranked, model.likeliest(suggested).values])
        offers = dict(zip(suggested["key"], ranked, strict=True))
        return [list(dict.fromkeys(offers.get(key, [])))[:most] for key in items["key"]]

    def collect(self, snapshot: Snapshot) -> list[Entry]:
        collected: list[Entry] = []
        links, rounds = self._links(snapshot.state), snapshot.state.rounds
        # If a batch was interrupted here and then sent through another channel, that channel collects it.
        here = [round_.number for round_ in rounds if round_.to == self.name]
        out = snapshot.waiting.loc[lambda items: items["round"].isin(here)]
        for round_ in rounds:
            if round_.studio and round_.studio not in links and (out["round"] == round_.number).any():
                there, used = map(_server_words, (round_.studio.server, self.client.server.name))
                note = BatchNote.ON_OTHER_SERVER.tell(round=round_.number, there=there, used=used)
                if not links:
                    raise AlloopError(str(note))
        for link in links:
            sent = [round_.number for round_ in rounds if round_.studio == link and round_.sent]
            out_there = out[out["round"].isin(sent)]
            if reading := ProjectReader(self.task, self.client, link, snapshot, out_there, collected).read():
                self._readings[link] = reading
        return collected


def _server_words(name: str) -> str:
    return "the local Label Studio" if name == LOCAL else name
