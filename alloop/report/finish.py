"""Describes a project with a target accuracy: what is promised, how far it is to go, and the bill.

Until the data set is certified, the sentences here say that their figures are estimates.
"""

import math
from dataclasses import dataclass
from itertools import accumulate, pairwise

from rich.text import Text

from alloop.nouns import worded
from alloop.report.content import Answer, Details
from alloop.results import Finish, FinishStep
from alloop.wording import count, duration, percent

ASSUMED_SECONDS = 10  # the time for one label, if no annotator's time was recorded
PROMISED, HOW_FAR = "What is promised?", "How far is it to go?"
_STEPS = {
    FinishStep.TEACH: "The next batch teaches the model.",
    FinishStep.AUDIT: "The next batch is an audit, which checks a random sample of the model's labels.",
    FinishStep.HAND_OVER: "The next batch gives people the items that the model is likeliest to have wrong.",
    FinishStep.REVIEW: "Only open cells are left to fill in, and `alloop review` asks about them.",
}
PURPOSES = {  # the words for each key of `Finish.spent`, in the order of the work
    "given": "that came in files",
    "test": "for the test set",
    FinishStep.TEACH: "to teach the model",
    FinishStep.AUDIT: "to audit the model",
    FinishStep.HAND_OVER: "that the model handed over",
}
_BLOCKS = {"people": ("█", "cyan"), "left": ("▒", "yellow"), "model": ("░", "green")}


@dataclass(frozen=True)
class Part:
    """A part of the bar that shows who labels the pool."""

    kind: str  # `people`, `left` for what people have yet to label, or `model`
    items: int
    words: str  # the number of items, and who labels them


def how_good(finish: Finish) -> Answer:
    target, confidence = percent(finish.target), percent(finish.confidence)
    if finish.certified:
        words = [finish.statement]
        if finish.by_model and finish.expected is not None:
            words.append(f"In all, {_estimated(finish.expected)} of the data set is right.")
        return Answer(PROMISED, f"Certified: at least {target} right", words)
    words = [f"The target is a data set that is {target} right."]
    if finish.incomplete and not finish.by_model:  # No model or audit has a part in such a data set.
        open_cells = f"{count(finish.incomplete, 'text')} with open cells"
        return Answer(PROMISED, "Not certified yet", [*words, f"It counts the {open_cells} as wrong."])
    if finish.expected is not None:
        guess = f"roughly {min(finish.expected, 0.99):.0%}"
        share = guess if finish.promised is None else _estimated(finish.expected)
        words = [f"If the model labelled the rest now, {share} of the data set would be right."]
        words += ["Until the audit is answered, that can be off by several points."] * (
            finish.promised is None
        )
        words.append(f"The target is {target}.")
    if finish.promised is not None:
        bound = math.floor(1000 * finish.promised + 1e-9) / 1000  # Rounded down, it stays a bound.
        words.append(f"The audit shows at least {bound:.1%} so far, with {confidence} confidence.")
    elif (finish.expected or 0) >= finish.target:
        words.append("An estimate is not enough, since only an audit can certify the target.")
    return Answer(PROMISED, "Not certified yet", words)


def _estimated(share: float) -> str:
    return f"an estimated {min(share, 0.999):.1%}"  # An estimate must not be rounded up to perfection.


def _roughly(items: int) -> int:
    """Round a forecast to two significant digits, as `Finish.statement` does."""
    return int(float(f"{items:.2g}"))


def how_far(finish: Finish, details: Details) -> Answer:
    if finish.certified:
        return Answer(HOW_FAR, "Done", ["No more labels are needed."])
    if finish.labels_left is None:
        return Answer(
            HOW_FAR,
            "Not known yet",
            ["The next `alloop retrain` will give an estimate."],
        )
    step = _STEPS[finish.step] if finish.step else "The items that are out may be all that is needed."
    left = _roughly(finish.labels_left)
    return Answer(HOW_FAR, f"About {count(left, 'more label')}", [*_at_their_pace(left, details), step])


def _at_their_pace(labels: int, details: Details) -> list[str]:
    if not details.seconds:
        return []
    return [f"At annotators' measured pace, that takes about {duration(labels * details.seconds)}."]


def bill(finish: Finish, details: Details) -> tuple[Answer, Answer, Answer]:
    """Say what people did, what the model did, and what that saved against labelling everything."""
    return _people(finish, details), _model(finish), _saved(finish, details)


