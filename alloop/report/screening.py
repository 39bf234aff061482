"""Shows how far the search for a rare class has come, in the terminal and on the report's first screen."""

import math

import numpy as np

from alloop.defaults import USUAL_RECALL
from alloop.evaluation.gain.verdict import rounded_down
from alloop.evaluation.recall import percent_down
from alloop.report.console import console, plain, say
from alloop.report.content import GO_ON, Answer, Details
from alloop.report.saving import at_least
from alloop.results import Screening
from alloop.wording import count

HEIGHT, WIDTH = 6, 60
_BLOCKS = " ▁▂▃▄▅▆▇█"


def show_screening(screening: Screening | None) -> None:
    """Print what has been found. Once recall has a bound, also plot the positives against the items read."""
    if screening is None or not screening.read:
        return
    say()
    console().print(plain(screening.statement))
    if screening.recall is None:
        return
    margin = len(f"{screening.found:,}")
    width = max(10, min(WIDTH, console().width - margin - 3))
    read, found = np.array([(0, 0), *((point.read, point.found) for point in screening.progress)]).T
    eighths = (
        np.interp(np.linspace(0, screening.read, width + 1)[1:], read, found) / screening.found * 8 * HEIGHT
    )
    for row in reversed(range(HEIGHT)):
        blocks = "".join(_BLOCKS[each] for each in (eighths.round().astype(int) - 8 * row).clip(0, 8))
        say(f"{f'{screening.found:,}' if row == HEIGHT - 1 else '':>{margin}} │{blocks}", "cyan")
    say(f"{0:>{margin}} └{f' {screening.read:,} read':─>{width}}", "cyan")


def how_much(found: Screening) -> Answer:
    """Say what has been found, which stands in for the score in a screening that has no test labels."""
    read = f"People have read {found.read:,} of {count(found.read + found.unread, 'item')}."
    why = "Screening sets no items aside for testing, so the model has no score."
    return Answer("How much has been found?", f"{found.found:,} {found.positive!r} found", [read], why)


def how_far(found: Screening, recall: float) -> Answer:
    """Advise by the lower bound on `recall`, since a screening is not for the sake of the model."""
    words = (
        f"At least {percent_down(recall)} of the {found.positive!r} items are found, with "
        f"{found.unread:,} unread. A usual target is {USUAL_RECALL:.0%}."
    )
    return Answer(GO_ON, "You can stop" if recall >= USUAL_RECALL else "Go on", [words])


def screening_saving(found: Screening, details: Details) -> tuple[str, list[str]]:
    """Say how much more reading a random order would need to reach the same lower bound on recall."""
    items = found.read + found.unread
    if not found.unread:
        return "Nothing", ["Every item was read, so their order saved no reading."]
    if not found.found:
        return "Not estimated", [f"No {found.positive!r} item has been found yet."]
    if found.recall is None:
        return "Not estimated", [
            f"For one class such as {found.positive!r}, a saving is known only from batches that put its "
            "likeliest items first (`--strategy relevance`). None has been sent."
        ]
    # In a random order, finding a share of the positives takes the same share of the reading.
    least = percent_down(found.recall)
    words = f"Reading {found.read / items:.0%} of the items found at least {least} of the positives."
    if (saved := math.floor(found.recall * items) - found.read) > 0:
        return at_least(rounded_down(saved), details), [
            f"{words} A random order would need that many more labels to find the same share."
        ]
    return "Not shown yet", [f"{words} A random order would find that many too."]
