"""`classes list`, `add`, `rename` and `merge`."""

from typing import Annotated

import typer

from alloop.cli.common import FolderOption, JsonOption, guarded, open_project, report
from alloop.results import ClassCounts

app = typer.Typer(help="Change the classes in mid-campaign. No label is lost.", no_args_is_help=True)


def _show(counts: ClassCounts, as_json: bool) -> None:
    from alloop.report.terminal import show_classes

    report(counts, as_json, show_classes)


@app.command("list")
@guarded
def list_classes(context: typer.Context, folder: FolderOption = None, as_json: JsonOption = False) -> None:
    """Show each class with its number of labels."""
    _show(open_project(context, folder).classes(), as_json)


@app.command()
@guarded
def add(
    context: typer.Context,
    names: Annotated[list[str], typer.Argument(metavar="NAME")],
    folder: FolderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add classes. `alloop review` then offers the old labels that they may affect."""
    _show(open_project(context, folder).add_classes(*names), as_json)


@app.command()
@guarded
def rename(
    context: typer.Context,
    old: Annotated[str, typer.Argument(metavar="OLD")],
    new: Annotated[str, typer.Argument(metavar="NEW")],
    folder: FolderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rename a class. The old name stays valid in files and annotations."""
    _show(open_project(context, folder).rename_class(old, new), as_json)


@app.command()
@guarded
def merge(
    context: typer.Context,
    names: Annotated[list[str], typer.Argument(metavar="NAME")],
    into: Annotated[
        str | None, typer.Option(metavar="NAME", help="A class, or a new name. Default: the last one named.")
    ] = None,
    folder: FolderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Join classes into one, for good."""
    _show(open_project(context, folder).merge_classes(*names, into=into or names[-1]), as_json)
