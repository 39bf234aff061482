"""What a row with a label is: a vote, a correction, or an old answer that counts for nothing new."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from alloop.annotation.base import excluded_note, older_copy_note
from alloop.annotation.files import SKIP
from alloop.errors import AlloopError, InvalidAnswerError
from alloop.files.kinds import AnswerKind
from alloop.files.offsets import Span
from alloop.files.table import Table
from alloop.frames import FileRows, Log
from alloop.hashing import digest
from alloop.loop.intake.answers.members import member_columns
from alloop.store.log import (
    Entry,
    Event,
    as_said,
    excluded_entries,
    excluding,
    former_labels,
    latest_entries,
    resolve,
    votes,
)
from alloop.store.names import Source
from alloop.tasks.base import Task
from alloop.tasks.labels import Labels
from alloop.wording import count, fold, listing


def blank_skips(table: Table, task: Task, notes: list[str]) -> None:
    """`(skip)` is no label in any file."""
    column = table.optional(task.settings.data.label_column, task.labels.column)
    if column is None or pa.types.is_nested(table.columns[column].type):
        return
    cells = table.texts(column)
    if (skipped := cells.str.strip().str.lower() == SKIP).any():
        table.put(column, pa.array(cells.mask(skipped)))
        notes.append(f"Took {count(int(skipped.sum()), 'row')} of {table.path} with {SKIP} as unlabeled.")


def provenance(table: Table, labels: Labels) -> dict[str, Any]:
    """For each row: whether it is from an `export`, its `annotator`, and whether it `rules_out` classes.

    An export may have each answer twice. `retyped` is the plain one, which `value` was not read from.
    """
    exported, column = "picked_by" in table.columns.column_names, table.find("annotator")
    names = pd.Series(index=range(len(table)), dtype="str")
    # In an export it is only one of the user's columns, and need not be whose label stands.
    if column and not (exported or column in table.used or pa.types.is_nested(table.columns[column].type)):
        names = table.texts(column).str.strip()
        names = names.mask(names.str.isdigit(), "user " + names).mask(names == "")  # as in Label Studio
    found = {"exported": exported, "annotator": names, "rules_out": labels.rule_out(table)}
    if exported and {labels.column, labels.whole_column} <= set(table.columns.column_names) & table.used:
        found["retyped"] = table.texts(labels.column)
    return found | member_columns(table, labels)


def row_entries(task: Task, rows: FileRows, log: Log, notes: list[str]) -> list[Entry]:
    """The entries that say something new.

    `rows` are indexed by `file` and row. Besides `id`, `key`, `value`, the content and their `provenance`,
    they say whether the user named an id that the project had (`named`), and whether the file holds no
    content (`labels_only`).
    """
    rows = rows[rows["value"].notna()].reset_index("file").reset_index(drop=True)
    if rows.empty:
        return []
    log = log[log["key"].isin(rows["key"])]
    if task.labels.kind == AnswerKind.ENTITIES:
        rows = _trimmed(task, rows, log)
    if "retyped" in rows:
        rows = _with_retyped(task, rows, log)
    signed = rows["annotator"].notna()
    rows = pd.concat(
        [
            judge(task, part, log)
            for judge, part in [(_signed, rows[signed]), (_unsigned, rows[~signed])]
            if len(part)
        ]
    )
    corrections = rows[rows["counts_as"] == Source.CORRECTION].drop_duplicates("key")
    cast = rows[rows["counts_as"] == Source.IMPORT].drop_duplicates("ref", keep="last")
    replaced = rows[rows["replaced"] & ~rows["key"].isin(corrections["key"])]
    if (void := _among(replaced, excluded_entries(log), "key", "value")).any():
        notes.append(excluded_note(int(void.sum())))
    if len(replaced := replaced[~void]):
        notes.append(older_copy_note(task, replaced.drop_duplicates("key")["id"].tolist()))
    notes += _dispute_notes(cast, log)
    return [
        Entry(
            row["key"],
            row["id"],
            0,
            Event.LABEL,
            Source(row["counts_as"]),
            row["ref"],
            row["value"],
            task.labels.display(row["value"], row),
            None if pd.isna(row["annotator"]) else row["annotator"],
        )
        for part in (cast, corrections.assign(ref=corrections["key"]))
        for row in part.to_dict("records")
    ]


def _trimmed(task: Task, rows: FileRows, log: Log) -> FileRows:
    """A span that the project holds with a space at its end keeps it, so that a file can be added again."""
    held: dict[str, set[Span]] = defaultdict(set)
    for key, value in log[["key", "value"]].dropna().to_numpy():
        held[key].update(task.labels.spans_of(value))
    cells = zip(*(rows[name].tolist() for name in ("value", "text", "key")), strict=True)
    values = [task.labels.trimmed(value, text, held.get(key, ())) for value, text, key in cells]
    return rows.assign(value=pd.array(values, dtype="str"))


def _with_retyped(task: Task, rows: FileRows, log: Log) -> FileRows:
    """Where an export's two forms of an answer differ, the one that alloop never wrote is the edit."""
    typed = rows["retyped"].fillna("").map(fold)
    unlike = rows[(typed != "") & (typed != task.labels.display_all(rows["value"], rows).map(fold))]
    if not (history := log["key"].isin(unlike["key"])).any():
        return rows
    former: dict[str, list[str]] = defaultdict(list)
    for key, value in sorted(former_labels(log[history], task.labels.vote)):
        former[key].append(value)
    values = rows["value"].copy()
    for index, row in zip(unlike.index, unlike.to_dict("records"), strict=True):
        if row["value"] in former[row["key"]]:
            written = {fold(task.labels.display(value, row)): value for value in former[row["key"]]}
            try:
                values[index] = (
                    written[typed[index]]
                    if typed[index] in written
                    else task.labels.parse(row["retyped"], row)
                )
            except InvalidAnswerError as error:
                raise AlloopError(f"The id {row['id']!r}: {error} Nothing was added.") from None
    return rows.assign(value=values)


