"""`acquire` and `pull`."""

from pathlib import Path
from typing import Annotated

import typer

from alloop.cli.common import EncodingOption, FolderOption, JsonOption, open_project, report


def acquire(
    context: typer.Context,
    k: Annotated[int, typer.Option("--k", "-k", metavar="N", help="How many items to send.")],
    to: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the batch to a file instead.")
    ] = None,
    strategy: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="dropout-entropy, mc-variance, batchbald, margin and more."),
    ] = None,
    select: Annotated[
        str | None, typer.Option(metavar="HOW", help="diverse (the default), top or power.")
    ] = None,
    control: Annotated[
        float | None, typer.Option(metavar="SHARE", help="The share picked at random, from 0 to 1 (0.2).")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the picks, and send nothing.")] = False,
    folder: FolderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Pick the items that the model is least sure of, and send them to Label Studio."""
    from alloop.report.terminal import show_acquired

    project = open_project(context, folder)
    acquired = project.acquire(k, to=to, strategy=strategy, select=select, control=control, dry_run=dry_run)
    report(acquired, as_json, show_acquired, None if dry_run else project)


def pull(
    context: typer.Context,
    file: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="A batch's file with its answers filled in.")
    ] = None,
    encoding: EncodingOption = None,
    folder: FolderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Bring annotations back from Label Studio, or from a file."""
    from alloop.report.terminal import show_pulled

    project = open_project(context, folder)
    report(project.pull(file, encoding=encoding), as_json, show_pulled, project)