def _people(finish: Finish, details: Details) -> Answer:
    question = "What did people do?" if finish.certified else "What have people done so far?"
    if not finish.by_people:
        return Answer(question, "Nothing yet", ["No item has been answered."])
    spent = [f"{finish.spent[key]:,} {words}" for key, words in PURPOSES.items() if finish.spent.get(key)]
    words = [f"That is {', '.join(spent)}."] if spent else []
    words += _at_their_pace(finish.by_people, details)
    if finish.left_out:
        words.append(
            f"The data set leaves out {count(finish.left_out, 'item')} that they skipped, tied on or found "
            "no class for."
        )
    return Answer(question, _of_the_pool(finish.by_people, finish), words)


def _model(finish: Finish) -> Answer:
    if not finish.certified:
        question = "What will the model do?"
        if finish.labels_left is None:
            return Answer(question, "Not known yet", ["It will label all that people need not."])
        words = ["This is a forecast. The model labels nothing until the data set is certified."]
        return Answer(question, f"About {_of_the_pool(_for_the_model(finish), finish)}", words)
    words = ["It labelled all the other items." if finish.by_model else "No item was left for it."]
    if finish.by_model and finish.model_accuracy is not None:
        words.append(f"Of its own labels, {_estimated(finish.model_accuracy)} are right.")
    return Answer("What did the model do?", _of_the_pool(finish.by_model, finish), words)


def _saved(finish: Finish, details: Details) -> Answer:
    question = "How much work was saved?" if finish.certified else "How much work will be saved?"
    if not finish.certified and finish.labels_left is None:
        return Answer(question, "Not known yet", ["Each item that the model labels will save one label."])
    forecast = [] if finish.certified else ["This is a forecast too."]
    if not (labels := _for_the_model(finish)):
        return Answer(question, "Nothing", [*forecast, "Every item needs a person's label."])
    if not details.seconds:
        words = (
            f"No times were recorded. Assuming {ASSUMED_SECONDS} seconds for a label, that is "
            f"{duration(labels * ASSUMED_SECONDS)} less than labelling everything."
        )
        headline = count(labels, "label")
        return Answer(question, headline if finish.certified else f"About {headline}", [*forecast, words])
    words = (
        f"That is {count(labels, 'label')} fewer than labelling everything, at the measured "
        f"{details.seconds:.1f} seconds for a label. The model's items may be quicker than that to label."
    )
    return Answer(question, f"About {duration(labels * details.seconds)}", [*forecast, words])


def _for_the_model(finish: Finish) -> int:
    """Count the items that the model labels, or before certification those that it probably will."""
    if finish.certified:
        return finish.by_model
    return min(finish.by_model, _roughly(max(0, finish.by_model - (finish.labels_left or 0))))


def _of_the_pool(items: int, finish: Finish) -> str:
    share = items / max(1, finish.items)
    share = min(max(share, 0.01), 0.99) if 0 < share < 1 else share  # A part must not look like none or all.
    return f"{count(items, 'item')} ({share:.0%})"


def who_labels(finish: Finish) -> list[Part]:
    """Divide the pool between people and the model. The list is empty until there is a forecast."""
    if not finish.certified and finish.labels_left is None:
        return []
    model, about = _for_the_model(finish), "" if finish.certified else "about "
    left = _roughly(finish.labels_left or 0)
    parts = [
        Part("people", finish.by_people, worded(f"{finish.by_people:,} by people")),
        Part("left", left, f"about {left:,} to go"),
        Part("model", model, f"{about}{model:,} {'by' if finish.certified else 'for'} the model"),
    ]
    return [part for part in parts if part.items]


def progress_bar(finish: Finish, width: int) -> list[Text]:
    """Draw `who_labels` for the terminal, as a bar and its legend. Every part gets at least one block."""
    if not (parts := who_labels(finish)):
        return []
    spare, total = width - len(parts), sum(part.items for part in parts)
    ends = [round(spare * end / total) for end in accumulate((part.items for part in parts), initial=0)]
    bar, legend = Text(), []
    for part, (start, end) in zip(parts, pairwise(ends), strict=True):
        block, colour = _BLOCKS[part.kind]
        bar.append(block * (1 + end - start), colour)
        legend.append(Text.assemble((block, colour), f" {part.words}"))
    return [bar, Text("  ").join(legend)]
