"""What the labels in a user's files add to the log: votes, or corrections."""

import re
from collections import defaultdict
from datetime import datetime
from typing import Any

import pandas as pd
import pyarrow as pa

from alloop.errors import InvalidAnswerError
from alloop.hashing import digest
from alloop.ingest.studio_annotations import CHOICES, SPAN, Annotation
from alloop.ingest.studio_export import StudioExport
from alloop.ingest.table import Table
from alloop.store.log import CORRECTION, IMPORT, Entry, Event, resolve, standing, unrecorded
from alloop.store.schema import LOG_SCHEMA
from alloop.store.tables import to_arrow
from alloop.tasks.base import Item, Task
from alloop.wording import count, listing

# The kind of control that gives each task's answer. alloop's own forms name theirs after the answer's column.
ANSWER_KINDS = {"label": CHOICES, "answer": SPAN}


def label_entries(task: Task, rows: pd.DataFrame, log: pd.DataFrame, notes: list[str]) -> list[Entry]:
    """The entries that say something new.

    Besides `id`, `key`, `value` and the content, `rows` say whether the user named an id that the project had
    (`named`), and whether the file holds nothing but ids and labels (`labels_only`).
    """
    exported: list[Entry] = []
    if "votes" in rows:
        exported = _new_votes([vote for votes in rows["votes"].dropna() for vote in votes], log)
        rows = rows[rows["votes"].isna()]
    rows = rows[rows["value"].notna()].drop_duplicates(["id", "value"])
    rows = rows.assign(ref=rows["id"] + "/" + rows["value"].map(digest).astype("str"))
    current, entries = resolve(log, task.agree), standing(log)
    differs = rows["value"] != rows["key"].map(current["value"])
    undivided = rows.groupby("key")["value"].transform("nunique") == 1
    # A file that is added again must not undo what was corrected since.
    given = entries[
        (entries["source"] == IMPORT) & entries["annotator"].isna() & entries["answered_at"].isna()
    ]
    # By value and not by ref, which holds a class's id from before any merge.
    repeated = (rows["id"] + "/" + rows["value"]).isin(given["id"] + "/" + given["value"]) & ~rows[
        "labels_only"
    ]
    revisits = rows["named"] & rows["key"].isin(current.index)
    corrects = revisits & differs & undivided & ~repeated
    votes = ~repeated & (~revisits | differs & ~undivided)

    corrections = rows[corrects].drop_duplicates("key")
    if len(corrections):
        notes.append(f"Corrected {count(len(corrections), 'label')}. The log keeps the earlier ones.")
    if stale := int(
        (repeated & differs & rows["key"].isin(entries.loc[entries["source"] == CORRECTION, "key"])).sum()
    ):
        notes.append(
            f"Kept the corrections to {count(stale, 'label')} given before. To go back to one, add a file of "
            f"just `id` and `{task.answer_column}`."
        )
    sources = [(IMPORT, rows[votes]), (CORRECTION, corrections.assign(ref=corrections["key"]))]
    new = [
        Entry(
            row["key"],
            row["id"],
            0,
            Event.LABEL,
            source,
            row["ref"],
            row["value"],
            task.display(row["value"], row),
        )
        for source, part in sources
        for row in part.to_dict("records")
    ]
    earlier = entries.loc[(entries["event"] == Event.LABEL) & entries["key"].isin(rows.loc[votes, "key"])]
    cast = pd.concat([earlier[["key", "value"]], rows.loc[votes, ["key", "value"]]])
    if disputed := int((cast.groupby("key")["value"].nunique() > 1).sum()):
        notes.append(
            f"Copies of {count(disputed, 'text')} have different labels. All are kept and the majority "
            "counts; a tie is held back from training and testing."
        )
    return unrecorded(new, log) + exported


def _new_votes(votes: list[Entry], log: pd.DataFrame) -> list[Entry]:
    """What an export adds. An older one undoes no edit, and what `pull` has brought is no second vote."""
    logged = standing(log)
    imported = logged["source"] == IMPORT
    times = dict(zip(logged.loc[imported, "ref"], logged.loc[imported, "answered_at"], strict=True))
    pulled = log[(log["source"] != IMPORT) & log["answered_at"].notna()]
    pulled_at = set(zip(pulled["key"], pulled["answered_at"], strict=True))
    latest: dict[str, Entry] = {}
    for vote in votes:
        if _earlier(vote.answered_at, times.get(vote.ref)) or (vote.key, vote.answered_at) in pulled_at:
            continue
        # An answer that is no label is logged only to take back the label that it once was.
        if vote.event == Event.LABEL or vote.ref in times:
            latest[vote.ref], times[vote.ref] = vote, vote.answered_at
    return unrecorded(latest.values(), log)


