"""`watch`."""

import time
from typing import Annotated

import typer

from alloop.cli.common import Call
from alloop.report.console import say


def watch(
    call: Call,
    k: Annotated[
        int,
        typer.Option(
            "--k", "-k", metavar="N", help="Items in each batch, or more if annotators would run dry."
        ),
    ] = 250,
    budget: Annotated[
        int | None, typer.Option(metavar="N", help="Stop at this many labels in all, test labels included.")
    ] = None,
    target: Annotated[
        float | None, typer.Option(metavar="P", help="Stop at this test score, such as 0.9.")
    ] = None,
    target_recall: Annotated[
        float | None,
        typer.Option(metavar="R", help="Screen by relevance, and stop once recall is at least this."),
    ] = None,
    no_advice: Annotated[bool, typer.Option("--no-advice", help="Go on past the stopping advice.")] = False,
    ready: Annotated[
        float,
        typer.Option(
            metavar="SHARE", help="Retrain by the time this share of a batch is answered; 1 waits for all."
        ),
    ] = 0.8,
    interval: Annotated[
        float, typer.Option(metavar="SECONDS", help="The longest wait between looks at the server.")
    ] = 15,
) -> None:
    """Pull, retrain and send the next batch, unattended, before annotators run dry.

    It waits out a server that is away, and other commands work meanwhile. Ctrl-C stops it safely.
    """

    watched = call.project.watch(
        k,
        budget=budget,
        target=target,
        target_recall=target_recall,
        advice=not no_advice,
        ready=ready,
        interval=interval,
        say=lambda line: say(f"{time.strftime('%b %d %H:%M')}  {line}", stderr=True),
    )
    call.report(watched)
