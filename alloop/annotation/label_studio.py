"""Batches as tasks in one Label Studio project. See docs/label-studio.md for what each guard is for."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

import pandas as pd

from alloop.annotation.base import Channel, Collected
from alloop.errors import AlloopError, InvalidAnswerError
from alloop.hashing import digest
from alloop.progress import progress
from alloop.store.log import Entry, Event, standing
from alloop.store.schema import LABEL_STUDIO, Round, State, StudioLink
from alloop.store.snapshot import Snapshot, key_and_round
from alloop.studio.client import LOCAL, Client, Record
from alloop.tasks.base import Item, Task
from alloop.wording import count

IMPORT_TASKS = 5000
IMPORT_BYTES = 20_000_000
SETTLE_SECONDS = 3.0
# The labeling stream shows the predictions of one version only. With a new version each round, the
# leftovers of earlier rounds would lose theirs.
MODEL_VERSION = "alloop"


class LabelStudioChannel(Channel):
    name = LABEL_STUDIO

    def __init__(self, task: Task, title: str, client: Client) -> None:
        super().__init__(task)
        self._title = title[:50].strip().ljust(3, "_")
        self.client = client
        self._collected: dict[StudioLink, tuple[str, list[Record]]] = {}  # as it stood, and its tasks

    def check(self, snapshot: Snapshot) -> None:
        self.task.form()
        self.client.check()

    def open(self, state: State) -> StudioLink:
        links = self._links(state)
        link = links[-1] if links and self.client.exists(links[-1]) else None
        # A run that was cut off may have made the project without recording it.
        marker = f"Managed by alloop ({state.uid})."
        if not (link := link or self.client.find_project(marker)):
            link = self.client.create_project(self._title, marker, *self._shown())
            state.form = digest(*self._shown(), link)
        self._update_form(link, state)
        self._erase(state)  # before an item that was removed and added again gets a new task
        return link

    def _shown(self) -> tuple[str, str]:
        """The form and the instructions."""
        return self.task.form(), self.task.settings.annotation.instructions.strip()

    def _update_form(self, link: StudioLink, state: State) -> None:
        if state.form != (wanted := digest(*self._shown(), link)) and self.client.exists(link):
            self.client.update_form(link, *self._shown())
            self._redirect_suggestions(link, state)
            state.form = wanted

    def _redirect_suggestions(self, link: StudioLink, state: State) -> None:
        """A suggestion of a class that has left the form could be neither seen nor unticked."""
        for prediction in self.client.predictions(link) if state.class_history.merged else []:
            with suppress(InvalidAnswerError):
                value = self.task.from_result(prediction["result"], {})
                result = self.task.to_result(value, {}) if value else []
                if [part["value"] for part in result] != [part["value"] for part in prediction["result"]]:
                    self.client.update_prediction(prediction["id"], result)

    def _erase(self, state: State) -> None:
        keys = set(state.erasing.get(self.client.server.name, []))
        for link in filter(self.client.exists, self._links(state) if keys else []):
            tasks = self.client.tasks(link)
            self.client.delete_tasks(link, [t["id"] for t in tasks if t["data"].get("key") in keys])
        state.erasing.pop(self.client.server.name, None)

    def follow(self, state: State, snapshot: Snapshot) -> None:
        if links := self._links(state):
            self._update_form(links[-1], state)
        self._erase(state)
        withdrawn = set(key_and_round(snapshot.log[snapshot.log["event"] == Event.WITHDRAW]))
        while self._collected:
            link, (stood, tasks) = self._collected.popitem()
            spare = {task["id"] for task in tasks if _identity(task) in withdrawn and not _touched(task)}
            self.client.delete_tasks(link, sorted(spare), unless_answered=True)
            state.pulled[_link_name(link)] = stood

    def answer_count(self, state: State) -> int:
        """A cheap sign of progress: how many annotations and skips the server holds."""
        return sum(self.client.answer_count(link) or 0 for link in self._links(state))

    def _links(self, state: State) -> list[StudioLink]:
        links = [round_.studio for round_ in state.rounds if round_.studio]
        return [link for link in dict.fromkeys(links) if link.server == self.client.server.name]

    # Sending

    def send(self, items: pd.DataFrame, round_: Round, *, again: bool) -> str:
        link = round_.studio
        assert link is not None
        names = ["key", "suggestion", "shown", *self.task.content_columns]
        rows = zip(*(items[name].tolist() for name in names), strict=True)
        tasks = [self._task(dict(zip(names, row, strict=True)), round_.number) for row in rows]
        if again:
            self._let_imports_finish(link)
            arrived = {task["data"]["key"] for task in self.client.tasks(link, round_.number)}
            tasks = [task for task in tasks if task["data"]["key"] not in arrived]
        with progress("Sending", len(tasks)) as advance:
            for request in _requests(tasks):
                self.client.import_tasks(link, request)
                advance(len(request))
        several = dict(items.loc[items["annotators"] > 1, ["key", "annotators"]].to_numpy())
        if again or several:
            for task in self._delete_twins(link, self.client.tasks(link, round_.number)):
                # An import ignores a task's own overlap.
                if (wanted := int(several.get(task["data"]["key"], 0))) > task["overlap"]:
                    self.client.set_overlap(task["id"], wanted)
        if items["suggestion"].notna().any():
            self.client.show_predictions(link, MODEL_VERSION)
        return self.client.project_url(link)

    def _task(self, item: Item, number: int) -> Record:
        # The browser drops a NUL, which would shift every later offset.
        content = {name: item[name].replace("\0", "\ufffd") for name in self.task.content_columns}
        details = "\n".join(
            f"{name}: {cell}" for name, cell in item["shown"].items() if cell not in (None, "")
        )
        task: Record = {"data": content | {"details": details, "key": item["key"], "round": number}}
        if pd.notna(item["suggestion"]):
            result = self.task.to_result(item["suggestion"], item)
            task["predictions"] = [{"model_version": MODEL_VERSION, "result": result}]
        return task

    def _let_imports_finish(self, link: StudioLink) -> None:
        """The server carries on with an import whose client has gone."""
        before, now = -1, self.client.task_count(link)
        for _ in range(20):
            if before == now:
                return
            time.sleep(SETTLE_SECONDS)
            before, now = now, self.client.task_count(link)

    def _delete_twins(self, link: StudioLink, tasks: list[Record]) -> list[Record]:
        """Of the tasks that an import left twice, delete the spare ones that nobody has touched."""
        seen, spare = set(), set()
        for task in sorted(tasks, key=lambda task: (not _touched(task), task["id"])):
            if _identity(task) in seen and not _touched(task):
                spare.add(task["id"])
            seen.add(_identity(task))
        self.client.delete_tasks(link, sorted(spare), unless_answered=True)
        return [task for task in tasks if task["id"] not in spare]

    # Collecting

    def collect(self, snapshot: Snapshot) -> Collected:
        collected = Collected()
        links = self._links(snapshot.state)
        # A batch that was cut off here and finished elsewhere is waited for there.
        here = [round_.number for round_ in snapshot.state.rounds if round_.to == self.name]
        out = snapshot.waiting.loc[lambda items: items["round"].isin(here)]
        for round_ in snapshot.state.rounds:
            if round_.studio and round_.studio not in links and (out["round"] == round_.number).any():
                problem = (
                    f"Round {round_.number} is out on {_server_words(round_.studio.server)}, but alloop is "
                    f"set to use {_server_words(self.client.server.name)}. Set or unset LABEL_STUDIO_URL "
                    "and LABEL_STUDIO_API_KEY to pull it."
                )
                if not links:
                    raise AlloopError(problem)
                collected.notes.append(problem)
        for link in links:
            sent = [
                round_.number for round_ in snapshot.state.rounds if round_.studio == link and round_.sent
            ]
            self._collect_project(link, snapshot, out[out["round"].isin(sent)], collected)
        return collected

    def _collect_project(
        self, link: StudioLink, snapshot: Snapshot, out: pd.DataFrame, collected: Collected
    ) -> None:
        if (answer_count := self.client.answer_count(link)) is None:
            for item in out.to_dict("records"):
                collected.entries.append(self.entry(item, Event.WITHDRAW, f"{item['round']}/{item['key']}"))
            if len(out):
                collected.notes.append(
                    f"Project {link.project_id} is gone from Label Studio. The labels already pulled are "
                    f"safe, and {count(len(out), 'unanswered item')} went back to the pool."
                )
            return

        # Read before the tasks, so that an answer which comes meanwhile shows as a change next time.
        state, withdrawals = snapshot.state, int((snapshot.log["event"] == Event.WITHDRAW).sum())
        stood = digest(answer_count, self.client.activity(link), state.classes, state.rounds, withdrawals)
        if state.pulled.get(_link_name(link)) == stood:
            return
        with progress("Pulling"):
            listed = self.client.tasks(link)
        known = snapshot.items[snapshot.items["key"].isin([str(task["data"].get("key")) for task in listed])]
        items = {
            i["key"]: i for i in snapshot.with_content(known, self.task.content_columns).to_dict("records")
        }
        tasks = {_task_ref(link, task): task for task in listed if str(task["data"].get("key")) in items}
        erasing = sum(task["data"].get("key") in state.erasing.get(link.server, []) for task in listed)
        if (strangers := len(listed) - len(tasks) - erasing) > 0:
            collected.notes.append(f"Left alone {count(strangers, 'task')} that alloop did not send.")

        names = self.client.user_names()
        answers = [
            self._answer(annotation, _as_sent(items[task["data"]["key"]], task), ref, names)
            for ref, task in tasks.items()
            for annotation in task["annotations"]
        ]
        collected.entries += answers
        collected.entries += self._deletions(snapshot, tasks, items, {entry.ref for entry in answers})
        if invalid := [entry for entry in answers if entry.event == Event.INVALID]:
            collected.notes.append(
                f"{count(len(invalid), 'annotation')} cannot be trained on. "
                f"The first is for id {invalid[0].id!r}: {invalid[0].label}"
            )
        discarded = out[~key_and_round(out).isin(list(map(_identity, tasks.values())))].to_dict("records")
        collected.entries += [self.entry(i, Event.DISCARD, f"{i['round']}/{i['key']}") for i in discarded]
        if discarded:
            collected.notes.append(
                f"{count(len(discarded), 'task')} deleted unanswered will count as skipped."
            )
        self._collected[link] = stood, self._delete_twins(link, list(tasks.values()))

    def _answer(self, annotation: Record, item: Item, task_ref: str, names: Mapping[int, str]) -> Entry:
        author = annotation.get("completed_by")
        author = author.get("id") if isinstance(author, dict) else author
        details: dict[str, Any] = {
            "annotator": names.get(author or 0, f"user {author}"),
            "seconds": annotation.get("lead_time"),
            "answered_at": datetime.fromisoformat(annotation["updated_at"]),
        }
        ref, result = f"{task_ref}/{annotation['id']}", annotation["result"] or []
        # A skipped task's result still holds the pre-annotation, which is the model's own guess.
        if annotation["was_cancelled"]:
            return self.entry(item, Event.SKIP, ref, **details)
        try:
            value = self.task.from_result(result, item)
        except InvalidAnswerError as error:
            return self.entry(item, Event.INVALID, ref, label=f"{error} {json.dumps(result)}", **details)
        return self.entry(item, Event.EMPTY if value is None else Event.LABEL, ref, value, **details)

    def _deletions(
        self, snapshot: Snapshot, tasks: Mapping[str, Record], items: Mapping[str, Item], present: set[str]
    ) -> Iterator[Entry]:
        """Annotations gone from a task that is still there. A deleted task takes no label with it."""
        logged = standing(snapshot.log)
        logged = logged[(logged["source"] == self.name) & ~logged["ref"].isin(present)]
        for key, ref in zip(logged["key"], logged["ref"], strict=True):
            if task := tasks.get(ref.rpartition("/")[0]):
                yield self.entry(_as_sent(items[key], task), Event.DELETE, ref)


def _identity(task: Record) -> tuple[str, int]:
    number = task["data"].get("round")
    return str(task["data"].get("key")), number if isinstance(number, int) else 0


def _as_sent(item: Item, task: Record) -> Item:
    return {**item, "round": _identity(task)[1]}


def _link_name(link: StudioLink) -> str:
    return digest(link.server, link.project_id, link.created_at)


def _task_ref(link: StudioLink, task: Record) -> str:
    # Task ids are used again after a deletion, so one identifies nothing without the key and the round.
    key, number = _identity(task)
    return f"{_link_name(link)}/{task['id']}/{key}/{number}"


def _touched(task: Record) -> bool:
    return bool(task.get("annotations") or task.get("drafts"))


def _server_words(name: str) -> str:
    return "the local Label Studio" if name == LOCAL else name


def _requests(tasks: list[Record]) -> Iterator[list[Record]]:
    request: list[Record] = []
    size = 0
    for task in tasks:
        request.append(task)
        size += len(json.dumps(task))
        if len(request) == IMPORT_TASKS or size > IMPORT_BYTES:
            yield request
            request, size = [], 0
    if request:
        yield request
