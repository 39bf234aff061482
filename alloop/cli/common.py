"""What all commands share: `-C`, `--json`, the hardware, and errors without tracebacks."""

import inspect
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from alloop.arguments import require_utf8
from alloop.defaults import DEFAULT_TASK
from alloop.errors import AlloopError, UsageError, explaining_os_errors
from alloop.report.console import named_folder, say, say_next
from alloop.tasks import task_names

if TYPE_CHECKING:
    from alloop.project import Project


FolderOption = Annotated[
    Path | None, typer.Option("-C", metavar="DIR", help="The project's folder, if not the current one.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
EncodingOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The file's encoding, if not UTF-8.")
]
SheetOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The workbook's sheet, if several could hold the items.")
]
SheetsOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME", help="The sheet to read. Repeat it to give each workbook its own, in order."
    ),
]
OutOption = Annotated[
    Path, typer.Option(metavar="FILE", help="A .csv, .tsv, .xlsx, .json, .jsonl or .parquet file to write.")
]
ToOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the batch to a file instead.")]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Show the picks, and send nothing.")]
_TASKS = (f"{name} (the default)" if name == DEFAULT_TASK else name for name in task_names())
TaskOption = Annotated[str | None, typer.Option(metavar="NAME", help=f"One of {', '.join(_TASKS)}.")]
EncoderOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="auto (the default), ngram, cnn, bilstm, bidaf, a Hugging Face name or a folder."
    ),
]
DeviceOption = Annotated[
    str,
    typer.Option(
        metavar="NAME",
        show_default=False,
        help="cpu, mps, cuda or cuda:N. Default: a CUDA GPU if there is one.",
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
        help="The column with the text. Repeat it to join several, or for a task that reads two.",
    ),
]
LabelColumnOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The column with the labels, or an export's control.")
]
_SHARED: dict[str, tuple[Any, Any]] = {
    "device": (DeviceOption, "auto"),
    "threads": (ThreadsOption, None),
    "ray": (RayOption, None),
    "folder": (FolderOption, None),
    "as_json": (JsonOption, False),
}


@dataclass(frozen=True)
class Call:
    """The options that commands share. Each command gets one as its first argument."""

    folder: Path | None
    as_json: bool
    hardware: dict[str, Any]

    @cached_property
    def project(self) -> "Project":
        from alloop.project import Project

        return Project(self.folder or ".", **self.hardware)

    def report(self, result: Any, show: Callable[[], None] | None = None, *, next_step: bool = False) -> None:
        """Print a result and its notes. One that is no result of a verb says how to `show` it."""
        document = result if isinstance(result, dict) else asdict(result)
        if self.as_json:
            print(json.dumps(document, indent=2))
            return
        if show:
            show()
        else:
            from alloop.report import terminal

            terminal.show(result)
        for note in document.get("notes", []):
            say(f"Note: {note}", "yellow", stderr=True)
        if next_step:
            self.advise(self.project.status().next_step)

    def advise(self, step: str) -> None:
        """Say what to do next, unless the output must be one JSON document."""
        if not self.as_json:
            say_next(step)


def add_commands(app: typer.Typer, *commands: Callable[..., None], hardware: Sequence[str] = ()) -> None:
    """A command's own options are followed by those that `hardware` names, and by `-C` and `--json`."""
    for command in commands:
        app.command(command.__name__.rstrip("_"))(_with_shared_options(command, hardware))


def _with_shared_options(command: Callable[..., None], hardware: Sequence[str]) -> Callable[..., None]:
    shared = {name: _SHARED[name] for name in [*hardware, "folder", "as_json"]}

    @wraps(command)
    def run(context: typer.Context, **options: Any) -> None:
        with _explaining_errors([*options.values()], options["as_json"]):
            if str(options.get("to")) == "frame":
                raise UsageError("Only Python can take a data frame. Name a file, such as `--to batch.csv`.")
            # `-C` may stand before the command or after it.
            folder, as_json = options.pop("folder") or context.obj, options.pop("as_json")
            named_folder.set(folder)
            command(Call(folder, as_json, {name: options.pop(name) for name in hardware}), **options)

    call, *own = inspect.signature(command).parameters.values()
    last = [call.replace(name=name, annotation=kind, default=usual) for name, (kind, usual) in shared.items()]
    every = [call.replace(name="context", annotation=typer.Context), *own, *last]
    vars(run)["__signature__"], run.__annotations__ = inspect.Signature(every), {}
    return run


@contextmanager
def _explaining_errors(arguments: list[Any], as_json: bool) -> Iterator[None]:
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="replace")  # a narrow encoding must not fail a command whose work is done
    try:
        require_utf8(arguments)
        with explaining_os_errors():
            yield
    except KeyboardInterrupt:
        say("Stopped. Nothing is lost: run the command again to go on.", stderr=True)
        if as_json:
            print(json.dumps({"error": "Interrupted."}))
        raise typer.Exit(130) from None
    except AlloopError as error:
        say(f"Error: {error}", "red", stderr=True)
        if as_json:
            print(json.dumps({"error": str(error)}))
        raise typer.Exit(2 if isinstance(error, UsageError) else 1) from None
