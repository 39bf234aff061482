"""Finds the texts of a table that people have answered only in part, and says how to have them completed.

Such a text is labelled, so no batch picks it. Only `review` asks about its open cells. In a project of any
other task, these functions find nothing.
"""

import pandas as pd

from alloop.frames import Items, among
from alloop.store.log import PASSED_OVER, UNKNOWN, Event, latest_entries
from alloop.store.names import Lane
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task
from alloop.tasks.set_values import unknown_of
from alloop.wording import count


def incomplete(task: Task, items: Items) -> Items:
    """Return those of the items whose label has open cells."""
    return items[items["value"].str.contains(UNKNOWN, regex=False, na=False)] if task.questions else items[:0]


def cells_in_words(texts: Items, noun: str = "text") -> str:
    """Count the open cells of these `incomplete` texts, as in `12 open cells of 5 texts`."""
    cells = sum(len(unknown_of(value)) for value in texts["value"])
    return f"{count(cells, 'open cell')} of {count(len(texts), noun)}"


def open_questions(task: Task, items: Items) -> "pd.Series[str]":
    """Return for each labelled item a string that is equal for those with the same open cells."""
    values = items["value"] if task.questions else pd.Series("", items.index, "str")
    return values.map(lambda value: value.partition(UNKNOWN)[2])


def is_evidence(items: Items) -> "pd.Series[bool]":
    """Mark the items that scores and promises rest on. `review --test` sends those, all at once."""
    return items["lane"].isin([Lane.TEST, Lane.AUDIT])


def to_complete(snapshot: Snapshot, task: Task) -> Items:
    """Return the incomplete texts that are not under review already."""
    texts = incomplete(task, snapshot.items)
    return texts[~texts.index.isin(snapshot.waiting.index)] if len(texts) else texts


def is_passed_over(snapshot: Snapshot, texts: Items) -> "pd.Series[bool]":
    """Mark the incomplete texts that have come back from a review of every question, and so may stay so."""
    state, entries = snapshot.state, latest_entries(snapshot.log[among(snapshot.log["key"], texts["key"])])
    is_just_added = state.classes.keys() > snapshot.stored_classes  # No mark has been committed for it yet.
    added_after = [len(state.rounds)] if is_just_added else [m.rounds for m in state.marks if m.added]
    reviews = entries[entries["review"].eq(True) & (entries["round"] > max(added_after, default=0))]
    return texts["key"].isin(reviews.loc[reviews["event"].isin([Event.LABEL, *PASSED_OVER]), "key"])


def review_step(snapshot: Snapshot, task: Task, *, again: bool = False) -> str | None:
    """Say how to have open cells answered, if there are any. With `again`, skipped reviews count too."""
    if (texts := to_complete(snapshot, task)).empty:
        return None
    texts = texts if again else texts[~is_passed_over(snapshot, texts)]
    if len(tests := texts[is_evidence(texts)]):
        noun = "test or audit text" if (tests["lane"] == Lane.AUDIT).any() else "test text"
        return f"Have people fill in the {cells_in_words(tests, noun)}: `alloop review --test`."
    if texts.empty:
        return None
    limit = f" --k {task.usual_batch}" * (len(texts) > task.usual_batch)
    return f"Have people fill in the {cells_in_words(texts)}: `alloop review{limit}`."


def unscored_cells(snapshot: Snapshot, task: Task) -> str | None:
    """Say what the test scores leave out, if the test set has open cells."""
    if (texts := incomplete(task, snapshot.test_items)).empty:
        return None
    return (
        f"The scores leave out the {cells_in_words(texts, 'test text')}, on which the model may do worse. "
        "`alloop review --test` asks about them."
    )
