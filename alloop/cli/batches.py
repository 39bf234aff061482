"""`acquire`, `search`, `pull`, `withdraw` and `review`."""

from pathlib import Path
from typing import Annotated

import typer

from alloop.cli.common import Call, DryRunOption, EncodingOption, SheetOption, ToOption


def acquire(
    call: Call,
    k: Annotated[int, typer.Option("--k", "-k", metavar="N", help="How many items to send.")],
    to: ToOption = None,
    strategy: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="dropout-entropy, mc-variance, margin, relevance and more."),
    ] = None,
    select: Annotated[
        str | None,
        typer.Option(metavar="HOW", help="representative (the default for classes), diverse, top or power."),
    ] = None,
    control: Annotated[
        float | None, typer.Option(metavar="SHARE", help="The share picked at random, from 0 to 1 (0.2).")
    ] = None,
    dry_run: DryRunOption = False,
) -> None:
    """Pick the items that the model is least sure of, and send them to Label Studio."""

    acquired = call.project.acquire(
        k, to=to, strategy=strategy, select=select, control=control, dry_run=dry_run
    )
    call.report(acquired, next_step=not dry_run)


def search(
    call: Call,
    query: Annotated[
        str | None, typer.Argument(metavar="QUERY", help="What to look for, in your own words.")
    ] = None,
    regex: Annotated[bool, typer.Option("--regex", help="QUERY is a pattern, in RE2's syntax.")] = False,
    like: Annotated[str | None, typer.Option(metavar="ID", help="Find items like this one instead.")] = None,
    k: Annotated[int, typer.Option("--k", "-k", metavar="N", help="How many items.")] = 20,
    send: Annotated[bool, typer.Option("--send", help="Send them to Label Studio as a batch.")] = False,
    to: Annotated[Path | None, typer.Option(metavar="FILE", help="Write them as a batch file.")] = None,
) -> None:
    """Find unlabeled items by meaning and words, by a pattern, or like a given item."""

    searched = call.project.search(query, regex=regex, like=like, k=k, to=to, send=send)
    call.report(searched, next_step=bool(searched.sent_to))
    if searched.items and not searched.sent_to:
        call.advise("To have them labelled, add `--send` or `--to FILE`.")


def pull(
    call: Call,
    file: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="A batch's file with its answers filled in.")
    ] = None,
    encoding: EncodingOption = None,
    sheet: SheetOption = None,
    accept_deletions: Annotated[
        bool,
        typer.Option("--accept-deletions", help="Drop the labels of annotations deleted in great numbers."),
    ] = False,
    keep_deleted: Annotated[
        bool, typer.Option("--keep-deleted", help="Keep those labels, and delete their emptied tasks.")
    ] = False,
) -> None:
    """Bring annotations back from Label Studio, or from a file."""

    pulled = call.project.pull(
        file, encoding=encoding, sheet=sheet, accept_deletions=accept_deletions, keep_deleted=keep_deleted
    )
    call.report(pulled, next_step=not pulled.audits)
    if pulled.audits:
        call.advise("Route again without `--audit` once all of it is answered, to see what it certifies.")


def withdraw(
    call: Call,
    number: Annotated[int | None, typer.Argument(metavar="ROUND", help="Default: every open one.")] = None,
    skipped: Annotated[bool, typer.Option("--skipped", help="Return the skipped items instead.")] = False,
    no_pull: Annotated[
        bool, typer.Option("--no-pull", help="Do without Label Studio, if it is away.")
    ] = False,
) -> None:
    """Take back an open batch. Its answers are kept, and its other items return to the pool."""

    call.report(call.project.withdraw(number, skipped=skipped, pull=not no_pull), next_step=True)


def review(
    call: Call,
    k: Annotated[
        int | None,
        typer.Option("--k", "-k", metavar="N", help="How many. Default: the disputed, and up to 5% more."),
    ] = None,
    to: ToOption = None,
    test: Annotated[
        bool, typer.Option("--test", help="After a new class: send all the older test labels instead.")
    ] = False,
    dry_run: DryRunOption = False,
) -> None:
    """Send disputed and probably wrong labels for a second look, whose answer wins."""

    call.report(call.project.review(k, to=to, test=test, dry_run=dry_run), next_step=not dry_run)