def _earlier(first: datetime | None, second: datetime | None) -> bool:
    return first is not None and second is not None and first < second


def read_votes(export: StudioExport, rows: pd.DataFrame, task: Task, notes: list[str]) -> pd.DataFrame:
    """For these rows of an export: `votes`, an entry for each annotation, and the majority's `value`."""
    chosen = task.settings.data.label_column
    if chosen == "":
        return pd.DataFrame({"value": pd.Series(index=rows.index, dtype="str")})
    control = export.answer_control(ANSWER_KINDS[task.answer_column], chosen)
    _note_unread(export, control, chosen or task.answer_column, notes)
    _meet_classes(export, control, rows, task, notes)

    votes: list[list[Entry]] = []
    left_out: dict[str, list[int | str]] = defaultdict(list)
    for index, item in zip(rows.index, rows.to_dict("records"), strict=True):
        votes.append([_vote(annotation, control, item, task) for annotation in export.annotations[index]])
        for vote in votes[-1]:
            if vote.event != Event.LABEL:
                # Without its details in brackets, a reason is the same for all that share it.
                left_out[re.sub(r" \(.*\)", "", vote.label or "")].append(export.row_numbers[index])
    for reason, places in left_out.items():
        where = f"{export.path}, {export.row_word} {listing(dict.fromkeys(places))}"
        notes.append(f"Left out {count(len(places), 'annotation')} ({where}): {reason}")

    cast = pd.DataFrame([vars(vote) for row in votes for vote in row])
    outcome = resolve(to_arrow(cast, LOG_SCHEMA).to_pandas(), task.agree)
    if disputed := int(outcome["disputed"].sum()):
        notes.append(
            f"Annotators disagree on {count(disputed, 'item')} of {export.path}. The majority counts, with "
            f"{count(int(outcome['value'].isna().sum()), 'tie')} held back from training and testing."
        )
    values = rows["key"].map(outcome["value"]).astype("str")
    return pd.DataFrame({"value": values, "votes": pd.Series(votes, rows.index, object)})


def _note_unread(export: StudioExport, control: str | None, label_column: str, notes: list[str]) -> None:
    others = [part.control for part in export.parts() if part.control != control and not part.says_no_answer]
    if others:
        notes.append(f"Left out the answers to {listing(dict.fromkeys(others))} in {export.path}.")
    if (column := export.find(label_column)) and column not in export.used:
        notes.append(
            f"The labels of {export.path} are its annotations. The field {column!r} is kept as a column."
        )


def _meet_classes(
    export: StudioExport, control: str | None, rows: pd.DataFrame, task: Task, notes: list[str]
) -> None:
    """Show the task the choices as a file's column of labels, for it to add new classes or refuse them."""
    chosen = [
        (index, choice)
        for index in rows.index
        for annotation in export.annotations[index]
        for part in annotation.parts
        if part.control == control and not annotation.skipped
        for choice in part.choices
    ]
    if chosen:
        column = pa.table({task.answer_column: [choice for _, choice in chosen]})
        numbers = [export.row_numbers[index] for index, _ in chosen]
        table = Table(export.path, column, numbers, export.row_word, own_names=True)
        task.read_labels(table, rows.loc[[index for index, _ in chosen]], notes)


def _vote(annotation: Annotation, control: str | None, item: Item, task: Task) -> Entry:
    def entry(event: Event, label: str, value: str | None = None) -> Entry:
        details: dict[str, Any] = {
            "annotator": annotation.annotator,
            "seconds": annotation.seconds,
            "answered_at": annotation.answered_at,
        }
        ref = f"{item['key']}/{digest(annotation.identity)}"
        return Entry(item["key"], item["id"], 0, event, IMPORT, ref, value, label, **details)

    if annotation.skipped:
        return entry(Event.SKIP, "The annotator skipped the task.")
    # The task reads the result as if its own form had made it.
    result = [
        {"from_name": task.answer_column if part.control == control else "no_answer", "value": part.value}
        for part in annotation.parts
        if part.control == control or part.says_no_answer
    ]
    try:
        value = task.from_result(result, item)
    except InvalidAnswerError as error:
        return entry(Event.INVALID, str(error))
    if value is None:
        return entry(Event.EMPTY, f"It was submitted with no {task.answer_column}.")
    return entry(Event.LABEL, task.display(value, item), value)
