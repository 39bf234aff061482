"""The command `withdraw`, which returns unanswered items to the pool."""

from alloop.errors import AlloopError, UsageError
from alloop.loop.rounds.pull import pull, studio_channel
from alloop.loop.store import Store
from alloop.notes import collecting, noted
from alloop.notes.batches import BatchNote
from alloop.results import Withdrawn
from alloop.store.log import Entry, Event, append_entries, set_aside_entries
from alloop.store.names import ItemState, PickedBy, Source
from alloop.store.snapshot import key_and_round
from alloop.wording import count


def withdraw(store: Store, number: int | None, *, skipped: bool, pull_first: bool) -> Withdrawn:
    """Take back the open items of round `number`, or of all rounds. With `skipped`, take the skipped ones."""
    state = store.state
    if number is not None and not 1 <= number <= len(state.rounds):
        raise UsageError(f"There is no round {number}: this project has {count(len(state.rounds), 'round')}.")
    rounds = [round_ for round_ in state.rounds if number in (None, round_.number)]
    channel = pulled = None
    if pull_first and not skipped and any(round_.studio for round_ in rounds):
        try:
            channel = studio_channel(store)
            pulled = noted(pull)(store, channel)
        except AlloopError as error:
            raise error.with_context(after="To withdraw without the server: `--no-pull`.") from None
    items = store.snapshot.waiting
    if skipped:
        items = store.snapshot.having(ItemState.SKIPPED).assign(round=lambda each: each["asked_in"])
    if number is not None:
        items = items[items["round"] == number]
    if items.empty:
        return Withdrawn(0, pulled)

    # The log is written first. If deleting the tasks is then cut off, the next pull finishes it.
    entries = [
        Entry(key, item_id, sent_in, Event.WITHDRAW, Source.ALLOOP, f"{sent_in}/{key}")
        for key, item_id, sent_in in zip(items["key"], items["id"], items["round"], strict=True)
    ]
    # The labels that an audit had set aside count again once their items are withdrawn from it.
    with store.change(labels=not set_aside_entries(store.snapshot.log).empty) as change:
        append_entries(change, entries)
        offers = store.snapshot.batches.loc[lambda sent: sent["picked_by"] == PickedBy.NEW_CLASS]
        for mark in state.marks if key_and_round(offers).isin(key_and_round(items)).any() else []:
            mark.offered = False
        for round_ in [] if skipped else rounds:
            round_.sent = True  # A round that was cut off has nothing left to send.
    if channel:
        try:
            with collecting():  # The first pull has told what there is to tell.
                pull(store, channel)  # This deletes the withdrawn tasks.
        except AlloopError as error:
            raise error.with_context(
                f"Took back {count(len(items), 'item')}, whose tasks may stay in Label Studio until the next "
                "`alloop pull`."
            ) from None
        BatchNote.TASKS_BEGUN.tell_if_any(len(channel.begun & set(key_and_round(items))))
    elif not skipped:
        ways = {round_.to for round_ in rounds if round_.number in set(items["round"])}
        BatchNote.LATE_ANSWERS_COUNT.tell()
        if Source.LABEL_STUDIO in ways:
            BatchNote.TASKS_STAY.tell()
    return Withdrawn(len(items), pulled)
