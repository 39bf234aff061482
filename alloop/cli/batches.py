"""`acquire`, `pull`, `withdraw` and `review`."""

from pathlib import Path
from typing import Annotated

import typer

from alloop.cli.common import (
    DeviceOption,
    DryRunOption,
    EncodingOption,
    FolderOption,
    JsonOption,
    RayOption,
    ThreadsOption,
    ToOption,
    open_project,
    report,
)


def acquire(
    context: typer.Context,
    k: Annotated[int, typer.Option("--k", "-k", metavar="N", help="How many items to send.")],
    to: ToOption = None,
    strategy: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="dropout-entropy, mc-variance, batchbald, margin and more."),
    ] = None,
    select: Annotated[
        str | None,
        typer.Option(metavar="HOW", help="representative (the default for classes), diverse, top or power."),
    ] = None,
    control: Annotated[
        float | None, typer.Option(metavar="SHARE", help="The share picked at random, from 0 to 1 (0.2).")
    ] = None,
    dry_run: DryRunOption = False,
    device: DeviceOption = "auto",
    threads: ThreadsOption = None,
    ray: RayOption = None,
    folder: FolderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Pick the items that the model is least sure of, and send them to Label Studio."""
    from alloop.report.terminal import show_acquired

    project = open_project(context, folder, device, threads, ray)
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


def withdraw(
    context: typer.Context,
    number: Annotated[int | None, typer.Argument(metavar="ROUND", help="Default: every open one.")] = None,
    skipped: Annotated[bool, typer.Option("--skipped", help="Return the skipped items instead.")] = False,
    no_pull: Annotated[
        bool, typer.Option("--no-pull", help="Do without Label Studio, if it is away.")
    ] = False,
    folder: FolderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Take back an open batch. Its answers are kept, and its other items return to the pool."""
    from alloop.report.terminal import show_withdrawn

    project = open_project(context, folder)
    report(project.withdraw(number, skipped=skipped, pull=not no_pull), as_json, show_withdrawn, project)


def review(
    context: typer.Context,
    k: Annotated[
        int | None,
        typer.Option("--k", "-k", metavar="N", help="How many. Default: the disputed, and up to 5% more."),
    ] = None,
    to: ToOption = None,
    test: Annotated[
        bool, typer.Option("--test", help="After a new class: send all the older test labels instead.")
    ] = False,
    dry_run: DryRunOption = False,
    device: DeviceOption = "auto",
    threads: ThreadsOption = None,
    folder: FolderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Send disputed and probably wrong labels for a second look, whose answer wins."""
    from alloop.report.terminal import show_reviewed

    project = open_project(context, folder, device, threads)
    report(
        project.review(k, to=to, test=test, dry_run=dry_run),
        as_json,
        show_reviewed,
        None if dry_run else project,
    )
