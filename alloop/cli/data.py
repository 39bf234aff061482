"""The commands that bring data in and take it out: `init`, `add`, `remove` and `export`."""

import sys
from pathlib import Path
from typing import Any

import typer

from alloop.cli import options
from alloop.cli.common import Call
from alloop.cli.options import argument, flag, option
from alloop.defaults import DEFAULT_TASK
from alloop.errors import UsageError
from alloop.nouns import worded
from alloop.report.console import say
from alloop.tasks import task_class
from alloop.wording import count


def init(
    call: Call,
    files: list[Path] | None = argument("FILE", "A table, a folder of texts or a Label Studio export.", None),
    task: str | None = options.TASK,
    questions: Path | None = options.QUESTIONS,
    test: Path | None = option("FILE", "A labelled test set of your own."),
    test_size: int | None = option("N", "The test items to draw. Default: 500, or a fifth of a small pool."),
    labels: str | None = option("A,B,C", "The classes. Quote a name that has a comma, as in CSV."),
    positive: str | None = option("CLASS", "The one class that matters, such as a rare one to find."),
    target_accuracy: float | None = option("P", "Finish the whole pool to this accuracy, such as 0.95."),
    encoder: str | None = options.ENCODER,
    seed: int | None = options.SEED,
    text_column: list[str] | None = options.TEXT_COLUMN,
    label_column: str | None = options.LABEL_COLUMN,
    id_column: str | None = option("NAME", "The column with the ids."),
    group_column: str | None = option("NAME", "Never split a group of this column between train and test."),
    encoding: str | None = options.ENCODING,
    sheet: list[str] | None = options.SHEETS,
    from_studio: int | None = option("N", "Start from the Label Studio project with this number."),
) -> None:
    """Make a project from files, or from the folder's alloop.toml.

    Rows that have a label keep it. The other rows are the items that alloop picks from.
    """
    from alloop.report import terminal
    from alloop.settings import SETTINGS_FILE

    settings = call.project.folder / SETTINGS_FILE
    has_data = files or from_studio is not None or settings.exists()
    if not has_data and sys.stdin.isatty() and not call.as_json:
        files = [Path(typer.prompt("The file with your items", err=True)).expanduser()]
        if task_class(task or DEFAULT_TASK).has_classes and not (labels or questions):
            question = "The classes, separated by commas (just Enter if the file has labels)"
            labels = typer.prompt(question, default="", show_default=False, err=True)
    added = call.project.init(
        *files or [],
        task=task,
        questions=questions,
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
        target_accuracy=target_accuracy,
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
    files: list[Path] = argument("FILE", "A file of new items, or of labels for known ids."),
    encoding: str | None = options.ENCODING,
    sheet: list[str] | None = options.SHEETS,
    suggestions: str | None = option("NAME", "Store the labels as suggestions from this model or rule."),
) -> None:
    """Add items or labels. Adding a file twice changes nothing."""
    added = call.project.add(*files, encoding=encoding, sheet=sheet, suggestions=suggestions)
    call.report(added, next_step=True)


def remove(call: Call, ids: list[str] = argument("ID", "The ids of the items to erase.")) -> None:
    """Erase items, with their copies and labels, from the project and from Label Studio."""
    call.report(call.project.remove(*ids), next_step=True)


def export(
    call: Call,
    out: Path | None = option(
        "FILE", "A .csv, .tsv, .xlsx, .jsonl, .parquet, .json (SQuAD, for questions), .conll or .ris file."
    ),
    finished: bool = flag("--finished", "Include the model's labels for the other items, marked as such."),
    layout: str | None = option(
        "NAME", "For several labels: columns. For entities: tokens, label-studio, doccano or prodigy."
    ),
    annotators: bool = flag("--annotators", "Add a column with the names of those who gave each label."),
    model: Path | None = option("DIR", "Save the model, for `alloop.Predictor` to load."),
) -> None:
    """Write the labelled data with your other columns, or save the model for use elsewhere."""
    if not out and (finished or layout or annotators or not model):
        raise UsageError("Name what to write: `--out FILE` for the labels, or `--model DIR` for the model.")
    written, lines = dict[str, Any](), []
    if out:
        rows = call.project.export(out, finished=finished, layout=layout, annotators=annotators)
        written |= {"rows": len(rows), "out": str(out), "notes": rows.attrs["notes"]}
        lines.append(f"Wrote {count(len(rows), 'labelled row')} to {out}.")
        if finished and "labeled_by" in rows:
            written["by_model"] = by_model = int((rows["labeled_by"] == "model").sum())
            lines.append(
                worded(f"People labelled {len(rows) - by_model:,} of them, and the model {by_model:,}.")
            )
    if model:
        saved = call.project.export_model(model)
        written |= {"model": str(model), "notes": [*written.get("notes", []), *saved.notes]}
        lines.append(f"Saved the model. In Python: alloop.Predictor({str(model)!r}).predict(items)")
    call.report(written, lambda: say("\n".join(lines)), next_step=not finished)