def _signed(task: Task, rows: FileRows, log: Log) -> FileRows:
    """A row that names its annotator is that person's vote, unless they gave that answer before."""
    names = {fold(name): name for name in log["annotator"].dropna().unique()}
    spellings = {name: names.setdefault(fold(name), name) for name in rows["annotator"].unique()}
    rows = rows.assign(annotator=rows["annotator"].map(spellings))
    rows = rows.drop_duplicates(["file", "key", "annotator"], keep="last")
    old, cast = _among(rows, log, "key", "annotator", "value"), votes(excluding(log, ()))
    own = dict(
        zip(
            zip(cast["key"], cast["annotator"], strict=True),
            cast["value"] + cast.get("unknown", ""),
            strict=True,
        )
    )
    earlier = [own.get(voter) for voter in zip(rows["key"], rows["annotator"], strict=True)]
    return rows.assign(
        value=_completed(task, rows["value"], earlier),
        ref=rows["key"] + "/by/" + rows["annotator"].map(lambda name: digest(fold(name))),
        counts_as=pd.Series(Source.IMPORT, rows.index).mask(old),
        replaced=old & ~_among(rows, cast, "key", "annotator", "value"),
    )


def _unsigned(task: Task, rows: FileRows, log: Log) -> FileRows:
    """Another label for a known id corrects it. A first label is a vote, as are labels that disagree."""
    # Where the rows of one id disagree, each is somebody's vote. Otherwise they are one row, repeated.
    ballots = rows.groupby(["file", "id"])["value"].transform("nunique") > 1
    rows = rows.assign(nth=rows.groupby(["file", "id", "value"]).cumcount(), ballot=ballots)
    rows = rows[ballots | (rows["nth"] == 0)]
    current = resolve(log, task.labels.vote)
    standing = rows["key"].map(current["value"]).astype("str")
    whole = _completed(task, rows["value"], standing)
    differs = as_said(whole) != as_said(standing)
    # A 0 for a class that came after the label is news, though the same classes stand.
    fills = rows["rules_out"].eq(True) & ~differs & (whole != _completed(task, standing, standing))
    imports = latest_entries(log).loc[
        lambda e: (e["source"] == Source.IMPORT) & e["annotator"].isna() & e["answered_at"].isna()
    ]
    # By value and not by ref, which holds a class's id from before any merge.
    imports = imports.assign(nth=imports.groupby(["id", "value"]).cumcount())
    rows = rows.assign(differs=differs, imported=_among(rows, imports, "id", "value", "nth"))
    old = _old(task, rows, imports, log)

    # In an export, the edit of one copy speaks for the others.
    speaking = rows["value"].mask(old & rows["exported"])
    undivided = speaking.groupby(rows["key"]).transform("nunique") <= 1
    revisits = rows["named"] & rows["key"].isin(current.index)
    corrects = revisits & undivided & ((~old & differs) | fills)
    is_vote = ~old & ~rows["imported"] & (~revisits | rows["ballot"] | (differs & ~undivided))
    repetition = ("/" + (rows["nth"] + 1).astype("str")).where(rows["nth"] > 0, "")
    return rows.assign(
        ref=rows["id"] + "/" + rows["value"].map(digest).astype("str") + repetition,
        counts_as=pd.Series(Source.IMPORT, rows.index).where(is_vote).mask(corrects, Source.CORRECTION),
        replaced=old & differs & undivided,
        value=whole.where(corrects, rows["value"]),
    )


