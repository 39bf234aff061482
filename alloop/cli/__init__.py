"""The command line: it parses, calls and prints. Anything slow to import is imported by the command."""

import atexit
import gc
from typing import Annotated

import typer

from alloop.cli import batches, classes, data, demo, model, simulate, studio, watch
from alloop.cli.common import FolderOption, guarded

app = typer.Typer(
    name="alloop",
    help="Active learning for text: label the items that teach the model most, and see whether it paid.",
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
    folder: FolderOption = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    context.obj = folder


for _command in (
    data.init,
    data.add,
    data.remove,
    batches.acquire,
    batches.pull,
    batches.withdraw,
    batches.review,
    model.retrain,
    watch.watch,
    model.status,
    model.predict,
    model.route,
    data.export,
    simulate.report,
    simulate.simulate,
    demo.demo,
):
    app.command()(guarded(_command))
app.add_typer(classes.app, name="classes")
app.add_typer(studio.app, name="studio")


def main() -> None:
    # Imports make objects by the million, and looking through them again and again costs a short command a
    # fifth of its time, the last look at exit included.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    app(prog_name="alloop")
