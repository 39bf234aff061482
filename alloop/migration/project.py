"""Upgrades a project from format 1 to format 2. docs/format.md lists the differences.

This module spells out every stored name and column itself, so that it stays right for those two formats even
if the store later renames them. It writes nothing: the store commits the result, or reads from it in memory.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from alloop.errors import AlloopError
from alloop.frames import among
from alloop.hashing import uniform

Json = dict[str, Any]
Draw = tuple[Json, pd.DataFrame]  # a draw's entry in `project.json`, and its rows' `key` and `chance`

OBSOLETE_FILES = ("rounds/*/chances.parquet", "rounds/*/frame.parquet")

_DRAWS_SCHEMA = pa.schema({"draw": pa.int32(), "key": pa.large_string(), "chance": pa.float64()})
_LOG_COLUMNS = {"ground_truth": pa.bool_(), "deletion": pa.large_string(), "form": pa.int32()}


class Files(Protocol):
    """The project's tables, by their paths within its folder."""

    def parts(self, table: str) -> list[str]: ...

    def read(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        """Read a table, and raise `AlloopError` if its file is damaged or missing."""


def upgrade_project(state: Json, files: Files) -> dict[str, pa.Table]:
    """Upgrade `state`, the content of `project.json`, in place. Return the new and changed tables by name."""
    tables = _record_draws(state, files)
    _record_known_classes(state, files)
    for name in files.parts("annotations.parquet"):
        stored = files.read(name)
        if (log := _with_rejections(_with_columns(stored, _LOG_COLUMNS))) is not stored:
            tables[name] = log
    with suppress(AlloopError):  # `retrain` makes a missing or damaged curve again
        tables["curve.parquet"] = _with_columns(files.read("curve.parquet"), {"words": pa.int64()})
    if state.get("suggested"):
        with suppress(AlloopError):  # The store reports a damaged table when a command needs it.
            stored = files.read("suggestions.parquet")
            flags = pa.array(np.zeros(len(stored), bool))
            tables["suggestions.parquet"] = stored.append_column("for_checking", flags)
    if model := state.get("model"):
        # Version 0.1 kept rare words of the training texts in the model, and did not record the time.
        model["reveals_texts"] = not model.get("trained_at")
    for mark in state.get("marks", []):
        mark.setdefault("stamped", False)  # The first forms did not say which classes they offered.
    state.pop("paced_test", None)
    state["format"] = 2
    return tables


def bytes_as_text(column: pa.ChunkedArray) -> pa.Array:
    """Convert a column of the pool that Arrow cannot cast to text.

    Version 0.1 turned a column into text even if an earlier file had put bytes in it. The pool is too large
    to rewrite for that, so such a column is converted whenever it is read.
    """
    values = (v.decode(errors="backslashreplace") if isinstance(v, bytes) else v for v in column.to_pylist())
    return pa.array([None if value is None else str(value) for value in values], pa.large_string())


def drawn_from_file(
    seed: int, size: int, file_keys: "pd.Series[str]", project_keys: "pd.Series[str]"
) -> "pd.Series[float]":
    """Return the inclusion probabilities of the project's items that a format 1 audit of this file drew.

    Format 1 listed only the items that the audit sent. The audit may also have drawn items that were already
    labelled, and finding those takes the file's keys.
    """
    drawn = file_keys.iloc[np.argsort(uniform(seed, "audit", file_keys))[:size]]
    return pd.Series(size / len(file_keys), project_keys.index[among(project_keys, drawn)])


def _with_columns(table: pa.Table, columns: dict[str, pa.DataType]) -> pa.Table:
    """Add, as nulls, any of these columns that an earlier release did not write."""
    for column, kind in columns.items():
        if column not in table.column_names:
            table = table.append_column(column, pa.nulls(len(table), kind))
    return table


def _with_rejections(log: pa.Table) -> pa.Table:
    """Give rejected annotations the event `reject`. Format 1 logged them as `invalid`, with a set `label`."""
    events = log["event"].to_pandas()
    rejected = (events == "invalid") & (log["label"].to_pandas() == "A reviewer rejected it.")
    if not rejected.any():
        return log
    marked = pa.array(events.mask(rejected, "reject"), log["event"].type)
    return log.set_column(log.column_names.index("event"), "event", marked)


def _record_known_classes(state: Json, files: Files) -> None:
    """Infer which classes the model and the routing's model knew, since version 0.1 did not record that."""
    model, merged = state.get("model"), state.get("class_history", {}).get("merged", {})
    labels_before = {each: mark["labels"] for mark in state.get("marks", []) for each in mark["added"]}

    def all_but(late: Sequence[str]) -> list[str]:
        """List the classes but the `late` ones. A late class that the routing gives to an item is listed."""
        unknown = {merged.get(each, each) for each in late}
        if unknown:
            unknown -= {merged.get(each, each) for each in _routed_classes(files)}
        return [each for each in [*state["classes"], *merged] if merged.get(each, each) not in unknown]

    if state.get("routing_classes") is None:
        state["routing_classes"] = [] if state.get("routing") is None else all_but([*labels_before])
    if model and model.get("known_classes") is None:
        # If the model has more labels than there were when a class was added, it was trained afterwards.
        model["known_classes"] = all_but([each for each, n in labels_before.items() if n >= model["labels"]])


def _routed_classes(files: Files) -> set[str]:
    try:
        values = files.read("routing.parquet", ["value"])["value"].drop_null().unique().to_pylist()
    except AlloopError:  # `route` makes a missing or damaged routing again
        return set()
    return {part.rpartition(":")[2] for value in values for part in value.partition("?")[0].split()}


def _record_draws(state: Json, files: Files) -> dict[str, pa.Table]:
    """Gather the draws from the batches, the rounds' other tables and `state`, and return their table."""
    draws = list[Draw]()
    rounds, audits, removed = state["rounds"], state.pop("audits", []), state.pop("removed_tests", None)
    if rounds:
        names = [_round_file(each["number"], "batch") for each in rounds]
        batches = _joined(files, names, ["key", "round", "arm", "picked_by", "rank"])
        pool = _joined(files, files.parts("pool.parquet"), ["key", "order", "lane"])
        draws += _in_random_order(batches, pool)
        draws += _weighted(rounds, files, pool)
        draws += _audits(files, audits, batches, pool)
        if removed is None:  # In version 0.1, a removed test item left only a gap in its batch's ranks.
            ranks = batches[batches["arm"] == "test"].groupby("round")["rank"]
            removed = int((ranks.max() - ranks.size()).sum())
    else:
        draws += [_file_audit(audit, []) for audit in audits]
    if removed:
        draws.append(({"kind": "test lane"}, _rows([], np.nan, removed)))
    state["draws"] = [entry | {"number": number} for number, (entry, _) in enumerate(draws, 1)]
    if not draws:
        return {}
    rows = pd.concat(rows.assign(draw=number) for number, (_, rows) in enumerate(draws, 1))
    table = pa.Table.from_pandas(rows, _DRAWS_SCHEMA, preserve_index=False)
    return {"rounds/draws.parquet": table.replace_schema_metadata()}


def _in_random_order(batches: pd.DataFrame, pool: pd.DataFrame) -> Iterator[Draw]:
    """Yield a draw for each round's plain test items, and one for its control items."""
    # To finish the pool, items outside the test lane were also sent as test items. Those were not drawn.
    in_lane = among(batches["key"], pool.loc[pool["lane"] == "test", "key"])
    drawn = batches[((batches["picked_by"] == "test") & in_lane) | (batches["picked_by"] == "control")]
    for _, sent in drawn.groupby(["round", "picked_by"]):
        entry = {"kind": sent["picked_by"].iloc[0], "round": int(sent["round"].iloc[0])}
        yield entry, _rows(sent["key"], np.nan)


def _weighted(rounds: list[Json], files: Files, pool: pd.DataFrame) -> Iterator[Draw]:
    """Yield the weighted test draws. Their `chances.parquet` named items by their place in the order."""
    for round_ in rounds:
        if round_.pop("weighted", False):
            name = _round_file(round_["number"], "chances")
            chances = _joined(files, [name], ["order", "chance"]).drop_duplicates("order")
            found = (
                pool[pool["order"].isin(chances["order"])].drop_duplicates("key").merge(chances, on="order")
            )
            rows = _rows(found["key"], found["chance"].to_numpy(), len(chances) - len(found))
            yield {"kind": "weighted test", "round": round_["number"]}, rows


def _audits(files: Files, audits: list[Json], batches: pd.DataFrame, pool: pd.DataFrame) -> Iterator[Draw]:
    """Yield the audits. Those with one seed extended one draw, and `size` counted all its items so far."""
    for place, audit in enumerate(audits):
        seed, size = audit["seed"], audit["size"]
        rounds = [each["round"] for each in audits[: place + 1] if each["seed"] == seed and each["round"]]
        if audit["file"]:
            yield _file_audit(audit, batches.loc[batches["round"].isin(rounds), "key"].unique().tolist())
            continue
        # The first round's `frame.parquet` has a hash of each eligible item. The audit took the lowest.
        frame = np.sort(files.read(_round_file(rounds[0], "frame"), ["luck"])["luck"].to_numpy())
        items = pool.drop_duplicates("key")
        hashes = pd.Series(uniform(seed, "audit", items["key"].tolist()), items.index)
        in_frame, drawn = hashes.isin(frame), items.loc[hashes.isin(frame[:size]), "key"]
        parts = int(items.loc[in_frame, "file"].to_numpy().max(initial=0)) + 1
        left_out = items.loc[~in_frame & (items["file"] < parts), "key"]
        entry = {"kind": "audit", "round": audit["round"], "seed": seed, "frame": len(frame), "parts": parts}
        yield entry, pd.concat([_rows(drawn, size / len(frame), size - len(drawn)), _rows(left_out, 0.0)])


def _file_audit(audit: Json, sent: list[str]) -> Draw:
    """Describe a file's audit. Its missing `frame` makes the store complete it with `drawn_from_file`."""
    entry = {"kind": "audit", "round": audit["round"], "seed": audit["seed"], "file": audit["file"]}
    return entry, _rows(sent, np.nan, audit["size"] - len(sent))


def _rows(keys: Any, chances: Any, erased: int = 0) -> pd.DataFrame:
    """Return a draw's rows: one for each of these items, and an empty one for each erased item."""
    rows = pd.DataFrame({"key": pd.array(keys, "str")}).assign(chance=chances)
    return rows.sort_values("key", ignore_index=True).reindex(range(len(rows) + erased))


def _round_file(number: int, name: str) -> str:
    return f"rounds/{number:04d}/{name}.parquet"


def _joined(files: Files, names: list[str], columns: list[str]) -> pd.DataFrame:
    """Concatenate these files, with a column `file` that gives the position of each row's file in `names`."""
    tables = [files.read(name, columns).to_pandas().assign(file=place) for place, name in enumerate(names)]
    return pd.DataFrame(pd.concat(tables, ignore_index=True))
