"""The report's first screen: four questions, answered for someone who knows no statistics."""

import math
from dataclasses import dataclass
from statistics import median

from alloop.evaluation.stopping import FEW_TEST_ITEMS, NEGLIGIBLE
from alloop.report.content import Details
from alloop.report.saving import annotators_time, saving
from alloop.results import Status
from alloop.wording import count, listing, metric_name

WEAK = 0.15  # how far a class's F1 is under the usual one's
LOW_AGREEMENT, MANY_SKIPS = 0.8, 0.1
NAMED = 3
USUAL_RECALL = 0.95
_PLAIN = {
    "accuracy": "It gives people's answer that often, on items that it has not seen.",
    "f1": "That is F1, which falls both for what it misses and for what it wrongly finds.",
}


@dataclass(frozen=True)
class Answer:
    question: str
    headline: str
    details: list[str]


def answers(status: Status, details: Details) -> list[Answer]:
    return [
        Answer("How good is the model?", *_quality(status, details)),
        Answer("What did the picks save?", *saving(status, details)),
        Answer("Should we go on?", *_advice(status, details)),
        Answer("What needs your attention?", *_attention(status, details)),
    ]


def _quality(status: Status, details: Details) -> tuple[str, list[str]]:
    if not details.metrics or not details.interval:
        if status.model_labels is None:
            return "No model yet", ["One is trained once the first labels are in."]
        screened = status.screening and status.screening.recall is not None
        why = (
            "Screening reads the pool, and sets nothing aside to test on."
            if screened
            else "It has too few test labels for a score."
        )
        return "Not known", [why]
    (low, high), score = details.interval, details.metrics[details.metric]
    meaning = _PLAIN["accuracy" if details.metric == "accuracy" else "f1"]
    words = [f"{meaning} The true figure is probably from {low:.0%} to {high:.0%}."]
    if status.test_labels < FEW_TEST_ITEMS:
        words.append(f"With only {count(status.test_labels, 'test label')}, it is rough.")
    if (easy := status.baseline and status.baseline.metrics.get(details.metric, 0)) and easy >= score / 2:
        words.append(f"Always giving one answer scores {easy:.0%}.")
    return f"{score:.1%} {'right' if details.metric == 'accuracy' else metric_name(details.metric)}", words


def _advice(status: Status, details: Details) -> tuple[str, list[str]]:
    if not status.unlabeled + status.out:
        return "Nothing is left", ["People have seen every item."]
    if (found := status.screening) and found.recall is not None:
        least = math.floor(100 * found.recall)
        words = f"At least {least}% of the {found.positive!r} items are found, with {found.unread:,} unread."
        return "You can stop" if found.recall >= USUAL_RECALL else "Go on", [
            f"{words} A usual target is {USUAL_RECALL:.0%}."
        ]
    if not (outlook := status.outlook) or outlook.likely_gain is None:
        return "Go on", ["It is too early to say what more labels would bring."]
    gain = f"about {100 * outlook.likely_gain:.1f}" if outlook.likely_gain >= 0.001 else "under 0.1"
    words = f"Another {outlook.batch:,} labels{annotators_time(outlook.batch, details)} would add {gain} points."
    if not outlook.stop and outlook.likely_gain < NEGLIGIBLE:
        unsettled = "But the last batch still changed many answers, or the test set is small."
        words += f" {outlook.objection or unsettled}"
    return "You can stop" if outlook.stop else "Go on", [words]


def _attention(status: Status, details: Details) -> tuple[str, list[str]]:
    known = [each for each in details.classes if each.is_known]
    usual = median(each.f1 or 0 for each in known) if known else 0
    weak = [each for each in known if (each.f1 or 0) < usual - WEAK]
    unknown, agreement = len(details.classes) - len(known), status.agreement
    answered = status.train_labels + status.test_labels + status.skipped
    concerns = {
        "The model is older than the labels: run `alloop retrain`.": status.model_is_stale
        and status.model_labels,
        f"Weakest: {listing((each.name for each in weak), NAMED)}.": weak,
        f"Too few labels to judge {count(unknown, 'class', 'classes')}.": unknown,
        f"Annotators tie on {count(status.tied, 'item')}: run `alloop review`.": status.tied,
        f"Annotators agree only {agreement.share if agreement else 0:.0%} of the time.": agreement
        and agreement.share < LOW_AGREEMENT,
        f"No class fits {count(status.no_class, 'item')}. One may be missing.": status.no_class,
        f"Annotators skipped {count(status.skipped, 'item')}.": status.skipped > MANY_SKIPS * answered,
        f"Annotators have {count(status.out, 'item')} to answer.": status.out,
    }
    found = [words for words, applies in concerns.items() if applies]
    return count(len(found), "thing") if found else "Nothing", found
