"""`watch`."""

import time
from typing import Annotated

import typer

from alloop.cli.common import (
    DeviceOption,
    FolderOption,
    JsonOption,
    RayOption,
    ThreadsOption,
    open_project,
    report,
)


def watch(
    context: typer.Context,
    k: Annotated[int, typer.Option("--k", "-k", metavar="N", help="Items in each batch.")] = 250,
    budget: Annotated[
        int | None, typer.Option(metavar="N", help="Stop at this many labels in all, test labels included.")
    ] = None,
    target: Annotated[
        float | None, typer.Option(metavar="P", help="Stop at this test score, such as 0.9.")
    ] = None,
    no_advice: Annotated[bool, typer.Option("--no-advice", help="Go on past the stopping advice.")] = False,
    ready: Annotated[
        float, typer.Option(metavar="SHARE", help="Retrain once this share of a batch is answered.")
    ] = 0.8,
    interval: Annotated[float, typer.Option(metavar="SECONDS", help="Between looks at the server.")] = 15,
    device: DeviceOption = "auto",
    threads: ThreadsOption = None,
    ray: RayOption = None,
    folder: FolderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run the loop unattended: pull, retrain, and send the next batch before annotators run dry.

    It waits out a server that is away, and other commands work meanwhile. Ctrl-C stops it safely.
    """
    from alloop.report.console import say
    from alloop.report.terminal import show_watched

    watched = open_project(context, folder, device, threads, ray).watch(
        k,
        budget=budget,
        target=target,
        advice=not no_advice,
        ready=ready,
        interval=interval,
        say=lambda line: say(f"{time.strftime('%b %d %H:%M')}  {line}", stderr=True),
    )
    report(watched, as_json, show_watched)
