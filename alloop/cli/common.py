"""What all commands share: `-C`, `--json`, and errors without tracebacks."""

import json
import sys
from collections.abc import Callable
from dataclasses import asdict, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from alloop.errors import AlloopError, UsageError

if TYPE_CHECKING:
    from alloop.project import Project

Shown = TypeVar("Shown")

FolderOption = Annotated[
    Path | None, typer.Option("-C", metavar="DIR", help="The project's folder, if not the current one.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
EncodingOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The file's encoding, if not UTF-8.")
]
OutOption = Annotated[
    Path, typer.Option(metavar="FILE", help="A .csv, .tsv, .xlsx, .json, .jsonl or .parquet file to write.")
]
ToOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the batch to a file instead.")]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Show the picks, and send nothing.")]
TaskOption = Annotated[str | None, typer.Option(metavar="NAME", help="classification (the default) or qa.")]
EncoderOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="auto (the default), ngram, cnn, bilstm, bidaf, a Hugging Face name or a folder."
    ),
]
DeviceOption = Annotated[
    str,
    typer.Option(
        metavar="NAME", show_default=False, help="cpu, cuda or cuda:N. Default: a GPU if there is one."
    ),
]
ThreadsOption = Annotated[
    int | None, typer.Option(metavar="N", help="CPU threads to use. Default: all cores.")
]
RayOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Score the pool on a Ray cluster: auto, HOST:PORT or local."),
]
SeedOption = Annotated[int | None, typer.Option(metavar="N", help="Seeds all that is random.")]
TextColumnOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME",
        help="The column with the text. Repeat it to join several. QA: the question's, then the context's.",
    ),
]
LabelColumnOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The column with the labels, or an export's control.")
]


def named_folder(context: typer.Context, folder: Path | None) -> Path | None:
    """`-C` may stand before the command or after it."""
    return folder or context.obj


def open_project(
    context: typer.Context,
    folder: Path | None,
    device: str = "auto",
    threads: int | None = None,
    ray: str | None = None,
) -> "Project":
    from alloop.project import Project

    return Project(named_folder(context, folder) or ".", device=device, threads=threads, ray=ray)


def report(
    result: Shown, as_json: bool, show: Callable[[Shown], None], project: "Project | None" = None
) -> None:
    """Print a result and its notes, and with a `project`, its next step."""
    from alloop.report.console import say_notes

    document: Any = asdict(result) if is_dataclass(result) and not isinstance(result, type) else result
    if as_json:
        print(json.dumps(document, indent=2))
        return
    show(result)
    say_notes(document.get("notes", []))
    if project:
        from alloop.report.terminal import show_next

        show_next(project.status().next_step)


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(*args: Any, **kwargs: Any) -> None:
        from alloop.report.console import say

        if reconfigure := getattr(sys.stdout, "reconfigure", None):
            reconfigure(errors="replace")  # a narrow encoding must not fail a command whose work is done
        try:
            command(*args, **kwargs)
        except BrokenPipeError:
            raise
        except KeyboardInterrupt:
            say("Stopped. Nothing is lost: run the command again to go on.", stderr=True)
            if kwargs.get("as_json"):
                print(json.dumps({"error": "Interrupted."}))
            raise typer.Exit(130) from None
        except (AlloopError, OSError) as error:
            message = str(error)
            if isinstance(error, OSError):
                place = f": {error.filename}" if error.filename else ""
                message = f"{error.strerror or error}{place}. Mend that, then run the command again."
            say(f"Error: {message}", "red", stderr=True)
            if kwargs.get("as_json"):
                print(json.dumps({"error": message}))
            raise typer.Exit(2 if isinstance(error, UsageError) else 1) from None

    return run
