"""Reads what has happened in one Label Studio project since the last pull."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from alloop.annotation.label_studio import witnesses
from alloop.annotation.label_studio.entries import annotation_entry
from alloop.annotation.label_studio.tasks import delete_twins, identity, link_name
from alloop.files.exports.studio_annotations import read_annotation
from alloop.frames import Items, among
from alloop.hashing import digest
from alloop.notes.batches import BatchNote
from alloop.progress import progress
from alloop.store.deletions import are_many
from alloop.store.log import Entry, Event, latest_entries, unrecorded
from alloop.store.names import Source
from alloop.store.schema import Listed, StudioLink
from alloop.store.snapshot import Snapshot, key_and_round
from alloop.studio.client import ANNOTATION_FIELDS, Client, Record
from alloop.tasks.base import Task
from alloop.tasks.part import Item


class Reading(NamedTuple):
    """How a project stood when it was read. It is stored once its entries are in the log."""

    stood: str
    listed: Listed | None
    witnesses: dict[str, int]
    tasks: list[Record]


class ProjectReader:
    def __init__(
        self,
        task: Task,
        client: Client,
        link: StudioLink,
        snapshot: Snapshot,
        out: Items,
        collected: list[Entry],
    ) -> None:
        """`out` has the items that wait for an answer in this project. What is found joins `collected`."""
        self._task, self._client, self._link = task, client, link
        self._snapshot, self._out = snapshot, out
        self._entries = collected

    def read(self) -> Reading | None:
        """Return None if the project is gone, or is as it was at the last pull."""
        client, link, state, name = self._client, self._link, self._snapshot.state, link_name(self._link)
        if (answer_count := client.answer_count(link)) is None:
            self._add_unanswered(self._out.to_dict("records"), Event.WITHDRAW)
            BatchNote.PROJECT_GONE.tell_if_any(len(self._out), project=link.project_id)
            return None

        # This is read before the tasks, so that an answer which comes meanwhile shows as a change next time.
        sign, until = client.activity(link)
        taken_back = int(self._snapshot.log["event"].isin([Event.WITHDRAW, Event.DELETE]).sum())
        stood = digest(answer_count, sign, state.classes, state.rounds, taken_back)
        stood = digest(stood, ANNOTATION_FIELDS)  # a pull that asked for fewer may have missed something
        remembered = state.witnesses.get(name, {})
        intact = witnesses.confirm(remembered, client.annotations_of(link, sorted({*remembered.values()})))
        if state.pulled.get(name) == stood and intact is not None:
            return None
        basis = digest(state.classes, ANNOTATION_FIELDS)
        with progress("Pulling"):
            listed = self._news(None if intact is None else state.listed.get(name), basis)
        ours = self._add_answers(listed)
        self._add_deleted_tasks(ours)
        return Reading(
            stood,
            Listed(until=until, basis=basis) if until else None,
            witnesses.choose(ours, intact or {}),
            delete_twins(client, link, ours),
        )

    def _news(self, last: Listed | None, basis: str) -> list[Record]:
        """List the tasks that are open or have changed. Only a full list can show that one was deleted."""
        if last and last.basis == basis:
            tasks = self._client.tasks_since(self._link, last.until)
            if key_and_round(self._out).isin(list(map(identity, tasks))).all():
                return tasks
        return self._client.tasks(self._link)

    def _add_answers(self, listed: list[Record]) -> list[Record]:
        """Read the annotations of the tasks that alloop sent, and return those tasks."""
        snapshot, keys = self._snapshot, [identity(task)[0] for task in listed]
        known = snapshot.with_content(snapshot.items[snapshot.items["key"].isin(keys)])
        by_key = {item["key"]: item for item in known.to_dict("records")}
        tasks, items = dict[str, Record](), dict[str, Item]()
        for task in listed:
            key, number = identity(task)
            if key in by_key:
                # Task ids are used again after a deletion, so a ref needs the key and the round as well.
                ref = f"{link_name(self._link)}/{task['id']}/{key}/{number}"
                tasks[ref], items[ref] = task, {**by_key[key], "round": number}
        erasing = sum(key in snapshot.state.erasing.get(self._link.server, []) for key in keys)
        BatchNote.FOREIGN_TASKS.tell_if_any(max(0, len(listed) - len(tasks) - erasing))

        names = self._client.user_names()
        copies = set(snapshot.log.loc[snapshot.log["event"] == Event.COPY, "ref"])
        answers = [
            self._answer(annotation, items[ref], f"{ref}/{annotation['id']}", names, copies)
            for ref, task in tasks.items()
            for annotation in task["annotations"]
        ]
        self._entries += [*answers, *self._deletions(items, {entry.ref for entry in answers})]
        if invalid := [entry for entry in answers if entry.event in (Event.INVALID, Event.REJECT)]:
            BatchNote.UNUSABLE_ANNOTATIONS.tell(n=len(invalid), id=invalid[0].id, reason=invalid[0].label)
        self._release_copied(answers)
        return list(tasks.values())

    def _answer(
        self, record: Record, item: Item, ref: str, names: Mapping[int, str], copies: set[str]
    ) -> Entry:
        """`copies` has the refs of the annotations that an earlier pull found to be copies."""
        author = record.get("completed_by")
        author = author.get("id") if isinstance(author, dict) else author
        annotation = read_annotation(record, 0, f"Label Studio's annotation {record['id']}", own_task=True)
        annotation = replace(
            annotation,
            annotator=names.get(author or 0, f"user {author}"),
            copied=annotation.copied or (ref in copies and not record.get("updated_by")),
        )
        entry = annotation_entry(
            self._task, annotation, self._task.labels.column, item, Source.LABEL_STUDIO, ref
        )
        if entry.event == Event.INVALID:
            # The server may hold the only copy of this answer, so the log keeps it as it came.
            return replace(entry, label=f"{entry.label} {json.dumps(record['result'] or [])}")
        return entry

    def _deletions(self, items: Mapping[str, Item], present: set[str]) -> Iterator[Entry]:
        """Yield the annotations that are gone from a task. A deleted task takes no label with it."""
        log = self._snapshot.log
        logged = latest_entries(log[among(log["key"], [item["key"] for item in items.values()])])
        for ref in logged.loc[
            (logged["source"] == Source.LABEL_STUDIO) & ~logged["ref"].isin(present), "ref"
        ]:
            if item := items.get(ref.rpartition("/")[0]):
                yield _without_answer(item, Event.DELETE, ref)

    def _release_copied(self, answers: list[Entry]) -> None:
        """The server offers nobody a task that holds a copy, so its item goes back to the pool."""
        if not (copies := [entry for entry in answers if entry.event == Event.COPY]):
            return
        log = self._snapshot.log
        new = unrecorded(copies, log)
        answered = {(entry.key, entry.round) for entry in answers if entry.event != Event.COPY}
        # An item has no label left either if an earlier pull took its copy for one.
        logged = set(log.loc[among(log["ref"], [entry.ref for entry in new]), "ref"])
        waiting = {*key_and_round(self._out), *((e.key, e.round) for e in new if e.ref in logged)} - answered
        stranded = {(e.key, e.round): vars(e) for e in copies if (e.key, e.round) in waiting}
        self._add_unanswered(stranded.values(), Event.WITHDRAW)
        BatchNote.COPIED_ANNOTATIONS.tell_if_any(len(new), returned=len(stranded))

    def _add_deleted_tasks(self, tasks: list[Record]) -> None:
        """Deleting a few open tasks passes them over. Deleting many says nothing about their items."""
        deleted = self._out[~key_and_round(self._out).isin(list(map(identity, tasks)))]
        if len(deleted):
            many = are_many(len(deleted), int(self._snapshot.batches["round"].isin(deleted["round"]).sum()))
            self._add_unanswered(deleted.to_dict("records"), Event.WITHDRAW if many else Event.DISCARD)
            (BatchNote.MANY_TASKS_DELETED if many else BatchNote.FEW_TASKS_DELETED).tell(n=len(deleted))

    def _add_unanswered(self, items: Iterable[Item], event: Event) -> None:
        self._entries += [_without_answer(item, event, f"{item['round']}/{item['key']}") for item in items]


def _without_answer(item: Item, event: Event, ref: str) -> Entry:
    return Entry(item["key"], item["id"], item["round"], event, Source.LABEL_STUDIO, ref)
