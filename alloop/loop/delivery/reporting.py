"""The command `report`, for a project or a simulation."""

from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from alloop.errors import AlloopError
from alloop.loop.audit_findings import audit_findings
from alloop.loop.delivery.details import gather
from alloop.loop.leftovers import clearing_afterwards
from alloop.loop.shares.command import pool_shares
from alloop.loop.status import status
from alloop.loop.workspace import Workspace
from alloop.notes import collecting
from alloop.report.html import project_report, simulation_report
from alloop.results import Reported, Simulated
from alloop.store.folder import Folder
from alloop.store.schema import SIMULATION, STATE


@collecting()  # The page itself says what there is to know about the project and its model.
def report(folder: Folder, out: Path, *, text: bool) -> Reported:
    if folder.holds(SIMULATION) and not folder.holds(STATE):
        try:
            simulated = TypeAdapter(Simulated).validate_json((folder.root / SIMULATION).read_bytes())
        except ValidationError:
            raise AlloopError(
                f"{folder.root / SIMULATION} is damaged. Run `alloop simulate` again."
            ) from None
        example = Workspace(Folder(folder.root / simulated.example))
        details = gather(example.trials(), example.model())
        details.effort = None  # A simulated annotator spends no time.
        return simulation_report(simulated, details, out, text=text)
    workspace = Workspace(folder)
    title = workspace.settings.annotation.title or folder.root.resolve().name
    with clearing_afterwards(workspace):
        whole, trials = workspace.model(), workspace.trials()
        model = whole and trials.as_scored(whole)
        current = replace(status(workspace), audits=audit_findings(workspace.snapshot, workspace.task, model))
        details = replace(gather(trials, model), shares=pool_shares(workspace, whole))
        return project_report(title, current, details, out, text=text)
