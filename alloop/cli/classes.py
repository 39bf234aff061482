"""`classes list`, `add`, `rename` and `merge`."""

from typing import Annotated

import typer

from alloop.cli.common import Call, add_commands

app = typer.Typer(help="Change the classes in mid-campaign. No label is lost.", no_args_is_help=True)


def list_(call: Call) -> None:
    """Show each class with its number of labels."""
    call.report(call.project.classes())


def add(
    call: Call,
    names: Annotated[list[str], typer.Argument(metavar="NAME")],
) -> None:
    """Add classes. `alloop review` then offers the old labels that they may affect."""
    call.report(call.project.add_classes(*names), next_step=True)


def rename(
    call: Call,
    old: Annotated[str, typer.Argument(metavar="OLD")],
    new: Annotated[str, typer.Argument(metavar="NEW")],
) -> None:
    """Rename a class. The old name stays valid in files and annotations."""
    call.report(call.project.rename_class(old, new), next_step=True)


def merge(
    call: Call,
    names: Annotated[list[str], typer.Argument(metavar="NAME")],
    into: Annotated[
        str | None, typer.Option(metavar="NAME", help="A class, or a new name. Default: the last one named.")
    ] = None,
) -> None:
    """Join classes into one, for good."""
    call.report(call.project.merge_classes(*names, into=into or names[-1]), next_step=True)


add_commands(app, list_, add, rename, merge)
