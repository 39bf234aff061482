"""Batches as tasks in one Label Studio project. See docs/label-studio.md for what each guard is for."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from itertools import accumulate, takewhile
from typing import Any, NamedTuple

import numpy as np

from alloop.annotation import witnesses
from alloop.annotation.base import Channel, Collected
from alloop.annotation.second_look import SO_FAR, as_page
from alloop.annotation.studio_form import form_for, replace_form, stamped
from alloop.errors import AlloopError, InvalidAnswerError
from alloop.files.exports.studio_annotations import (
    COPIED,
    REJECTED,
    form_of,
    is_copied,
    is_ground_truth,
    is_rejected,
)
from alloop.frames import Batch, Items, among
from alloop.hashing import digest
from alloop.models.base import Model
from alloop.progress import progress
from alloop.store.deletions import are_many
from alloop.store.log import Deletion, Entry, Event, latest_entries, unrecorded
from alloop.store.names import Source
from alloop.store.schema import Listed, Round, State, StudioLink
from alloop.store.snapshot import Snapshot, key_and_round
from alloop.studio.characters import sendable
from alloop.studio.client import ANNOTATION_FIELDS, LOCAL, Client, Record
from alloop.studio.connection import TRIES
from alloop.studio.failures import RAISE_THE_LIMIT, BusyError, TooLargeError
from alloop.tasks.base import Task
from alloop.tasks.part import Item
from alloop.wording import count, listing

# A request takes seconds, and passes a proxy whose limit is the usual 1 MB.
IMPORT_TASKS = 1000
IMPORT_BYTES = 1_000_000
SETTLE_SECONDS = 3.0
# The labeling stream shows the predictions of one version only. With a new version each round, the
# leftovers of earlier rounds would lose theirs.
MODEL_VERSION = "alloop"


class _Reading(NamedTuple):
    """How a project stood when it was collected. It is stored once its entries are in the log."""

    stood: str
    listed: Listed | None
    witnesses: dict[str, int]
    tasks: list[Record]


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
        self._collected: dict[StudioLink, _Reading] = {}
        self.begun: set[tuple[str, int]] = set()  # key and round of withdrawn tasks that a draft has kept

    def check(self, snapshot: Snapshot) -> None:
        self.task.form.config("", [])
        self.client.check()

    def open(self, state: State, *, review: bool) -> StudioLink:
        """Reviews have a project of their own, or whoever is next in the queue would settle a dispute."""
        link = self._latest_link(state, review=review)
        link = link if link and self.client.exists(link) else None
        # A run that was cut off may have made the project without recording it.
        marker = f"{'Reviews for the lead, sent' if review else 'Managed'} by alloop ({state.uid})."
        if not (link := link or self.client.find_project(marker)):
            form, instructions = self._shown(review=review)
            title = (f"Reviews: {self._title}" if review else self._title)[:50].strip().ljust(3, "_")
            link = self.client.create_project(title, marker, stamped(form, self.task), instructions)
            _note_form(state, digest(form, instructions, link), review=review)
        if review and link not in state.review_links:
            state.review_links.append(link)
        self._update_form(link, state)
        self._erase(state)  # before an item that was removed and added again gets a new task
        return link

    def _shown(self, *, review: bool) -> tuple[str, str]:
        """The form and the instructions."""
        return form_for(self.task, "", [], review=review), self.task.settings.annotation.instructions.strip()

    def _update_form(self, link: StudioLink, state: State) -> None:
        review = link in state.review_links
        (form, instructions), sent = self._shown(review=review), state.review_form if review else state.form
        if sent != (wanted := digest(form, instructions, link)) and self.client.exists(link):
            self.notes += replace_form(self.client, link, self.task, instructions, sent, review=review)
            _note_form(state, wanted, review=review)

    def _erase(self, state: State) -> None:
        keys = set(state.erasing.get(self.client.server.name, []))
        for link in filter(self.client.exists, self._links(state) if keys else []):
            tasks = self.client.tasks(link)
            self.client.delete_tasks(link, [t["id"] for t in tasks if _identity(t)[0] in keys])
        state.erasing.pop(self.client.server.name, None)

    def follow(self, state: State, snapshot: Snapshot) -> None:
        for link in filter(None, (self._latest_link(state, review=review) for review in (False, True))):
            self._update_form(link, state)
        self._erase(state)
        withdrawn = set(key_and_round(snapshot.log[snapshot.log["event"] == Event.WITHDRAW]))
        # The server offers a task again once its annotation is deleted, which a kept label makes needless.
        kept = latest_entries(snapshot.log).loc[lambda entries: entries["deletion"] == Deletion.KEPT]
        needless = withdrawn | set(key_and_round(kept))
        while self._collected:
            link, (stood, listed, chosen, tasks) = self._collected.popitem()
            spare = {task["id"] for task in tasks if _identity(task) in needless and not _touched(task)}
            self.client.delete_tasks(link, sorted(spare), unless_answered=True)
            self.begun |= withdrawn & {_identity(task) for task in tasks if task["draft_exists"]}
            state.pulled[_link_name(link)], state.witnesses[_link_name(link)] = stood, chosen
            if listed:
                state.listed[_link_name(link)] = listed

    def _links(self, state: State) -> list[StudioLink]:
        links = [round_.studio for round_ in state.rounds if round_.studio]
        return [link for link in dict.fromkeys(links) if link.server == self.client.server.name]

    def _latest_link(self, state: State, *, review: bool) -> StudioLink | None:
        links = [link for link in self._links(state) if (link in state.review_links) == review]
        return links[-1] if links else None

    # Sending

    def send(self, items: Batch, round_: Round, *, again: bool) -> str:
        link = round_.studio
        assert link is not None
        names = ["key", "shown", *self.task.content_columns, *["ballot"] * round_.review]
        rows = zip(self._likeliest(items), *(items[name].tolist() for name in names), strict=True)
        tasks = [
            self._task(dict(zip(names, row, strict=True)), values, round_.number) for values, *row in rows
        ]
        too_large = self._import(link, self._missing(link, tasks) if again else tasks)
        several = dict(items.loc[items["annotators"] > 1, ["key", "annotators"]].to_numpy())
        if again or several:
            keys = set(items["key"])
            ours = [task for task in self.client.tasks(link, round_.number) if _identity(task)[0] in keys]
            for task in self._delete_twins(link, ours):
                # An import ignores a task's own overlap.
                if (wanted := int(several.get(task["data"]["key"], 0))) > task["overlap"]:
                    self.client.set_overlap(task["id"], wanted)
        unsent = items["key"].isin([task["data"]["key"] for task in too_large])
        if any("predictions" in task for task in tasks if task not in too_large):
            self.client.show_predictions(link, MODEL_VERSION)
        if too_large:
            raise TooLargeError(
                f"{self.client.server} turned away {count(len(too_large), 'item')} as too large even alone "
                f"(413, at up to {max(map(_size, too_large)):,} bytes): "
                f"id {listing(items.loc[unsent, 'id'])}. Any others are sent. "
                f"{RAISE_THE_LIMIT}, or use `alloop remove ID`."
            )
        return self.client.project_url(link)

    def _likeliest(self, items: Batch) -> list[list[str]]:
        """The values to offer. An item with no `suggestion`, as no test item has, gets none."""
        suggested, most = items[items["suggestion"].notna()], self.task.form.most_offered
        ranked = suggested[["suggestion"]].to_numpy(object)
        if most > 1 and len(suggested) and self._load_model and (model := self._load_model()):
            # The stored suggestion leads, even if a batch that was cut off is finished by a later model.
            ranked = np.hstack([ranked, model.likeliest(suggested).values])
        offers = dict(zip(suggested["key"], ranked, strict=True))
        return [list(dict.fromkeys(offers.get(key, [])))[:most] for key in items["key"]]

    def _task(self, item: Item, likeliest: list[str], number: int) -> Record:
        content = {name: sendable(item[name]) for name in self.task.content_columns}
        details = "\n".join(
            f"{name}: {cell}" for name, cell in item["shown"].items() if cell not in (None, "")
        )
        task: Record = {"data": content | {"details": details, "key": item["key"], "round": number}}
        if likeliest:
            offer = self.task.form.offer(likeliest, content)
            task["data"] |= offer.data
            task["predictions"] = [{"model_version": MODEL_VERSION, "result": offer.result}]
        if "ballot" in item:
            labels, text = self.task.labels, content[self.task.content_columns[-1]]
            task["data"][SO_FAR] = as_page(labels, item["ballot"], content, text)
            if common := labels.common(item["ballot"]):
                result = self.task.form.to_result(common, content)
                task["predictions"] = [{"model_version": MODEL_VERSION, "result": result}]
        return task

    def _import(self, link: StudioLink, tasks: list[Record]) -> list[Record]:
        """Send them in order, in requests as small as it takes. Returns those that are too large alone."""
        too_large: list[Record] = []
        limit, times_put_off = IMPORT_BYTES, 0
        with progress("Sending", len(tasks)) as advance:
            while tasks:
                request = _next_request(tasks, limit)
                left = tasks[len(request) :]
                try:
                    self.client.import_tasks(link, request)
                    times_put_off = 0
                except TooLargeError:
                    if len(request) == 1:
                        too_large += request
                    else:
                        limit, left = sum(map(_size, request)) // 2, tasks
                except BusyError:
                    if (times_put_off := times_put_off + 1) == TRIES:
                        raise
                    left = self._missing(link, tasks)
                advance(len(tasks) - len(left))
                tasks = left
        return too_large

    def _missing(self, link: StudioLink, tasks: list[Record]) -> list[Record]:
        """Of one round's tasks, those that the server does not hold."""
        self._let_imports_finish(link)
        arrived = set(map(_identity, self.client.tasks(link, _identity(tasks[0])[1]) if tasks else []))
        return [task for task in tasks if _identity(task) not in arrived]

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
        self, link: StudioLink, snapshot: Snapshot, out: Items, collected: Collected
    ) -> None:
        if (answer_count := self.client.answer_count(link)) is None:
            collected.entries += self._unanswered(out.to_dict("records"), Event.WITHDRAW)
            if len(out):
                collected.notes.append(
                    f"Project {link.project_id} is gone from Label Studio. The labels already pulled are "
                    f"safe, and {count(len(out), 'unanswered item')} went back to the pool."
                )
            return

        # Read before the tasks, so that an answer which comes meanwhile shows as a change next time.
        state, taken_back = (
            snapshot.state,
            int(snapshot.log["event"].isin([Event.WITHDRAW, Event.DELETE]).sum()),
        )
        sign, until = self.client.activity(link)
        stood = digest(answer_count, sign, state.classes, state.rounds, taken_back)
        stood = digest(stood, ANNOTATION_FIELDS)  # a pull that asked for fewer may have missed something
        remembered = state.witnesses.get(_link_name(link), {})
        intact = witnesses.confirm(
            remembered, self.client.annotations_of(link, sorted({*remembered.values()}))
        )
        if state.pulled.get(_link_name(link)) == stood and intact is not None:
            return
        last = None if intact is None else state.listed.get(_link_name(link))
        basis = digest(state.classes, ANNOTATION_FIELDS)
        with progress("Pulling"):
            listed = self._news(link, last, basis, out)
        known = snapshot.items[snapshot.items["key"].isin([str(task["data"].get("key")) for task in listed])]
        items = {i["key"]: i for i in snapshot.with_content(known).to_dict("records")}
        tasks = {_task_ref(link, task): task for task in listed if str(task["data"].get("key")) in items}
        erasing = sum(task["data"].get("key") in state.erasing.get(link.server, []) for task in listed)
        if (strangers := len(listed) - len(tasks) - erasing) > 0:
            collected.notes.append(f"Left alone {count(strangers, 'task')} that alloop did not send.")

        names = self.client.user_names()
        copies = set(snapshot.log.loc[snapshot.log["event"] == Event.COPY, "ref"])
        answers = [
            self._answer(annotation, _as_sent(items[task["data"]["key"]], task), ref, names, copies)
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
        self._collect_copies(snapshot, answers, out, collected)
        self._collect_deleted_tasks(snapshot, list(tasks.values()), out, collected)
        self._collected[link] = _Reading(
            stood,
            Listed(until=until, basis=basis) if until else None,
            witnesses.choose(list(tasks.values()), intact or {}),
            self._delete_twins(link, list(tasks.values())),
        )

    def _collect_copies(
        self, snapshot: Snapshot, answers: list[Entry], out: Items, collected: Collected
    ) -> None:
        """The server offers nobody a task that holds a copy, so its item goes back to the pool."""
        if not (copies := [entry for entry in answers if entry.event == Event.COPY]):
            return
        new = unrecorded(copies, snapshot.log)
        answered = {(entry.key, entry.round) for entry in answers if entry.event != Event.COPY}
        # An item has no label left either if an earlier pull took its copy for one.
        logged = set(snapshot.log.loc[among(snapshot.log["ref"], [entry.ref for entry in new]), "ref"])
        waiting = {*key_and_round(out), *((entry.key, entry.round) for entry in new if entry.ref in logged)}
        waiting -= answered
        stranded = {(e.key, e.round): vars(e) for e in copies if (e.key, e.round) in waiting}
        collected.entries += self._unanswered(stranded.values(), Event.WITHDRAW)
        if new:
            collected.notes.append(
                f"Left out {count(len(new), 'annotation')} that Label Studio copied from predictions or from "
                f"other annotations, and returned {count(len(stranded), 'item')} to the pool. A copy counts "
                "once a person opens and updates it."
            )

    def _collect_deleted_tasks(
        self, snapshot: Snapshot, tasks: list[Record], out: Items, collected: Collected
    ) -> None:
        """Deleting a few open tasks passes them over. Deleting many says nothing about their items."""
        deleted = out[~key_and_round(out).isin(list(map(_identity, tasks)))]
        if len(deleted):
            many = are_many(len(deleted), int(snapshot.batches["round"].isin(deleted["round"]).sum()))
            event, fate = (
                (Event.WITHDRAW, "went back to the pool")
                if many
                else (Event.DISCARD, "will count as skipped")
            )
            collected.entries += self._unanswered(deleted.to_dict("records"), event)
            collected.notes.append(f"{count(len(deleted), 'task')} deleted unanswered {fate}.")

    def _unanswered(self, items: Iterable[Item], event: Event) -> list[Entry]:
        return [self.entry(item, event, f"{item['round']}/{item['key']}") for item in items]

    def _news(self, link: StudioLink, last: Listed | None, basis: str, out: Items) -> list[Record]:
        """The tasks that are open or have changed. Only a full list can show that one was deleted."""
        if last and last.basis == basis:
            tasks = self.client.tasks_since(link, last.until)
            if key_and_round(out).isin(list(map(_identity, tasks))).all():
                return tasks
        return self.client.tasks(link)

    def _answer(
        self, annotation: Record, item: Item, task_ref: str, names: Mapping[int, str], copies: set[str]
    ) -> Entry:
        """`copies` has the refs of those that an earlier pull found to be copies."""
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
        if is_copied(annotation, own_task=True) or (ref in copies and not annotation.get("updated_by")):
            return self.entry(item, Event.COPY, ref, label=COPIED, answered_at=details["answered_at"])
        if is_rejected(annotation):
            return self.entry(item, Event.INVALID, ref, label=REJECTED, **details)
        details["ground_truth"] = is_ground_truth(annotation)
        details["form"] = form_of(result) if self.task.labels.is_set else None
        try:
            value = self.task.form.from_result(result, item)
        except InvalidAnswerError as error:
            return self.entry(item, Event.INVALID, ref, label=f"{error} {json.dumps(result)}", **details)
        return self.entry(item, Event.EMPTY if value is None else Event.LABEL, ref, value, **details)

    def _deletions(
        self, snapshot: Snapshot, tasks: Mapping[str, Record], items: Mapping[str, Item], present: set[str]
    ) -> Iterator[Entry]:
        """Annotations gone from a task that is still there. A deleted task takes no label with it."""
        logged = latest_entries(snapshot.log[among(snapshot.log["key"], list(items))])
        logged = logged[(logged["source"] == self.name) & ~logged["ref"].isin(present)]
        for key, ref in zip(logged["key"], logged["ref"], strict=True):
            if task := tasks.get(ref.rpartition("/")[0]):
                yield self.entry(_as_sent(items[key], task), Event.DELETE, ref)


def _note_form(state: State, sent: str, *, review: bool) -> None:
    if review:
        state.review_form = sent
    else:
        state.form = sent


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
    return bool(task.get("annotations") or task.get("draft_exists"))


def _server_words(name: str) -> str:
    return "the local Label Studio" if name == LOCAL else name


def _size(task: Record) -> int:
    """At least its bytes in a request, where a comma follows it."""
    return len(json.dumps(task, ensure_ascii=False).encode()) + 2


def _next_request(tasks: list[Record], limit: int) -> list[Record]:
    """The first tasks that fit into `limit` bytes, and at least one."""
    fitting = takewhile(lambda total: total <= limit, accumulate(map(_size, tasks[:IMPORT_TASKS])))
    return tasks[: max(1, len(list(fitting)))]
