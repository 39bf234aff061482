"""Adds a few rows of a file to the project, so that people can be asked about them."""

from dataclasses import replace

from alloop.frames import FileRows, among
from alloop.hashing import uniform
from alloop.loop.intake.user_files import UserFile, stage_rows
from alloop.loop.store import Store
from alloop.store.names import Lane


def add_outside_pool(store: Store, file: UserFile, rows: FileRows) -> None:
    """Add the `rows` that the project lacks to the pool's table, since answers refer to the ids there.

    They get the lane `audit`, which keeps them out of `Snapshot.pooled` and out of the draws from the lanes.
    The rows are distinct items, and have `own_group` and `tie`.
    """
    known, task, settings = store.snapshot.pool.rows, store.task, store.settings
    rows = rows[~among(rows["key"], known["key"])]
    if rows.empty:
        return
    taken = among(rows["id"], known["id"]) | rows["id"].duplicated(keep=False)
    rows = rows.assign(
        id=rows["id"].mask(taken, rows["key"]),
        group=rows["own_group"],
        order=uniform(settings.seed, "order", rows["key"]),
        lane=Lane.AUDIT,
        segment=len(store.state.segments),
    )
    # The file's own labels are not read, since these rows' labels must come from people who were asked.
    answers = task.labels.columns_in(file.table)
    file = replace(file, table=replace(file.table, used=file.table.used | {*answers}))
    with store.change() as change:
        stage_rows(change, task, file, rows)
