"""`pull`: what annotators have answered joins the log."""

from dataclasses import replace

from alloop.annotation.base import Channel, Collected
from alloop.errors import AlloopError
from alloop.loop.workspace import Workspace
from alloop.results import Pulled
from alloop.store.log import append_entries, unrecorded
from alloop.store.snapshot import ItemState
from alloop.wording import count


def pull(workspace: Workspace, channel: Channel) -> Pulled:
    return record(workspace, channel.collect(workspace.snapshot))


def record(workspace: Workspace, collected: Collected) -> Pulled:
    snapshot = workspace.snapshot
    before = snapshot.items
    if entries := unrecorded(collected.entries, snapshot.log):
        offered = dict(snapshot.batches.dropna(subset="suggestion")[["key", "suggestion"]].to_numpy())
        with workspace.change(labels=True) as change:
            append_entries(change, [replace(entry, suggestion=offered.get(entry.key)) for entry in entries])
    after = workspace.snapshot.items
    had, has = before["value"].notna(), after["value"].notna()
    notes = list(collected.notes)
    if tied := int(((after["state"] == ItemState.TIED) & (before["state"] != ItemState.TIED)).sum()):
        notes.append(
            f"Labels now tie on {count(tied, 'item')}, held back until one has a majority. To settle a tie, "
            f"`alloop add` a file of `id` and `{workspace.task.answer_column}`."
        )
    return Pulled(
        new=int((has & ~had).sum()),
        changed=int((has & had & (before["value"] != after["value"])).sum()),
        removed=int((had & ~has).sum()),
        skipped=int(((after["state"] == ItemState.SKIPPED) & (before["state"] != ItemState.SKIPPED)).sum()),
        out=int((after["state"] == ItemState.OUT).sum()),
        notes=notes,
    )


def studio_channel(workspace: Workspace) -> Channel:
    # Imported here, because the SDK takes seconds to load.
    from alloop.annotation.label_studio import LabelStudioChannel
    from alloop.studio.client import Client, find_server

    title = workspace.settings.annotation.title or f"alloop: {workspace.folder.root.resolve().name}"
    return LabelStudioChannel(workspace.task, title, Client(find_server()))


def pull_before_training(workspace: Workspace) -> tuple[Pulled | None, list[str]]:
    """Open tasks make the pull a must. Without any it only looks for late edits, and may fail."""
    rounds = [round_ for round_ in workspace.state.rounds if round_.studio]
    if not rounds:
        return None, []
    try:
        pulled = pull(workspace, studio_channel(workspace))
    except AlloopError as error:
        in_studio = [round_.number for round_ in rounds if round_.to != "file"]
        if workspace.snapshot.having(ItemState.OUT)["round"].isin(in_studio).any():
            raise AlloopError(f"{error} To train on the labels already here: `--no-pull`.") from None
        return None, [f"No task is out, so training went on without a look for late edits. {error}"]
    return pulled, pulled.notes
