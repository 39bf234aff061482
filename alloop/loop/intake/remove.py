"""Implements `remove`, which erases items from the project and the server. See docs/erasing.md.

One commit drops the items' rows and deletes the model, and a new model is then trained. No other step deletes
rows from the log.
"""

import fnmatch
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from alloop.errors import AlloopError
from alloop.frames import among
from alloop.hashing import digest
from alloop.loop.cells import cell_counts
from alloop.loop.finishing.standing import Audited
from alloop.loop.leftovers import clear_caches, content_of
from alloop.loop.rounds.pull import studio_channel, tidy
from alloop.loop.sources.coverage import can_train
from alloop.loop.store import Store
from alloop.loop.suggesting.journal import erase_from_journals
from alloop.loop.workspace import Workspace
from alloop.notes import collecting
from alloop.notes.upkeep import UpkeepNote
from alloop.results import Removed
from alloop.store.draws import erase_from_draws, stage_draw
from alloop.store.folder import Change
from alloop.store.names import Arm, DrawKind, ItemState
from alloop.store.pool import change_cells
from alloop.store.schema import (
    ADOPTED,
    DRAFTS,
    LOG,
    MERGED,
    MODELS,
    POOL,
    REPORT,
    ROUTING,
    ROUTING_SCHEMA,
    UNUSABLE,
    Draw,
    round_file,
)
from alloop.store.snapshot import Snapshot
from alloop.store.suggestions import write_suggestions
from alloop.store.tables import write_parquet
from alloop.tasks.base import Task
from alloop.wording import count, listing

# The files that interrupted commands leave behind: a partial report or download, and the notes of `init`.
UNFINISHED = (".*." + "[0-9a-f]" * 8 + ".partial", ".alloop/init.json")


def remove(workspace: Workspace, ids: Sequence[str]) -> Removed:
    """Erase the items with these ids, with their copies and labels."""
    state, rows = workspace.state, workspace.snapshot.pool.rows
    wanted = [name.strip() for name in ids]
    unknown = sorted(set(wanted) - set(rows.loc[rows["id"].isin(wanted), "id"]))
    # After an interrupted removal its ids are unknown, but the server or the training may still need work.
    if unknown and not ((state.erasing or _lacks_model(workspace)) and len(unknown) == len(set(wanted))):
        raise AlloopError(f"This project has no id {listing(unknown)}. Nothing was removed.")
    keys = rows.loc[rows["id"].isin(wanted), "key"].unique().tolist()
    gone = rows.loc[rows["key"].isin(keys), "id"].tolist()
    if len(gone) == len(rows):
        raise AlloopError("That would leave the pool empty. Delete the project's folder instead.")
    labels = workspace.snapshot.having(ItemState.LABELED).loc[lambda items: items["key"].isin(keys), "value"]
    if unknown:
        UpkeepNote.UNKNOWN_IDS.tell(ids=unknown)
    if copies := [name for name in gone if name not in wanted]:
        UpkeepNote.COPIES_REMOVED.tell(ids=copies)
    if keys:
        _erase_in_project(workspace, keys)
    # The server is cleaned first, since training can take long. An unreachable server does not stop training.
    failure = _erase_on_server(workspace, len(gone)) if state.erasing else None
    if _lacks_model(workspace):
        from alloop.loop.training.retrain import retrain  # loads torch

        try:
            with collecting():  # Notes on the training would distract from what was erased.
                trained = retrain(workspace)
            UpkeepNote.RETRAINED.tell(n=trained.labels, suggested=bool(state.suggested))
        except (AlloopError, OSError) as error:
            UpkeepNote.NOT_RETRAINED.tell(error=str(error))
    if failure:
        raise failure
    for server in state.erasing:
        UpkeepNote.TASKS_REMAIN.tell(server=server)
    return Removed(gone, len(labels), cell_counts(workspace.task, labels))


def _lacks_model(store: Store) -> bool:
    """Whether a removal deleted the model, and there are labels or suggestions to train another on."""
    return store.state.erased_model is not None and can_train(store.snapshot)


