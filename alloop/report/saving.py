"""What the picks saved against random ones, for the report's first screen."""

import math

from alloop.report.content import Details
from alloop.results import Status
from alloop.wording import duration


def saving(status: Status, details: Details) -> tuple[str, list[str]]:
    if (found := status.screening) and found.recall is not None:
        # In a random order, a share of the positives takes the same share of the reading.
        if (saved := round(found.recall * (found.read + found.unread)) - found.read) > 0:
            words = f"In a random order, finding {math.floor(100 * found.recall)}% takes that many more."
            return f"About {_rounded(saved):,} labels{annotators_time(saved, details)}", [words]
        return "Too early to tell", ["The share that has been found is not known well enough yet."]
    if found:
        return "Not estimated", ["For one class among many, a few random labels are too little to go by."]
    if not (gain := status.estimate):
        return "Too early to tell", ["That takes more labels, some of them drawn at random to compare with."]
    points = f"{abs(100 * gain.gain):.1f} points {'better' if gain.gain >= 0 else 'worse'}"
    if gain.high < 0:
        return "Nothing", [f"The model is about {points} than with as many labels picked at random."]
    saved = _rounded(gain.random_labels or 0) - gain.labels
    if gain.low <= 0:
        guess = (
            f", which would be {_rounded(saved):,} labels saved{annotators_time(saved, details)}" if saved > 0 else ""
        )
        return "Not shown yet", [f"The best guess is {points} than random picks{guess}. That could be luck."]
    if saved <= 0:
        return f"About {points}", ["Than with random picks, which are too far behind to put that in labels."]
    words = f"Random picks would need about {saved + gain.labels:,} labels to match these {gain.labels:,}."
    untimed = [] if details.seconds else ["No times were recorded, so it is not given in hours."]
    return f"About {_rounded(saved):,} labels{annotators_time(saved, details)}", [
        f"{words} That is a rough estimate.",
        *untimed,
    ]


def annotators_time(labels: int, details: Details) -> str:
    return f" ({duration(labels * details.seconds)} of annotators' time)" if details.seconds else ""


def _rounded(labels: int) -> int:
    return int(float(f"{labels:.2g}"))
