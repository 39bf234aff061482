"""`withdraw`: items that have no answer go back to the pool."""

from alloop.errors import AlloopError, UsageError
from alloop.frames import Items
from alloop.loop.rounds.pull import pull, studio_channel
from alloop.loop.store import Store
from alloop.notes import collecting, noted
from alloop.notes.batches import BatchNote
from alloop.results import Withdrawn
from alloop.store.log import Entry, Event, append_entries
from alloop.store.names import PickedBy, Source
from alloop.store.snapshot import ItemState, key_and_round
from alloop.wording import count


def withdraw(store: Store, number: int | None, *, skipped: bool, pull_first: bool) -> Withdrawn:
    """Of round `number`, or of all rounds. With `skipped`, the skipped items instead of the open ones."""
    state = store.state
    if number is not None and not 1 <= number <= len(state.rounds):
        raise UsageError(f"There is no round {number}: this project has {count(len(state.rounds), 'round')}.")
    rounds = [round_ for round_ in state.rounds if number in (None, round_.number)]

    def chosen() -> Items:
        passed_over = store.snapshot.having(ItemState.SKIPPED).assign(round=lambda each: each["asked_in"])
        items = passed_over if skipped else store.snapshot.waiting
        return items if number is None else items[items["round"] == number]

    channel = pulled = None
    if pull_first and not skipped and any(round_.studio for round_ in rounds):
        try:
            channel = studio_channel(store)
            pulled = noted(pull)(store, channel)
        except AlloopError as error:
            raise type(error)(f"{error} To withdraw without the server: `--no-pull`.") from None
    items = chosen()
    if items.empty:
        return Withdrawn(0, pulled)

    # The log comes first. If the tasks' deletion is cut off, the next pull finishes it.
    entries = [
        Entry(
            item["key"],
            item["id"],
            item["round"],
            Event.WITHDRAW,
            Source.ALLOOP,
            f"{item['round']}/{item['key']}",
        )
        for item in items.to_dict("records")
    ]
    with store.change() as change:
        append_entries(change, entries)
        offers = store.snapshot.batches.loc[lambda sent: sent["picked_by"] == PickedBy.NEW_CLASS]
        for mark in state.marks if key_and_round(offers).isin(key_and_round(items)).any() else []:
            mark.offered = False
        for round_ in [] if skipped else rounds:
            round_.sent = True  # nothing is left to send
    if channel:
        try:
            with collecting():  # The first pull has told what there is to tell.
                pull(store, channel)  # which deletes the withdrawn tasks
        except AlloopError as error:
            raise type(error)(
                f"Took back {count(len(items), 'item')}, whose tasks may stay in Label Studio until the next "
                f"`alloop pull`. {error}"
            ) from None
        BatchNote.TASKS_BEGUN.tell_if_any(len(channel.begun & set(key_and_round(items))))
    elif not skipped:
        ways = {round_.to for round_ in rounds if round_.number in set(items["round"])}
        BatchNote.LATE_ANSWERS_COUNT.tell()
        if Source.LABEL_STUDIO in ways:
            BatchNote.TASKS_STAY.tell()
    return Withdrawn(len(items), pulled)
