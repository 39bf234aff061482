"""`pull`: what annotators have answered joins the log."""

from dataclasses import replace
from typing import TYPE_CHECKING

from alloop.annotation.base import Channel, Collected
from alloop.errors import AlloopError
from alloop.loop.workspace import Workspace
from alloop.results import Pulled
from alloop.store.log import append_entries, unrecorded
from alloop.store.schema import LABEL_STUDIO
from alloop.store.snapshot import ItemState
from alloop.wording import count

if TYPE_CHECKING:
    from alloop.annotation.label_studio import LabelStudioChannel


def pull(workspace: Workspace, channel: Channel) -> Pulled:
    pulled = record(workspace, channel.collect(workspace.snapshot))
    tidy(workspace, channel)
    return pulled


def tidy(workspace: Workspace, channel: Channel) -> None:
    """Make a channel follow the project: its form, and no tasks of items that are removed or withdrawn."""
    before = workspace.state.model_copy(deep=True)
    channel.follow(workspace.state, workspace.snapshot)
    if workspace.state != before:
        with workspace.change():
            pass


def record(workspace: Workspace, collected: Collected) -> Pulled:
    snapshot = workspace.snapshot
    before = snapshot.items
    if entries := unrecorded(collected.entries, snapshot.log):
        offered = (
            snapshot.batches.dropna(subset="suggestion").set_index(["key", "round"])["suggestion"].to_dict()
        )
        reviews = {round_.number for round_ in workspace.state.rounds if round_.review}
        entries = [
            replace(e, suggestion=offered.get((e.key, e.round)), review=e.round in reviews) for e in entries
        ]
        with workspace.change(labels=True) as change:
            append_entries(change, entries)
    after = workspace.snapshot.items
    had, has = before["value"].notna(), after["value"].notna()
    notes = list(collected.notes)
    if tied := int(((after["state"] == ItemState.TIED) & (before["state"] != ItemState.TIED)).sum()):
        notes.append(
            f"Labels now tie on {count(tied, 'item')}, held back until one has a majority. "
            "`alloop review` sends them for a second look."
        )
    return Pulled(
        new=int((has & ~had).sum()),
        changed=int((has & had & (before["value"] != after["value"])).sum()),
        removed=int((had & ~has & (after["state"] != ItemState.TIED)).sum()),
        skipped=int(((after["state"] == ItemState.SKIPPED) & (before["state"] != ItemState.SKIPPED)).sum()),
        out=len(workspace.snapshot.waiting),
        notes=notes,
    )


def studio_channel(workspace: Workspace) -> "LabelStudioChannel":
    # Imported here, because the SDK takes seconds to load.
    from alloop.annotation.label_studio import LabelStudioChannel
    from alloop.studio.client import Client, find_server

    title = workspace.settings.annotation.title or f"alloop: {workspace.folder.root.resolve().name}"
    return LabelStudioChannel(workspace.task, title, Client(find_server()))


def pull_before_training(workspace: Workspace) -> tuple[Pulled | None, list[str]]:
    """Open tasks make the pull a must. Without any it only looks for late edits, and may fail."""
    rounds = workspace.state.studio_rounds
    if not rounds:
        return None, []
    try:
        pulled = pull(workspace, studio_channel(workspace))
    except AlloopError as error:
        in_studio = [round_.number for round_ in rounds if round_.to == LABEL_STUDIO]
        if workspace.snapshot.waiting["round"].isin(in_studio).any():
            raise type(error)(f"{error} To train on the labels already here: `--no-pull`.") from None
        return None, [f"No task is out, so training went on without a look for late edits. {error}"]
    return pulled, pulled.notes
