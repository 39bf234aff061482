"""Declares the commands' options and arguments, and holds those that several commands share."""

from typing import Any

import typer

from alloop.defaults import DEFAULT_TASK
from alloop.tasks import task_names


def option(metavar: str, text: str, default: Any = None, *names: str, **details: Any) -> Any:
    """Declare an option that takes a value, with its help `text`. A default of `...` makes it required."""
    return typer.Option(default, *names, metavar=metavar, help=text, **details)


def flag(name: str, text: str) -> Any:
    """Declare an option that takes no value, and is off by default."""
    return typer.Option(False, name, help=text)


def argument(metavar: str, text: str, default: Any = ...) -> Any:
    """Declare a positional argument. It is required unless it has a default."""
    return typer.Argument(default, metavar=metavar, help=text)


K = ("--k", "-k")
_TASKS = ", ".join(f"{name} (the default)" if name == DEFAULT_TASK else name for name in task_names())

FOLDER = option("DIR", "The project's folder, if not the current one.", None, "-C")
JSON = flag("--json", "Print the result as one JSON document.")
DEVICE = option("NAME", "cpu, mps, cuda or cuda:N. auto takes a CUDA GPU if there is one.", "auto")
THREADS = option("N", "The number of CPU threads. Default: all cores.")
RAY = option("ADDRESS", "Score the pool on a Ray cluster: auto, HOST:PORT or local.")
ENCODING = option("NAME", "The file's encoding, if not UTF-8.")
SHEET = option("NAME", "The workbook's sheet to read, if several could hold the items.")
SHEETS = option("NAME", "The sheet to read. Repeat it to name one for each workbook, in order.")
TO = option("FILE", "Write the batch to a file, instead of sending it to Label Studio.")
DRY_RUN = flag("--dry-run", "Show the items, and send nothing.")
TASK = option("NAME", f"The kind of annotation: {_TASKS}.")
QUESTIONS = option("FILE", "Questions to ask of every text, in the columns name and question.")
ENCODER = option("NAME", "auto (the default), ngram, cnn, bilstm, bidaf, a Hugging Face name or a folder.")
SEED = option("N", "The seed for the random order, the picks and training.")
TEXT_COLUMN = option("NAME", "The column with the text. Repeat it to join several, or if the task reads two.")
LABEL_COLUMN = option("NAME", "The column with the labels. In a Label Studio export, the control with them.")
