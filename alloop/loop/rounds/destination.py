"""Turns the argument `to` into a channel: Label Studio, a file, or a data frame."""

from typing import TypeVar

from alloop.annotation.base import Channel
from alloop.annotation.files import FileChannel, FrameChannel
from alloop.files.read import FilePath, Input
from alloop.loop.delivery.outputs import safe_path
from alloop.loop.rounds.pull import studio_channel
from alloop.loop.rounds.sending import open_batch
from alloop.loop.store import Store
from alloop.loop.workspace import Workspace
from alloop.results import Acquired, Reviewed, Searched

Sent = TypeVar("Sent", Acquired, Searched, Reviewed)
FRAME = "frame"  # This value of `to` asks for a data frame in place of a file.


def channel_to(workspace: Workspace, to: FilePath | None, read: Input | None = None) -> Channel:
    """Choose the channel. It will not write over the file that the command has `read`."""
    if not to:
        return studio_channel(workspace, workspace.model)
    if to == FRAME:
        return FrameChannel(workspace.task)
    return FileChannel(workspace.task, Input(safe_path(workspace.snapshot, workspace.task, to, read)))


def with_frame(result: Sent, store: Store, to: FilePath | None) -> Sent:
    """Attach the batch to the result, if it was asked for as a data frame."""
    if to == FRAME:
        # The frame is not a field of the dataclass, because `--json` must not print it.
        vars(result)["frame"] = open_batch(store.snapshot, store.task, result.round if result.sent_to else 0)
    return result
