"""Prints a batch in the terminal: the results of `acquire`, `search` and `review`."""

from collections import Counter

from alloop import results
from alloop.nouns import worded
from alloop.report.console import console, one_line, say
from alloop.report.tables import plain_table
from alloop.store.names import PickedBy
from alloop.wording import count

_REASONS: dict[str, str] = {
    PickedBy.COLD_START: "spread over the pool, as no model can pick yet",
    PickedBy.CONTROL: "at random, as a fair sample of the pool",
    PickedBy.TEST: "for the test set",
    PickedBy.WEIGHTED_TEST: "for the test set, where positives are likeliest",
    PickedBy.RELEVANCE: "likeliest to be positive",
    PickedBy.ROUTE: "that the model leaves to people",
    PickedBy.SEARCH: "from a search",
    PickedBy.AUDIT: "at random, for the audit",
    PickedBy.DRAFT_AUDIT: "at random, to audit the model's labels",
    PickedBy.UNLIKE: "that are unlike anything labelled",
    PickedBy.AGAIN: "again, in place of excluded answers",
}
SHOWN_REVIEWS = 10
SHOWN_FINDS, SHOWN_CHARACTERS = 50, 240
_SELECTIONS = {
    "representative": "representative of the most uncertain",
    "diverse": "spread over the most uncertain",
    "top": "the most uncertain",
    "power": "drawn in proportion to the score",
}


def show_acquired(acquired: results.Acquired) -> None:
    what = f"Round {acquired.round}: {count(acquired.count, 'item')}"
    outcome = f"sent to {acquired.sent_to}" if acquired.sent_to else "would be sent (dry run)"
    say(f"{what} {outcome}", "bold")
    for name, size in acquired.picked_by.items():
        selection = f", {_SELECTIONS[acquired.select]}" if acquired.select in _SELECTIONS else ""
        say(f"{size:>7,} {worded(_REASONS.get(name, f'by {name}{selection}'))}")
    if not acquired.top:
        return
    scored = acquired.top[0].score is not None
    guessed = scored and any(pick.prediction is not None for pick in acquired.top)
    table = plain_table(expand=True)
    table.add_column("top picks" if scored else "some picks", no_wrap=True, ratio=1)
    if guessed:
        table.add_column("model's guess", no_wrap=True, max_width=28)
    if scored:
        table.add_column("score", justify="right")
    for pick in acquired.top:
        why = [*[pick.prediction or ""] * guessed, *([f"{pick.score:.3g}"] if scored else [])]
        table.add_row(*map(one_line, [pick.text, *why]))
    say()
    console().print(table)


def show_searched(searched: results.Searched) -> None:
    if not searched.items:
        say(worded("No unlabeled item matches."))
        return
    table = plain_table(expand=True)
    table.add_column("id", overflow="fold", max_width=20)
    table.add_column("text", ratio=1, overflow="fold")
    if scored := searched.matches is None:
        table.add_column("score", justify="right")
    for item in searched.items[:SHOWN_FINDS]:
        text = item.text if len(item.text) <= SHOWN_CHARACTERS else item.text[:SHOWN_CHARACTERS] + "…"
        table.add_row(one_line(item.id), one_line(text), *([f"{item.score:.2f}"] if scored else []))
    console().print(table)
    if (more := len(searched.items) - SHOWN_FINDS) > 0:
        say(f"And {more:,} more, which `--json` lists.", "dim")
    what = count(len(searched.items), "item")
    if searched.matches is not None and searched.matches > len(searched.items):
        what = f"a random {len(searched.items):,} of {searched.matches:,} matches"
    sent = f"Round {searched.round}: {what} sent to {searched.sent_to}"
    say(sent if searched.sent_to else f"Found {what}.", "bold")


def _why_reviewed(reason: str, size: int) -> str:
    if reason == PickedBy.OPEN_CELLS:  # The number before it counts texts, and not cells.
        return f"{'text' if size == 1 else 'texts'} with open cells"
    return worded(reason)


def show_reviewed(reviewed: results.Reviewed) -> None:
    if not reviewed.doubts:
        say(worded("No label needs a review."))
        return
    what = count(len(reviewed.doubts), "item")
    sent = f"Round {reviewed.round}: {what} sent to {reviewed.sent_to} for review"
    say(sent if reviewed.sent_to else f"{what} would be sent for review (dry run)", "bold")
    for reason, size in Counter(item.reason for item in reviewed.doubts).items():
        say(f"{size:>7,} {_why_reviewed(reason, size)}")
    table = plain_table(expand=True)
    table.add_column("most pressing", no_wrap=True, ratio=3)
    table.add_column("answers so far", overflow="fold", ratio=2)
    for item in reviewed.doubts[:SHOWN_REVIEWS]:
        guess = f" (model: {item.prediction})" if item.prediction else ""
        table.add_row(one_line(item.text), one_line(" or ".join(item.answers) + guess))
    say()
    console().print(table)
