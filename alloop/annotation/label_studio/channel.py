"""The channel that the loop talks to. It keeps the projects on the server in step with alloop's own."""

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
from alloop.studio.client import LOCAL, Client
from alloop.tasks.base import Task


class LabelStudioChannel(Channel):
    name = Source.LABEL_STUDIO

    def __init__(
        self, task: Task, title: str, client: Client, load_model: Callable[[], Model | None] | None = None
    ) -> None:
        """With `load_model`, a form that shows more than the suggestion gets the next likeliest too."""
        super().__init__(task)
        self._load_model = load_model
        self._title = title
        self.client = client
        self._collected: dict[StudioLink, Reading] = {}
        self.begun: set[tuple[str, int]] = set()  # key and round of withdrawn tasks that a draft has kept

    def check(self, snapshot: Snapshot) -> None:
        self.task.form.config("")
        self.client.check()

    def open(self, state: State, *, review: bool) -> StudioLink:
        """Reviews have a project of their own, or whoever is next in the queue would settle a dispute."""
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
        self._erase(state)  # before an item that was removed and added again gets a new task
        return link

    def _erase(self, state: State) -> None:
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
        # The server offers a task again once its annotation is deleted, which a kept label makes needless.
        kept = latest_entries(snapshot.log).loc[lambda entries: entries["deletion"] == Deletion.KEPT]
        needless = withdrawn | set(key_and_round(kept))
        while self._collected:
            link, (stood, listed, chosen, tasks) = self._collected.popitem()
            spare = {task["id"] for task in tasks if identity(task) in needless and not is_touched(task)}
            self.client.delete_tasks(link, sorted(spare), unless_answered=True)
            self.begun |= withdrawn & {identity(task) for task in tasks if task["draft_exists"]}
            state.pulled[link_name(link)], state.witnesses[link_name(link)] = stood, chosen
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
        """The values to offer. An item with no `suggestion`, as no test item has, gets none."""
        suggested, most = items[items["suggestion"].notna()], self.task.form.most_offered
        ranked = suggested[["suggestion"]].to_numpy(object)
        if most > 1 and len(suggested) and self._load_model and (model := self._load_model()):
            # The stored suggestion leads, even if a batch that was cut off is finished by a later model.
            ranked = np.hstack([ranked, model.likeliest(suggested).values])
        offers = dict(zip(suggested["key"], ranked, strict=True))
        return [list(dict.fromkeys(offers.get(key, [])))[:most] for key in items["key"]]

    def collect(self, snapshot: Snapshot) -> list[Entry]:
        collected: list[Entry] = []
        links = self._links(snapshot.state)
        # A batch that was cut off here and finished elsewhere is waited for there.
        here = [round_.number for round_ in snapshot.state.rounds if round_.to == self.name]
        out = snapshot.waiting.loc[lambda items: items["round"].isin(here)]
        for round_ in snapshot.state.rounds:
            if round_.studio and round_.studio not in links and (out["round"] == round_.number).any():
                there, used = map(_server_words, (round_.studio.server, self.client.server.name))
                note = BatchNote.ON_OTHER_SERVER.tell(round=round_.number, there=there, used=used)
                if not links:
                    raise AlloopError(str(note))
        for link in links:
            sent = [
                round_.number for round_ in snapshot.state.rounds if round_.studio == link and round_.sent
            ]
            reader = ProjectReader(
                self.task, self.client, link, snapshot, out[out["round"].isin(sent)], collected
            )
            if reading := reader.read():
                self._collected[link] = reading
        return collected


def _server_words(name: str) -> str:
    return "the local Label Studio" if name == LOCAL else name
