"""The command line, which only parses arguments, calls `Project` and prints the result.

A command imports slow libraries inside its function, so that `--help` starts quickly.
"""

import atexit
import gc
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperGroup

from alloop.cli import batches, classes, data, demo, model, shares, simulate, studio, suggest, watch
from alloop.cli.common import add_commands
from alloop.cli.options import FOLDER

STAGES = {
    "Start": "demo init add studio",
    "Each round": "acquire search pull retrain watch status",
    "Along the way": "suggest review classes withdraw remove compare",
    "Finish": "report shares route predict export",
    "Try things out": "simulate check",
}


class _ByStage(TyperGroup):
    """Lists the commands in the order of a campaign."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for stage, names in STAGES.items():
            with formatter.section(stage):
                formatter.write_dl(
                    [(f"{name:<8}", self.commands[name].get_short_help_str(88)) for name in names.split()]
                )


app = typer.Typer(
    cls=_ByStage,
    name="alloop",
    help="Active learning for text: label the items that teach the model most, and measure the gain.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"alloop {version('alloop')}")
        raise typer.Exit


@app.callback()
def _before_command(
    context: typer.Context,
    folder: Path | None = FOLDER,
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
) -> None:
    context.obj = folder


_MODEL = ("device", "threads")
_POOL = (*_MODEL, "ray")
add_commands(app, data.init, data.add, data.remove)
add_commands(app, batches.acquire, watch.watch, hardware=_POOL)
add_commands(app, batches.pull, batches.withdraw, model.status, data.export)
add_commands(
    app, batches.search, batches.review, model.retrain, model.compare, model.predict, hardware=_MODEL
)
add_commands(app, suggest.suggest, shares.shares, hardware=_MODEL)
add_commands(app, model.route, model.check, simulate.report, simulate.simulate, demo.demo, hardware=_MODEL)
app.add_typer(classes.app, name="classes")
app.add_typer(studio.app, name="studio")


def main() -> None:
    # Imports create millions of objects. Scanning them for garbage, repeatedly and once more at exit, would
    # take a fifth of a short command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    app(prog_name="alloop")
