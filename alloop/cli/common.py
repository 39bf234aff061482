"""Gives every command `-C`, `--json` and the hardware options, and prints errors without tracebacks."""

import inspect
import json
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from alloop.arguments import require_utf8
from alloop.cli.options import DEVICE, FOLDER, JSON, RAY, THREADS
from alloop.errors import AlloopError, UsageError, explaining_os_errors
from alloop.nouns import wording
from alloop.report.console import say

if TYPE_CHECKING:
    from alloop.project import Project


_SHARED: dict[str, tuple[Any, Any]] = {
    "device": (str, DEVICE),
    "threads": (int | None, THREADS),
    "ray": (str | None, RAY),
    "folder": (Path | None, FOLDER),
    "as_json": (bool, JSON),
}


@dataclass(frozen=True)
class Call:
    """One call of a command, with the values of the shared options. It is each command's first argument."""

    folder: Path | None
    as_json: bool
    hardware: dict[str, Any]

    @cached_property
    def project(self) -> "Project":
        from alloop.project import Project

        return Project(self.folder or ".", **self.hardware)

    def report(self, result: Any, show: Callable[[], None] | None = None, *, next_step: bool = False) -> None:
        """Print a result and its notes, or its JSON.

        A result that `terminal.show` does not know needs its own function to `show` it. With `next_step`, the
        project's next step is printed too.
        """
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
        if self.as_json:
            return
        if self.folder:  # The step's commands need the same `-C`, so that they can be copied and run.
            inside = f"`alloop -C {shlex.quote(str(self.folder))} "
            step = re.sub(r"`alloop (?!-C|studio)", lambda _: inside, step)
        say(f"\nNext: {step}", "green")


def add_commands(app: typer.Typer, *commands: Callable[..., None], hardware: Sequence[str] = ()) -> None:
    """Register commands, and add to each one the options that `hardware` names, `-C` and `--json`."""
    for command in commands:
        app.command(command.__name__.rstrip("_"))(_with_shared_options(command, hardware))


def _with_shared_options(command: Callable[..., None], hardware: Sequence[str]) -> Callable[..., None]:
    shared = {name: _SHARED[name] for name in [*hardware, "folder", "as_json"]}

    @wraps(command)
    def run(context: typer.Context, **options: Any) -> None:
        with wording(), _explaining_errors([*options.values()], options["as_json"]):
            if str(options.get("to")) == "frame":
                raise UsageError("`frame` works only in Python. Name a file, such as `--to batch.csv`.")
            # `-C` may come before the command or after it.
            folder, as_json = options.pop("folder") or context.obj, options.pop("as_json")
            command(Call(folder, as_json, {name: options.pop(name) for name in hardware}), **options)

    # Typer builds the options from the signature, so the wrapper's has to list them all.
    call, *own = inspect.signature(command).parameters.values()
    last = [call.replace(name=name, annotation=kind, default=usual) for name, (kind, usual) in shared.items()]
    every = [call.replace(name="context", annotation=typer.Context), *own, *last]
    vars(run)["__signature__"], run.__annotations__ = inspect.Signature(every), {}
    return run


@contextmanager
def _explaining_errors(arguments: list[Any], as_json: bool) -> Iterator[None]:
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="replace")  # An unprintable character must not fail a finished command.
    try:
        require_utf8(arguments)
        with explaining_os_errors():
            yield
    except KeyboardInterrupt:
        say("Stopped. Nothing is lost. Run the command again to continue.", stderr=True)
        if as_json:
            print(json.dumps({"error": "Interrupted."}))
        raise typer.Exit(130) from None
    except AlloopError as error:
        say(f"Error: {error}", "red", stderr=True)
        if as_json:
            print(json.dumps({"error": str(error)}))
        raise typer.Exit(2 if isinstance(error, UsageError) else 1) from None
