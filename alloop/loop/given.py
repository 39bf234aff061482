"""What the labels in a user's files add to the log: votes, or corrections."""

import pandas as pd

from alloop.hashing import digest
from alloop.store.log import CORRECTION, IMPORT, Entry, Event, resolve, standing, unrecorded
from alloop.tasks.base import Task
from alloop.wording import count


def label_entries(task: Task, rows: pd.DataFrame, log: pd.DataFrame, notes: list[str]) -> list[Entry]:
    """The entries that say something new.

    Besides `id`, `key`, `value` and the content, `rows` say whether the user named an id that the project had
    (`named`), and whether the file holds nothing but ids and labels (`labels_only`).
    """
    rows = rows[rows["value"].notna()].drop_duplicates(["id", "value"])
    rows = rows.assign(ref=rows["id"] + "/" + rows["value"].map(digest).astype("str"))
    current, entries = resolve(log), standing(log)
    differs = rows["value"] != rows["key"].map(current["value"])
    undivided = rows.groupby("key")["value"].transform("nunique") == 1
    # A file that is added again must not undo what was corrected since.
    repeated = rows["ref"].isin(entries.loc[entries["source"] == IMPORT, "ref"]) & ~rows["labels_only"]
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
    return unrecorded(new, log)
