"""Reads what has happened in one Label Studio project since the last pull."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from alloop.annotation.base import entry_for
from alloop.annotation.label_studio.bulk_changes import check_sample, choose_sample
from alloop.annotation.label_studio.entries import annotation_entry
from alloop.annotation.label_studio.tasks import delete_duplicates, identity, link_name
from alloop.annotation.later_answers import with_later_answers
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
    """The state in which a project was read. It is stored only once the project's entries are in the log."""

    fingerprint: str  # differs whenever a pull could find something new
    listed: Listed | None
    sample: dict[str, int]  # the checksums by which `bulk_changes` detects a bulk label change
    tasks: list[Record]


@dataclass
class ProjectReader:
    """Turns the annotations, skips and deletions in one Label Studio project into log entries."""

    task: Task
    client: Client
    link: StudioLink
    snapshot: Snapshot
    out: Items  # the items that wait for an answer in this project
    entries: list[Entry]  # the list to which the reader adds what it finds

    def read(self) -> Reading | None:
        """Add the project's entries, and return its state. Return None if it is gone or has not changed."""
        client, link, state, name = self.client, self.link, self.snapshot.state, link_name(self.link)
        if (answer_count := client.answer_count(link)) is None:
            self._add_unanswered(self.out.to_dict("records"), Event.WITHDRAW)
            BatchNote.PROJECT_GONE.tell_if_any(len(self.out), project=link.project_id)
            return None

        # This is read before the tasks, so that an answer which comes meanwhile shows as a change next time.
        activity, until = client.activity(link)
        taken_back = int(self.snapshot.log["event"].isin([Event.WITHDRAW, Event.DELETE]).sum())
        fingerprint = digest(answer_count, activity, state.classes, state.rounds, taken_back)
        # A pull that asked for fewer fields may have missed something.
        fingerprint = digest(fingerprint, ANNOTATION_FIELDS)
        sample = state.witnesses.get(name, {})
        intact = check_sample(sample, client.annotations_of(link, sorted({*sample.values()})))
        if state.pulled.get(name) == fingerprint and intact is not None:
            return None
        basis = digest(state.classes, ANNOTATION_FIELDS)
        with progress("Pulling"):
            tasks = self._changed_tasks(None if intact is None else state.listed.get(name), basis)
        ours = self._add_answers(tasks)
        self._add_deleted_tasks(ours)
        listed = Listed(until=until, basis=basis) if until else None
        sample = choose_sample(ours, intact or {})
        return Reading(fingerprint, listed, sample, delete_duplicates(client, link, ours))

    def _changed_tasks(self, last: Listed | None, basis: str) -> list[Record]:
        """List the tasks that are open or have changed. Only a full list can show that one was deleted."""
        if last and last.basis == basis:
            tasks = self.client.tasks_since(self.link, last.until)
            if key_and_round(self.out).isin(list(map(identity, tasks))).all():
                return tasks
        return self.client.tasks(self.link)

    def _add_answers(self, listed: list[Record]) -> list[Record]:
        """Read the annotations of the tasks that alloop sent, and return those tasks."""
        snapshot, keys = self.snapshot, [identity(task)[0] for task in listed]
        known = snapshot.with_content(snapshot.items[snapshot.items["key"].isin(keys)])
        by_key = {item["key"]: item for item in known.to_dict("records")}
        tasks, items = dict[str, Record](), dict[str, Item]()
        for task in listed:
            key, number = identity(task)
            if key in by_key:
                # Task ids are used again after a deletion, so a ref needs the key and the round as well.
                ref = f"{link_name(self.link)}/{task['id']}/{key}/{number}"
                tasks[ref], items[ref] = task, {**by_key[key], "round": number}
        erasing = sum(key in snapshot.state.erasing.get(self.link.server, []) for key in keys)
        BatchNote.FOREIGN_TASKS.tell_if_any(max(0, len(listed) - len(tasks) - erasing))

        names = self.client.user_names()
        copies = set(snapshot.log.loc[snapshot.log["event"] == Event.COPY, "ref"])
        answers = [
            self._answer(annotation, items[ref], f"{ref}/{annotation['id']}", names, copies)
            for ref, task in tasks.items()
            for annotation in task["annotations"]
        ]
        answers = with_later_answers(self.task, snapshot, answers)
        self.entries += [*answers, *self._deletions(items, {entry.ref for entry in answers})]
        if invalid := [entry for entry in answers if entry.event in (Event.INVALID, Event.REJECT)]:
            BatchNote.UNUSABLE_ANNOTATIONS.tell(n=len(invalid), id=invalid[0].id, reason=invalid[0].label)
        self._release_copied(answers)
        return list(tasks.values())

    def _answer(
        self, record: Record, item: Item, ref: str, names: Mapping[int, str], copies: set[str]
    ) -> Entry:
        """Build the entry for one annotation.

        `copies` has the refs that an earlier pull found to be copies.
        """
        author = record.get("completed_by")
        author = author.get("id") if isinstance(author, dict) else author
        annotation = read_annotation(record, 0, f"Label Studio's annotation {record['id']}", own_task=True)
        annotation = replace(
            annotation,
            annotator=names.get(author or 0, f"user {author}"),
            copied=annotation.copied or (ref in copies and not record.get("updated_by")),
        )
        entry = annotation_entry(
            self.task, annotation, self.task.labels.column, item, Source.LABEL_STUDIO, ref
        )
        if entry.event == Event.INVALID:
            # The server may hold the only copy of this answer, so the log keeps it as it came.
            return replace(entry, label=f"{entry.label} {json.dumps(record['result'] or [])}")
        return entry

    def _deletions(self, items: Mapping[str, Item], present: set[str]) -> Iterator[Entry]:
        """Yield an entry for each annotation that is gone from its task.

        Deleting a whole task keeps its labels.
        """
        log = self.snapshot.log
        logged = latest_entries(log[among(log["key"], [item["key"] for item in items.values()])])
        pulled = logged.loc[logged["source"] == Source.LABEL_STUDIO, "ref"]
        for ref in pulled[~pulled.isin(present)]:
            if item := items.get(ref.rpartition("/")[0]):
                yield entry_for(item, Source.LABEL_STUDIO, ref, Event.DELETE)

    def _release_copied(self, answers: list[Entry]) -> None:
        """Return to the pool the items whose tasks hold only a copy, which the server offers to nobody."""
        if not (copies := [entry for entry in answers if entry.event == Event.COPY]):
            return
        log = self.snapshot.log
        new = unrecorded(copies, log)
        answered = {(entry.key, entry.round) for entry in answers if entry.event != Event.COPY}
        # An item also has no label left if an earlier pull mistook its copy for a label.
        logged = set(log.loc[among(log["ref"], [entry.ref for entry in new]), "ref"])
        waiting = {*key_and_round(self.out), *((e.key, e.round) for e in new if e.ref in logged)} - answered
        stranded = {(e.key, e.round): vars(e) for e in copies if (e.key, e.round) in waiting}
        self._add_unanswered(stranded.values(), Event.WITHDRAW)
        BatchNote.COPIED_ANNOTATIONS.tell_if_any(len(new), returned=len(stranded))

    def _add_deleted_tasks(self, tasks: list[Record]) -> None:
        """Record the open tasks that were deleted.

        Deleting a few tasks discards their items. Deleting many says nothing about the items, so they return
        to the pool.
        """
        deleted = self.out[~key_and_round(self.out).isin(list(map(identity, tasks)))]
        if len(deleted):
            many = are_many(len(deleted), int(self.snapshot.batches["round"].isin(deleted["round"]).sum()))
            self._add_unanswered(deleted.to_dict("records"), Event.WITHDRAW if many else Event.DISCARD)
            (BatchNote.MANY_TASKS_DELETED if many else BatchNote.FEW_TASKS_DELETED).tell(n=len(deleted))

    def _add_unanswered(self, items: Iterable[Item], event: Event) -> None:
        for item in items:
            self.entries.append(entry_for(item, Source.LABEL_STUDIO, f"{item['round']}/{item['key']}", event))