def _completed(task: Task, values: "pd.Series[str]", earlier: Iterable[object]) -> "pd.Series[str]":
    if not task.labels.is_set:
        return values
    pairs = zip(values, earlier, strict=True)
    whole = [task.labels.completed(new, old) if isinstance(old, str) else new for new, old in pairs]
    return pd.Series(whole, values.index, dtype="str")


def _old(task: Task, rows: FileRows, imports: Log, log: Log) -> "pd.Series[bool]":
    """The rows that only show what an item's label is or was, in a file that is no list of corrections."""
    if log.empty:
        return pd.Series(False, rows.index)
    known = rows["named"] & ~rows["ballot"]
    stood = known & ~rows["differs"]
    if len(unsure := rows[known & rows["differs"] & rows["key"].isin(log["key"])]):
        former = former_labels(log[log["key"].isin(unsure["key"])], task.labels.vote)
        pairs = zip(unsure["key"], as_said(unsure["value"]), strict=True)
        stood[unsure.index] = pd.Series([pair in former for pair in pairs], unsure.index)
    was_correction = _among(rows, log[log["source"] == Source.CORRECTION], "key", "value")
    repeated, still_stands = pd.Series(False, rows.index), pd.Series(False, rows.index)
    for _, file in rows[rows["imported"]].groupby("file"):
        # All that an earlier command brought is here, so this is that file again.
        again = imports[_among(imports, file, "id", "value").groupby(imports["recorded_at"]).transform("all")]
        repeated[file.index] = _among(file, again, "id", "value")
        still_stands[file.index] = bool((repeated[file.index] & ~file["differs"]).any())
    is_copy = (repeated | (stood & ~was_correction)).groupby(rows["file"]).transform("any")
    # Bare ids and labels are how to go back, so it takes more to make a copy of them.
    in_copy = rows["exported"] | (is_copy & ~rows["labels_only"])
    return ((rows["imported"] | stood) & in_copy) | (repeated & still_stands)


def _among(rows: pd.DataFrame, others: pd.DataFrame, *columns: str) -> "pd.Series[bool]":
    if others.empty:
        return pd.Series(False, rows.index)
    known = set(zip(*(others[name].tolist() for name in columns), strict=True))
    cells = zip(*(rows[name].tolist() for name in columns), strict=True)
    return pd.Series([row in known for row in cells], rows.index, bool)


def _dispute_notes(cast: FileRows, log: Log) -> list[str]:
    earlier = latest_entries(log).loc[lambda e: (e["event"] == Event.LABEL) & e["key"].isin(cast["key"])]
    earlier = earlier[earlier["annotator"].isna() | ~_among(earlier, cast, "key", "annotator")]
    every = pd.concat([earlier[["key", "value"]], cast[["key", "value"]]])
    if not (disputed := int((every.groupby("key")["value"].nunique() > 1).sum())):
        return []
    return [
        f"There are different labels for {count(disputed, 'text')}. All are kept and the majority counts; "
        "a tie is held back from training and testing."
    ]


def overruled_notes(task: Task, entries: Sequence[Entry], log: Log) -> list[str]:
    """Says which new answers count for nothing, since the log has a decision that outranks them."""
    answers = [entry for entry in entries if entry.event == Event.LABEL and entry.source != Source.CORRECTION]
    decided = log.loc[(log["source"] == Source.CORRECTION) | log["review"].eq(True), "key"]
    if not answers or decided.empty:
        return []
    cast = votes(log[log["key"].isin(decided)])
    decisions = dict(cast.loc[cast["final"], ["key", "value"]].to_numpy())
    overruled = (
        e for e in answers if e.key in decisions and not task.labels.agree(decisions[e.key], e.value or "")
    )
    ids = list(dict.fromkeys(entry.id for entry in overruled))
    if not ids:
        return []
    return [
        f"A correction or a review stands over the new answers for {count(len(ids), 'item')} "
        f"(id {listing(ids, 3)}). To change it, `alloop add` a file of just `id` and `{task.labels.column}`."
    ]
