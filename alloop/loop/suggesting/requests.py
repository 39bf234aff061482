"""Makes the requests for a run's items, as they are needed."""

from collections.abc import Iterator
from typing import Any

from alloop.frames import Items, among, places
from alloop.language_model.exchange import Request
from alloop.language_model.prompts import Prompter
from alloop.loop.suggesting.examples import examples_for
from alloop.loop.suggesting.removals import Removals
from alloop.loop.workspace import Workspace
from alloop.tasks.part import Item

CHUNK = 1000  # The examples are chosen for this many items at a time.


def requests_for(prompter: Prompter, workspace: Workspace, items: Items) -> Iterator[tuple[Request, Item]]:
    """Yield the request for each item, and the item with its content."""
    content = workspace.snapshot.with_content(items)
    records: list[Any] = content.to_dict("records")
    for item, examples in zip(records, examples_for(workspace, content), strict=True):
        yield prompter.request(item, examples), item


def requests_while_items_stay(
    prompter: Prompter, workspace: Workspace, items: Items, removals: Removals
) -> Iterator[tuple[Request | None, Item]]:
    """Do what `requests_for` does, but never show an item that has been removed, even as an example.

    A removed item is yielded without a request.
    """
    done = 0
    while done < len(items):
        chunk, present = items.iloc[done : done + CHUNK], workspace.snapshot.items
        stays = among(chunk["key"], present["key"])
        # A removal changes the positions in the pool, by which the items are indexed.
        positions = present.index[places(chunk["key"][stays], present["key"])]
        requests = requests_for(prompter, workspace, chunk[stays].set_axis(positions))
        for key, is_there in zip(chunk["key"], stays, strict=True):
            request = next(requests) if is_there else (None, {"key": key})
            if removals.since(workspace.snapshot):
                workspace = Workspace(workspace.folder)
                break
            done += 1
            yield request
