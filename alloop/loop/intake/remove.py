"""`remove`: erases items from the project and the server. It is the one step that rewrites the log."""

import fnmatch
import shutil
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from alloop.errors import AlloopError
from alloop.loop.rounds.pull import studio_channel, tidy
from alloop.loop.store import Store
from alloop.loop.workspace import Workspace
from alloop.results import Removed
from alloop.store.folder import Change
from alloop.store.schema import ADOPTED, LOG, POOL, REPORT, ROUTING, ROUTING_SCHEMA, SUGGESTIONS, round_file
from alloop.store.snapshot import ItemState
from alloop.store.tables import opening, write_parquet
from alloop.wording import count, listing


def remove(workspace: Workspace, ids: Sequence[str]) -> Removed:
    state, rows, root = workspace.state, workspace.snapshot.pool.rows, workspace.folder.root
    wanted = [name.strip() for name in ids]
    unknown = sorted(set(wanted) - set(rows.loc[rows["id"].isin(wanted), "id"]))
    # After a removal that was cut off, its ids are unknown and only the server is left to do.
    if unknown and not (state.erasing and len(unknown) == len(set(wanted))):
        raise AlloopError(f"This project has no id {listing(unknown)}. Nothing was removed.")
    keys = rows.loc[rows["id"].isin(wanted), "key"].unique().tolist()
    gone = rows.loc[rows["key"].isin(keys), "id"].tolist()
    if len(gone) == len(rows):
        raise AlloopError("That would leave the pool empty. Delete the project's folder instead.")
    labels = int(workspace.snapshot.having(ItemState.LABELED)["key"].isin(keys).sum())
    notes = []
    if copies := [name for name in gone if name not in wanted]:
        notes.append(f"The same text was also under {listing(copies)}, which went with it.")
    if keys:
        if (root / REPORT).exists():
            (root / REPORT).unlink()
            notes.append(f"Deleted {REPORT}, which may quote the text. `alloop report` writes it again.")
        for name in fnmatch.filter(workspace.settings.data.files, ADOPTED.format("[0-9]*")):
            if (root / name).is_file() and Path(name).name == name:
                (root / name).unlink()
                notes.append(f"Deleted the download {name}. The project that it came from is as it was.")
        with workspace.change(labels=True) as change:
            batches = [change.path(round_file(round_.number, "batch.parquet")) for round_ in state.rounds]
            for path in [
                *change.parts(POOL),
                *change.parts(LOG),
                *batches,
                *[change.path(SUGGESTIONS)] * bool(state.suggested),
            ]:
                _drop_rows(change, path, keys)
            try:
                _drop_rows(change, change.path(ROUTING), keys)
            except AlloopError:  # it is derived, and must neither block this nor keep the items
                write_parquet(ROUTING_SCHEMA.empty_table(), change.stage(ROUTING))
                state.routing = None
                notes.append(f"{ROUTING} was damaged, and is now empty. `alloop route` makes it again.")
            for server in {round_.studio.server for round_ in state.rounds if round_.studio}:
                state.erasing.setdefault(server, []).extend(keys)
            left = workspace.snapshot.batches.loc[lambda sent: ~sent["key"].isin(keys), "round"].unique()
            for round_ in state.rounds:
                round_.sent |= round_.number not in left  # nothing of it remains to send
        shutil.rmtree(workspace.cache / "tokens", ignore_errors=True)  # a token's state gives the token away
        notes.append(
            "Your own files, batch files and exports are as they were. "
            + ("The model keeps what it learned until `alloop retrain`." if state.model else "")
        )
    if state.erasing:
        _erase_on_server(workspace, len(gone))
    for server in state.erasing:
        notes.append(
            f"Tasks remain on another Label Studio that this project has used ({server}). "
            "Set or unset LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY for it, and run `alloop pull`."
        )
    return Removed(gone, labels, notes=[note.strip() for note in notes])


def _drop_rows(change: Change, path: Path, keys: list[str]) -> None:
    if not path.exists():
        return
    with opening(path) as file:
        dropped = pc.is_in(file.read(["key"])["key"], pa.array(keys, pa.large_string()))
        table = file.read() if pc.any(dropped).as_py() else None
    if table is not None:
        write_parquet(
            table.filter(pc.invert(dropped)), change.stage(path.relative_to(change.root).as_posix())
        )


def _erase_on_server(store: Store, removed: int) -> None:
    done = (
        f"Removed {count(removed, 'row')} from the project, but not yet"
        if removed
        else "Nothing is erased yet"
    )
    again = "The same command, or the next pull, finishes it."
    try:
        tidy(store, studio_channel(store))
    except AlloopError as error:
        raise type(error)(f"{done} from Label Studio. {error} {again}") from None
