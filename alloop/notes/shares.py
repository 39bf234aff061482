"""Notes on the shares of the classes."""

from alloop.notes import Kind


class ShareNote(Kind):
    BLANK_ROWS = "Left out {n:# row} with no text."
    ALIKE_VALUES = "In {column!r}, values that differ only in case are separate groups: {values:list 4}."
    NOTHING_UNLIKE = """Nothing was sent, since no item that could be sent is unlike the labelled ones. To
        send a random sample, add `--audit`."""
    NO_MODEL = "No model has helped with these shares. After `alloop retrain`, their intervals are narrower."
    UNEVEN_SOURCES = """The shares do not use {names:list}, whose answers cover a different part of the drawn
        items than of the others."""
    DRAW_IS_OPEN = """The random items of round {round} will narrow the intervals once all of them are
        answered and pulled."""
    UNANSWERED = """The intervals are wider for {n:# drawn item} without a label, which could have any class,
        as could the items that they stand for.{out:? Pull the answers to those that are out.}"""
    SKIPPED = """The intervals allow {n:# skipped or tied row} to have any class. `alloop review` settles
        ties, and `alloop add` takes labels for the others."""
    REMOVED = """The intervals are wider because {share:.1%} of the drawn items were removed, and could have
        had any class."""
    OLDER_LABELS = """The intervals are wider for {names:list}, since {n:# label} came before and may lack
        that. `alloop review` asks about those items again."""
