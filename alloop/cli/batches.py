"""The commands that send batches and bring them back: `acquire`, `search`, `pull`, `withdraw`, `review`."""

from pathlib import Path

from alloop.cli.common import Call
from alloop.cli.options import DRY_RUN, ENCODING, SHEET, TO, K, argument, flag, option
from alloop.nouns import worded


def acquire(
    call: Call,
    k: int = option("N", "The number of items to send. In a table of questions, an item is a text.", ..., *K),
    to: Path | None = TO,
    strategy: str | None = option("NAME", "How to score items: dropout-entropy, margin, relevance and more."),
    select: str | None = option(
        "HOW",
        "How to choose among the high scores: representative (the default if each item has one class), "
        "top (the default with a positive class), diverse (the default for other tasks) or power.",
    ),
    control: float | None = option("SHARE", "The share to draw at random, from 0 to 1. Default: 0.2."),
    dry_run: bool = DRY_RUN,
) -> None:
    """Pick the items that the model is least sure of, and send them to Label Studio."""
    acquired = call.project.acquire(
        k, to=to, strategy=strategy, select=select, control=control, dry_run=dry_run
    )
    call.report(acquired, next_step=not dry_run)


def search(
    call: Call,
    query: str | None = argument("QUERY", "What to look for, in your own words.", None),
    regex: bool = flag("--regex", "Treat QUERY as a regular expression, in RE2's syntax."),
    like: str | None = option("ID", "Find items like the one with this id, instead of a QUERY."),
    k: int = option("N", "The most items to find.", 20, *K),
    send: bool = flag("--send", "Send the items to Label Studio as a batch."),
    to: Path | None = option("FILE", "Write the items to a file as a batch."),
) -> None:
    """Find unlabeled items by meaning and words, by a pattern, or like a given item."""
    searched = call.project.search(query, regex=regex, like=like, k=k, to=to, send=send)
    call.report(searched, next_step=bool(searched.sent_to))
    if searched.items and not searched.sent_to:
        call.advise(worded("To have them labelled, add `--send` or `--to FILE`."))


def pull(
    call: Call,
    file: Path | None = option("FILE", "A batch's file, with its answers filled in.", None, "--from"),
    encoding: str | None = ENCODING,
    sheet: str | None = SHEET,
    accept_deletions: bool = flag(
        "--accept-deletions", "After many annotations were deleted in Label Studio, drop their labels."
    ),
    keep_deleted: bool = flag("--keep-deleted", "Keep those labels instead, and delete their emptied tasks."),
) -> None:
    """Bring annotators' answers back from Label Studio, or from a file."""
    pulled = call.project.pull(
        file, encoding=encoding, sheet=sheet, accept_deletions=accept_deletions, keep_deleted=keep_deleted
    )
    call.report(pulled, next_step=not pulled.audits)
    if pulled.audits:
        call.advise("Once the whole audit is answered, run `route` or `shares` again without `--audit`.")


def withdraw(
    call: Call,
    number: int | None = argument("ROUND", "The round to take back. Default: every open round.", None),
    skipped: bool = flag("--skipped", "Return the skipped items to the pool, instead of the open ones."),
    no_pull: bool = flag("--no-pull", "Do not contact Label Studio, for when it cannot be reached."),
) -> None:
    """Take back an open batch. Its answers are kept, and its other items return to the pool."""
    call.report(call.project.withdraw(number, skipped=skipped, pull=not no_pull), next_step=True)


def review(
    call: Call,
    k: int | None = option(
        "N", "The most items to send. Default: all disputed ones, and up to 5% of the labels.", None, *K
    ),
    to: Path | None = TO,
    test: bool = flag("--test", "Send the test labels that predate a class or have open cells instead."),
    dry_run: bool = DRY_RUN,
) -> None:
    """Send disputed and suspect labels for review. The reviewer's answer becomes the label.

    In a table of questions, this also asks about the open cells of answered texts.
    """
    call.report(call.project.review(k, to=to, test=test, dry_run=dry_run), next_step=not dry_run)
