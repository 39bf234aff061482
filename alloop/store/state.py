"""Reads and writes `project.json`, and upgrades a project of an earlier format."""

import json

import pyarrow as pa

from alloop.errors import AlloopError
from alloop.migration.project import OBSOLETE_FILES, upgrade_project
from alloop.store.folder import Change, View
from alloop.store.schema import FORMAT_VERSION, LOG, POOL, STATE, State
from alloop.store.tables import damaged, write_parquet


def read_state(view: View) -> tuple[State, dict[str, pa.Table]]:
    """Return the state in the present format, and by name the tables that an upgrade adds or replaces.

    The upgrade of an older project is only in memory, so that a read-only project opens too.
    """
    path = view.path(STATE)
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT_VERSION:
            raise AlloopError(
                f"This project has format {stored['format']}, and this alloop reads up to "
                f"{FORMAT_VERSION}. Upgrade alloop."
            )
        _require_parts(view, stored.get("parts", {}))
        upgraded = upgrade_project(stored, view) if stored["format"] < FORMAT_VERSION else {}
        return State.model_validate(stored), upgraded
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise damaged(path, str(error).splitlines()[0]) from None


def _require_parts(view: View, counts: dict[str, int]) -> None:
    """Refuse a project that has fewer parts of the pool or the log than `project.json` counts."""
    for table, first in [(POOL, 0), (LOG, 1)]:
        names = {f"{table}/part-{first + n:06d}.parquet" for n in range(counts.get(table, 1))}
        if lost := names - {*view.parts(table)}:
            raise damaged(view.root / min(lost), "it is not there")


def write_state(change: Change, state: State) -> None:
    state.parts = {table: len(change.parts(table)) for table in (POOL, LOG)}
    change.stage(STATE).write_text(state.model_dump_json(indent=2) + "\n", encoding="utf-8")


def stage_upgrade(change: Change, upgraded: dict[str, pa.Table]) -> None:
    """Stage the tables that `read_state` upgraded, and the deletion of the files that only format 1 has.

    Those files hold hashes of items, which `remove` must not leave behind. They can outlive the upgrade, as
    when an earlier release finishes its interrupted commit, so every change looks for them.
    """
    for name, table in upgraded.items():
        write_parquet(table, change.stage(name))
    obsolete = (path for pattern in OBSOLETE_FILES for path in change.root.glob(pattern))
    change.removals += [path.relative_to(change.root).as_posix() for path in obsolete]
