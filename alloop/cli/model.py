"""`retrain`, `status` and `predict`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from alloop.cli.common import EncodingOption, FolderOption, JsonOption, OutOption, open_project, report


def retrain(
    context: typer.Context,
    no_pull: Annotated[bool, typer.Option("--no-pull", help="Train on the labels already here.")] = False,
    folder: FolderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Pull, train from scratch, and extend the curve."""
    from alloop.report.terminal import show_retrained

    project = open_project(context, folder)
    report(project.retrain(pull=not no_pull), as_json, show_retrained, project)


def status(context: typer.Context, folder: FolderOption = None, as_json: JsonOption = False) -> None:
    """Show counts, the open batch, the curve and the next step."""
    from alloop.report.terminal import show_next, show_status

    current = open_project(context, folder).status()

    def show(_: Any) -> None:
        show_status(current)
        show_next(current.next_step)

    report(current, as_json, show)


def predict(
    context: typer.Context,
    out: OutOption,
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help="Default: the unlabeled pool.")] = None,
    encoding: EncodingOption = None,
    folder: FolderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write each item's prediction, confidence and uncertainty."""
    from alloop.report.console import say
    from alloop.wording import count

    predictions = open_project(context, folder).predict(file, out=out, encoding=encoding)
    written = {"rows": len(predictions), "out": str(out), "notes": predictions.attrs["notes"]}
    report(written, as_json, lambda _: say(f"Wrote {count(len(predictions), 'prediction')} to {out}."))
