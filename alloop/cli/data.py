"""`init`, `add`, `remove` and `export`."""

import csv
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from alloop.cli.common import (
    EncoderOption,
    EncodingOption,
    FolderOption,
    JsonOption,
    LabelColumnOption,
    SeedOption,
    TaskOption,
    TextColumnOption,
    open_project,
    report,
)
from alloop.errors import UsageError


def init(
    context: typer.Context,
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE", help="CSV, TSV, JSON, JSON Lines or Parquet.")
    ] = None,
    task: TaskOption = None,
    test: Annotated[Path | None, typer.Option(metavar="FILE", help="A test set of your own.")] = None,
    test_size: Annotated[
        int | None, typer.Option(metavar="N", help="How many test items to draw from the pool (500).")
    ] = None,
    labels: Annotated[
        str | None, typer.Option(metavar="A,B,C", help="The classes. Quote one that has a comma, as in CSV.")
    ] = None,
    encoder: EncoderOption = None,
    seed: SeedOption = None,
    text_column: TextColumnOption = None,
    label_column: LabelColumnOption = None,
    id_column: Annotated[str | None, typer.Option(metavar="NAME", help="The column with the ids.")] = None,
    group_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="Keeps each group on one side of the test split.")
    ] = None,
    encoding: EncodingOption = None,
    from_studio: Annotated[
        int | None, typer.Option(metavar="N", help="Start from the Label Studio project with this number.")
    ] = None,
    folder: FolderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a project from files, or from the folder's alloop.toml.

    Rows with a label are labeled, and the rest unlabeled.
    """
    from alloop.report.console import say
    from alloop.report.terminal import show_added, show_next, show_status
    from alloop.settings import SETTINGS_FILE

    project = open_project(context, folder)
    settings = project.folder / SETTINGS_FILE
    if not files and from_studio is None and not settings.exists() and sys.stdin.isatty() and not as_json:
        files = [Path(typer.prompt("The file with your items", err=True)).expanduser()]
        if task in (None, "classification") and not labels:
            question = "The classes, with commas between (Enter if the file has labels)"
            labels = typer.prompt(question, default="", show_default=False, err=True)
    added = project.init(
        *files or [],
        task=task,
        test=test,
        test_size=test_size,
        labels=next(csv.reader([" ".join(labels.split())], skipinitialspace=True)) if labels else None,
        encoder=encoder,
        seed=seed,
        text_column=text_column or None,
        label_column=label_column,
        id_column=id_column,
        group_column=group_column,
        encoding=encoding,
        from_studio=from_studio,
    )
    if added is None:
        step = f"Name your data under `files` in {SETTINGS_FILE}, then run `alloop init` again."

        def show_settings(_: Any) -> None:
            say(f"Wrote the settings to {settings}.")
            show_next(step)

        report({"settings": str(settings), "next_step": step}, as_json, show_settings)
        return

    def show(_: Any) -> None:
        show_added(added)
        say()
        show_status(project.status())

    report(added, as_json, show, project)


def add(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="Items, or ids with labels.")],
    encoding: EncodingOption = None,
    folder: FolderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add items or labels. Adding a file twice changes nothing."""
    from alloop.report.terminal import show_added

    project = open_project(context, folder)
    report(project.add(*files, encoding=encoding), as_json, show_added, project)


def remove(
    context: typer.Context,
    ids: Annotated[list[str], typer.Argument(metavar="ID")],
    folder: FolderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Erase items, with their copies and labels, from the project and from Label Studio."""
    from alloop.report.terminal import show_removed

    report(open_project(context, folder).remove(*ids), as_json, show_removed)


def export(
    context: typer.Context,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .csv, .tsv, .xlsx, .jsonl, .parquet or .json file.")
    ] = None,
    finished: Annotated[
        bool,
        typer.Option("--finished", help="Add the labels that `route` left to the model, marked as such."),
    ] = False,
    model: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save the model, for `alloop.Predictor` to load.")
    ] = None,
    folder: FolderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the labeled set, with every id and your other columns, or a model that stands alone."""
    from alloop.report.console import say
    from alloop.wording import count

    if not out and (finished or not model):
        raise UsageError("Name what to write: `--out FILE` for the labels, or `--model DIR` for the model.")
    project, written, lines = open_project(context, folder), dict[str, Any](), []
    if out:
        rows = project.export(out, finished=finished)
        written |= {"rows": len(rows), "out": str(out), "notes": rows.attrs["notes"]}
        lines.append(f"Wrote {count(len(rows), 'labeled row')} to {out}.")
        if finished:
            written["by_model"] = by_model = int((rows["labeled_by"] == "model").sum())
            lines.append(f"People labelled {len(rows) - by_model:,} of them, and the model {by_model:,}.")
    if model:
        project.export_model(model)
        written["model"] = str(model)
        lines.append(f"Saved the model. In Python: alloop.Predictor({str(model)!r}).predict(items)")
    report(written, as_json, lambda _: say("\n".join(lines)))