def _erase_in_project(store: Store, keys: list[str]) -> None:
    """Erase the items from the project's folder and from the caches.

    Files that can be made again are deleted before the commit, so that an interruption after it leaves no
    trace.
    """
    state, snapshot = store.state, store.snapshot
    content = content_of(snapshot, keys)
    clear_caches(store, content)
    erase_from_journals(store.folder, keys)
    _delete_derived_files(store)
    UpkeepNote.OWN_FILES_KEPT.tell()
    with store.change(labels=True) as change:
        state.removals += 1
        _rename_groups(change, snapshot.pool.rows, keys, state.removals)
        for name in change.parts(POOL) + change.parts(LOG) + [UNUSABLE, DRAFTS]:
            _drop_rows(change, name, keys)
        if (suggested := among(snapshot.suggestions["key"], keys)).any():
            write_suggestions(change, state, snapshot.suggestions[~suggested])
        try:
            _drop_rows(change, ROUTING, keys)
        except AlloopError:  # A damaged routing must neither block the removal nor keep the items.
            write_parquet(ROUTING_SCHEMA.empty_table(), change.stage(ROUTING))
            state.routing = None
            UpkeepNote.ROUTING_EMPTIED.tell(name=ROUTING)
        left = snapshot.batches.loc[lambda sent: ~sent["key"].isin(keys), "round"].unique()
        for round_ in state.rounds:
            _drop_rows(change, round_file(round_.number, "batch.parquet"), keys)
            round_.sent |= round_.number not in left  # An emptied batch has nothing left to send.
        _erase_in_draws(change, snapshot, store.task, keys)
        for server in {round_.studio.server for round_ in state.rounds if round_.studio}:
            state.erasing.setdefault(server, []).extend(keys)
        # `witnesses` holds hashes of annotations. Without those, the next pull must list every task.
        state.witnesses, state.listed, state.pulled = {}, {}, {}
        # Models also learn from unlabeled items, and do not record which, so any of them may hold these.
        change.removals += [f"{MODELS}/{path.name}" for path in change.files(MODELS) if path.name.isdigit()]
        if state.model:
            is_replaced = state.suggested or not among(snapshot.training_items["key"], keys).all()
            state.erased_model, state.model = state.model.version if is_replaced else None, None
            UpkeepNote.MODEL_DELETED.tell()
    for path in filter(Path.exists, map(store.folder.root.joinpath, change.removals)):
        UpkeepNote.NOT_DELETED.tell(path=path)
    # Meanwhile, another command may have cached the items again, or got a language model's answer for one.
    erase_from_journals(store.folder, keys)
    clear_caches(store, content)


def _delete_derived_files(store: Store) -> None:
    root = store.folder.root
    if (root / REPORT).exists():
        UpkeepNote.REPORT_DELETED.tell(name=REPORT)
    paths = [root / REPORT, root / f"{Path(REPORT).stem}-curve.png"]
    if merged := [*root.glob(MERGED.format("*"))]:
        paths += merged
        UpkeepNote.MERGE_LISTS_DELETED.tell()
    for name in fnmatch.filter(store.settings.data.files, ADOPTED.format("[0-9]*")):
        if (root / name).is_file() and Path(name).name == name:
            paths.append(root / name)
            UpkeepNote.DOWNLOAD_DELETED.tell(name=name)
    for path in filter(Path.is_file, [*paths, *(each for name in UNFINISHED for each in root.glob(name))]):
        path.unlink(missing_ok=True)


def _drop_rows(change: Change, name: str, keys: list[str]) -> None:
    """Drop the items' rows from a file. Its keys are read first, since most files have none of the items."""
    if change.path(name).exists():
        dropped = among(change.read(name, ["key"])["key"].to_pandas(), keys)
        if dropped.any():
            write_parquet(change.read(name).filter(~dropped), change.stage(name))


def _rename_groups(change: Change, rows: pd.DataFrame, keys: list[str], removal: int) -> None:
    """Rename any group in the pool that is named by a hash of an erased item."""
    gone, hashes = among(rows["key"], keys), ["key", "own_group", "tie"]
    names = set(rows.loc[gone, hashes].to_numpy().ravel())
    heirs = rows.loc[~gone & among(rows["group"], list(names)), ["group", *hashes]]
    orphans = heirs.loc[~heirs["group"].isin(heirs[hashes].to_numpy().ravel()), "group"].unique()
    renamed = {old: "g" + digest("renamed", removal, number) for number, old in enumerate(orphans)}
    change_cells(change, "group", renamed, by="group")


def _erase_in_draws(change: Change, snapshot: Snapshot, task: Task, keys: list[str]) -> None:
    """Erase the items from the draws, but keep their number, since a promise counts them as wrong."""
    for draw in snapshot.draws.of(DrawKind.DRAFT_AUDIT):
        draft = Audited.of(snapshot, task, draw).after_erasing(keys)
        snapshot.state.draws[draw.number - 1] = draw.model_copy(update={"draft": draft})
    erase_from_draws(change, snapshot.state, keys)
    sent = snapshot.batches.loc[snapshot.batches["arm"] == Arm.TEST, "key"]
    if tests := {*snapshot.holdout.plain_sample.items["key"], *sent} & {*keys}:
        stage_draw(
            change, snapshot.state, Draw(kind=DrawKind.TEST_LANE), snapshot.items[:0], erased=len(tests)
        )


def _erase_on_server(store: Store, removed: int) -> AlloopError | None:
    """Delete the removed items' tasks. If that fails, return the error for the caller to raise later."""
    done = (
        f"Removed {count(removed, 'row')} from the project, but not yet"
        if removed
        else "The removed items are not yet erased"
    )
    again = "To finish, run the same command again, or `alloop pull`."
    try:
        tidy(store, studio_channel(store))
    except AlloopError as error:
        return error.with_context(f"{done} from Label Studio.", again)
    return None
