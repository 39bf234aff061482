"""The commands under `classes`: `list`, `add`, `rename` and `merge`."""

import typer

from alloop.cli.common import Call, add_commands
from alloop.cli.options import argument, option

app = typer.Typer(
    help="List or change the classes, or a table's questions. No label is lost.", no_args_is_help=True
)


def list_(call: Call) -> None:
    """Show each class with its number of labels, or each question with its cells."""
    call.report(call.project.classes())


def add(call: Call, names: list[str] = argument("NAME", "The names of the new classes.")) -> None:
    """Add classes. `alloop review` then offers the older labels that may belong to them."""
    call.report(call.project.add_classes(*names), next_step=True)


def rename(
    call: Call, old: str = argument("OLD", "The class's name."), new: str = argument("NEW", "Its new name.")
) -> None:
    """Rename a class, or a table's question. The old name stays valid in files and annotations."""
    call.report(call.project.rename_class(old, new), next_step=True)


def merge(
    call: Call,
    names: list[str] = argument("NAME", "The classes to merge."),
    into: str | None = option("NAME", "An existing class, or a new name. Default: the last class named."),
) -> None:
    """Merge classes into one. This cannot be undone."""
    call.report(call.project.merge_classes(*names, into=into or names[-1]), next_step=True)


add_commands(app, list_, add, rename, merge)
