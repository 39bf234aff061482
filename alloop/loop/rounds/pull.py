"""The command `pull`, which adds the annotators' answers to the log."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from alloop.annotation.base import Channel
from alloop.errors import AlloopError, UsageError
from alloop.loop.audit_findings import audit_findings
from alloop.loop.cells import cell_counts
from alloop.loop.intake.answers.authored import imported_twins, pulled_answers
from alloop.loop.intake.answers.rule import admit, tell_overruled, tell_set_aside
from alloop.loop.store import Store
from alloop.models.base import Model
from alloop.notes import noted
from alloop.notes.batches import BatchNote
from alloop.results import Pulled
from alloop.store.deletions import guard_labels, tell_corrections, tell_decision, tell_unsettled
from alloop.store.log import Deletion, Entry, append_entries, as_said
from alloop.store.names import ItemState, Source
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task

if TYPE_CHECKING:
    from alloop.annotation.label_studio.channel import LabelStudioChannel


def pull(
    store: Store, channel: Channel, *, accept_deletions: bool = False, keep_deleted: bool = False
) -> Pulled:
    """Collect and record the channel's answers. The two options decide about deleted annotations."""
    decision = Deletion.ACCEPTED if accept_deletions else Deletion.KEPT if keep_deleted else None
    if accept_deletions and keep_deleted:
        raise UsageError("`--accept-deletions` drops the labels that `--keep-deleted` keeps. Choose one.")
    if decision and channel.name != Source.LABEL_STUDIO:
        raise UsageError(
            "`--accept-deletions` and `--keep-deleted` are for Label Studio. Leave out `--from`."
        )
    if decision:
        # All tasks are listed again, since the decision also affects tasks that have not changed.
        store.state.pulled.clear()
        store.state.listed.clear()
    before = audit_findings(store.snapshot, store.task)
    pulled = record(store, channel.collect(store.snapshot), decision)
    audits = [finding for finding in audit_findings(store.snapshot, store.task) if finding not in before]
    tidy(store, channel)
    return replace(pulled, audits=audits)


def tidy(store: Store, channel: Channel) -> None:
    """Bring a channel up to date: update its form, and delete the tasks of removed or withdrawn items."""
    before = store.state.model_copy(deep=True)
    channel.follow(store.state, store.snapshot)
    if store.state != before or store.state.excluded != store.snapshot.stored_excluded:
        with store.change():
            pass


def new_entries(snapshot: Snapshot, task: Task, collected: list[Entry]) -> list[Entry]:
    """Return the collected entries that are new, each with its round's suggestion and review flag."""
    if not (entries := admit(task, pulled_answers(collected, snapshot.log), snapshot.log)):
        return []
    offered = snapshot.batches.dropna(subset="suggestion").set_index(["key", "round"])["suggestion"].to_dict()
    reviews = {round_.number for round_ in snapshot.state.rounds if round_.review}
    return [replace(e, suggestion=offered.get((e.key, e.round)), review=e.round in reviews) for e in entries]


def record(store: Store, collected: list[Entry], decision: Deletion | None = None) -> Pulled:
    """Commit the `collected` entries that are new, and count what they changed."""
    snapshot = store.snapshot
    before, entries = snapshot.items, new_entries(snapshot, store.task, collected)
    if entries := guard_labels(entries, snapshot.log, decision):
        with store.change(labels=True) as change:
            append_entries(change, entries + imported_twins(entries, snapshot.log))
    after = store.snapshot.items
    had, has = before["value"].notna(), after["value"].notna()
    no_class, tied, skipped = (
        (after["state"] == state) & (before["state"] != state)
        for state in (ItemState.NO_CLASS, ItemState.TIED, ItemState.SKIPPED)
    )
    answers = [entry for entry in entries if not entry.deletion]
    tell_overruled(store.task, answers, store.snapshot.log)
    tell_set_aside(snapshot.log, store.snapshot.log)
    lost = set(after.loc[had & ~has, "key"])
    tell_corrections([entry for entry in entries if entry.key in lost])
    tell_decision(entries, decision)
    tell_unsettled(store.snapshot.log)
    BatchNote.TIES.tell_if_any(tied.sum())
    # Filling in a table's open cell changes its text's label, even with "No answer".
    old, new = (each["value"] if store.task.questions else as_said(each["value"]) for each in (before, after))
    return Pulled(
        new=int((has & ~had).sum()),
        changed=int((has & had & (old != new)).sum()),
        removed=int((had & ~has & (after["state"] != ItemState.TIED) & ~no_class).sum()),
        no_class=int(no_class.sum()),
        skipped=int(skipped.sum()),
        out=len(store.snapshot.waiting),
        cells=cell_counts(store.task, after.loc[has & ~had, "value"]),
    )


def studio_channel(
    store: Store, load_model: Callable[[], Model | None] | None = None
) -> "LabelStudioChannel":
    # Imported here, because the SDK takes seconds to load.
    from alloop.annotation.label_studio.channel import LabelStudioChannel
    from alloop.studio.client import Client
    from alloop.studio.server import find_server

    title = store.settings.annotation.title or f"alloop: {store.folder.root.resolve().name}"
    return LabelStudioChannel(store.task, title, Client(find_server()), load_model)


def pull_before_training(store: Store) -> Pulled | None:
    """Pull from Label Studio. A failure is an error if tasks are open there, and otherwise only a note."""
    rounds = store.state.studio_rounds
    if not rounds:
        return None
    try:
        return noted(pull)(store, studio_channel(store))
    except AlloopError as error:
        in_studio = [round_.number for round_ in rounds if round_.to == Source.LABEL_STUDIO]
        if store.snapshot.waiting["round"].isin(in_studio).any():
            raise error.with_context(after="To train on the labels already here: `--no-pull`.") from None
        BatchNote.PULL_FAILED.tell(error=error)
        tell_unsettled(store.snapshot.log)
        return None
