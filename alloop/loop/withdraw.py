"""`withdraw`: items that have no answer go back to the pool."""

import pandas as pd

from alloop.errors import AlloopError, UsageError
from alloop.loop.pull import pull, studio_channel
from alloop.loop.workspace import Workspace
from alloop.results import Withdrawn
from alloop.store.log import OWN, Entry, Event, append_entries
from alloop.store.schema import LABEL_STUDIO, NEW_CLASS
from alloop.store.snapshot import ItemState, key_and_round
from alloop.wording import count


def withdraw(workspace: Workspace, number: int | None, *, skipped: bool, pull_first: bool) -> Withdrawn:
    """Of round `number`, or of all rounds. With `skipped`, the skipped items instead of the open ones."""
    state = workspace.state
    if number is not None and not 1 <= number <= len(state.rounds):
        raise UsageError(f"There is no round {number}: this project has {count(len(state.rounds), 'round')}.")
    rounds = [round_ for round_ in state.rounds if number in (None, round_.number)]

    def chosen() -> pd.DataFrame:
        items = workspace.snapshot.having(ItemState.SKIPPED) if skipped else workspace.snapshot.waiting
        return items if number is None else items[items["round"] == number]

    channel = pulled = None
    if pull_first and not skipped and any(round_.studio for round_ in rounds):
        try:
            channel = studio_channel(workspace)
            pulled = pull(workspace, channel)
        except AlloopError as error:
            raise type(error)(f"{error} To withdraw without the server: `--no-pull`.") from None
    items, notes = chosen(), list(pulled.notes) if pulled else []
    if items.empty:
        return Withdrawn(0, pulled, notes=notes)

    # The log comes first. If the tasks' deletion is cut off, the next pull finishes it.
    entries = [
        Entry(item["key"], item["id"], item["round"], Event.WITHDRAW, OWN, f"{item['round']}/{item['key']}")
        for item in items.to_dict("records")
    ]
    with workspace.change() as change:
        append_entries(change, entries)
        offers = workspace.snapshot.batches.loc[lambda sent: sent["picked_by"] == NEW_CLASS]
        for mark in state.marks if key_and_round(offers).isin(key_and_round(items)).any() else []:
            mark.offered = False
        for round_ in [] if skipped else rounds:
            round_.sent = True  # nothing is left to send
    if channel:
        pull(workspace, channel)  # which deletes the withdrawn tasks
    elif not skipped:
        ways = {round_.to for round_ in rounds if round_.number in set(items["round"])}
        notes.append("An answer that comes in all the same still counts, once it is pulled.")
        if LABEL_STUDIO in ways:
            notes.append("The tasks stay in Label Studio until the next `alloop pull`.")
    return Withdrawn(len(items), pulled, notes=notes)
