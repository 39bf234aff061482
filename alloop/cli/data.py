"""`init`, `add`, `remove` and `export`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from alloop.cli.common import (
    Call,
    EncoderOption,
    EncodingOption,
    LabelColumnOption,
    SeedOption,
    SheetsOption,
    TaskOption,
    TextColumnOption,
)
from alloop.defaults import DEFAULT_TASK
from alloop.errors import UsageError
from alloop.report.console import say
from alloop.tasks import task_class
from alloop.wording import count


def init(
    call: Call,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE", help="A table, a folder of texts, or a Label Studio export."),
    ] = None,
    task: TaskOption = None,
    test: Annotated[Path | None, typer.Option(metavar="FILE", help="A test set of your own.")] = None,
    test_size: Annotated[
        int | None, typer.Option(metavar="N", help="How many test items to draw from the pool (500).")
    ] = None,
    labels: Annotated[
        str | None, typer.Option(metavar="A,B,C", help="The classes. Quote one that has a comma, as in CSV.")
    ] = None,
    positive: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The class that matters, such as a rare one to find.")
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
    sheet: SheetsOption = None,
    from_studio: Annotated[
        int | None, typer.Option(metavar="N", help="Start from the Label Studio project with this number.")
    ] = None,
) -> None:
    """Make a project from files, or from the folder's alloop.toml.

    Rows with a label are labeled, and the rest unlabeled.
    """
    from alloop.report import terminal
    from alloop.settings import SETTINGS_FILE

    settings = call.project.folder / SETTINGS_FILE
    if (
        not files
        and from_studio is None
        and not settings.exists()
        and sys.stdin.isatty()
        and not call.as_json
    ):
        files = [Path(typer.prompt("The file with your items", err=True)).expanduser()]
        if task_class(task or DEFAULT_TASK).has_classes and not labels:
            question = "The classes, with commas between (Enter if the file has labels)"
            labels = typer.prompt(question, default="", show_default=False, err=True)
    added = call.project.init(
        *files or [],
        task=task,
        test=test,
        test_size=test_size,
        labels=labels or None,
        encoder=encoder,
        seed=seed,
        text_column=text_column or None,
        label_column=label_column,
        id_column=id_column,
        group_column=group_column,
        encoding=encoding,
        sheet=sheet,
        from_studio=from_studio,
        positive=positive,
    )
    if added is None:
        step = f"Name your data under `files` in {SETTINGS_FILE}, then run `alloop init` again."
        written = {"settings": str(settings), "next_step": step}
        call.report(written, lambda: say(f"Wrote the settings to {settings}."))
        call.advise(step)
        return

    def show() -> None:
        terminal.show(added)
        say()
        terminal.show(call.project.status())

    call.report(added, show, next_step=True)


def add(
    call: Call,
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="Items, or ids with labels.")],
    encoding: EncodingOption = None,
    sheet: SheetsOption = None,
    suggestions: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The labels are from a model or a rule of this name, not from people."
        ),
    ] = None,
) -> None:
    """Add items or labels. Adding a file twice changes nothing."""
    call.report(
        call.project.add(*files, encoding=encoding, sheet=sheet, suggestions=suggestions), next_step=True
    )


def remove(
    call: Call,
    ids: Annotated[list[str], typer.Argument(metavar="ID")],
) -> None:
    """Erase items, with their copies and labels, from the project and from Label Studio."""

    call.report(call.project.remove(*ids), next_step=True)


def export(
    call: Call,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A .csv, .tsv, .xlsx, .jsonl, .parquet, .json (SQuAD, for questions), .conll or .ris file.",
        ),
    ] = None,
    finished: Annotated[
        bool,
        typer.Option("--finished", help="Add the labels that `route` left to the model, marked as such."),
    ] = False,
    layout: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="For several labels: columns. For entities: tokens, label-studio, doccano or prodigy.",
        ),
    ] = None,
    annotators: Annotated[
        bool, typer.Option("--annotators", help="Add a column with the names of those who gave each label.")
    ] = False,
    model: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save the model, for `alloop.Predictor` to load.")
    ] = None,
) -> None:
    """Write the labeled set with your other columns, or a model that stands alone."""

    if not out and (finished or layout or annotators or not model):
        raise UsageError("Name what to write: `--out FILE` for the labels, or `--model DIR` for the model.")
    written, lines = dict[str, Any](), []
    if out:
        rows = call.project.export(out, finished=finished, layout=layout, annotators=annotators)
        written |= {"rows": len(rows), "out": str(out), "notes": rows.attrs["notes"]}
        lines.append(f"Wrote {count(len(rows), 'labeled row')} to {out}.")
        if finished and "labeled_by" in rows:
            written["by_model"] = by_model = int((rows["labeled_by"] == "model").sum())
            lines.append(f"People labelled {len(rows) - by_model:,} of them, and the model {by_model:,}.")
    if model:
        call.project.export_model(model)
        written["model"] = str(model)
        lines.append(f"Saved the model. In Python: alloop.Predictor({str(model)!r}).predict(items)")
    call.report(written, lambda: say("\n".join(lines)), next_step=True)
