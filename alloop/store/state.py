"""Reads and writes `project.json`, and brings a project of an earlier format to the present one."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from alloop.errors import AlloopError
from alloop.migration.project import Upgrade, upgrade_project
from alloop.store.folder import Change, View
from alloop.store.schema import FORMAT_VERSION, LOG, POOL, STATE, State
from alloop.store.tables import damaged, read_table, write_parquet


def read_state(view: View) -> tuple[State, Upgrade | None]:
    """The state in the present format. For an older project, also the upgrade, which is only in memory."""
    path = view.path(STATE)
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT_VERSION:
            raise AlloopError(
                f"This project has format {stored['format']}, and this alloop reads up to "
                f"{FORMAT_VERSION}. Upgrade alloop."
            )
        upgrade = upgrade_project(stored, _Files(view)) if stored["format"] < FORMAT_VERSION else None
        return State.model_validate(upgrade.state if upgrade else stored), upgrade
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(path, str(error).splitlines()[0]) from None


def write_state(change: Change, state: State) -> None:
    state.parts = {table: len(change.parts(table)) for table in (POOL, LOG)}
    change.stage(STATE).write_text(state.model_dump_json(indent=2) + "\n", encoding="utf-8")


def stage_upgrade(change: Change, upgrade: Upgrade) -> None:
    for name, table in upgrade.tables.items():
        write_parquet(table, change.stage(name))
    change.removals += upgrade.obsolete
    write_state(change, State.model_validate(upgrade.state))


@dataclass(frozen=True)
class _Files:
    """What the migration reads the project through."""

    view: View

    def parts(self, table: str) -> list[str]:
        return [f"{table}/{part.name}" for part in self.view.parts(table)]

    def read(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        return read_table(self.view.path(name), columns)
