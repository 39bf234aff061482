"""The report's first screen: four questions, answered for someone who knows no statistics."""

from collections.abc import Iterator
from dataclasses import dataclass

from alloop.evaluation.stopping import FEW_TEST_ITEMS, NEGLIGIBLE, in_points
from alloop.report.audits import finding_in_words
from alloop.report.content import Details
from alloop.report.saving import annotators_time, saving
from alloop.report.team import missing_answers, noisy_labels, standing_out
from alloop.results import Status
from alloop.wording import count, listing, metric_name

LOW_AGREEMENT, MANY_SKIPS = 0.8, 0.1
_PLAIN = {
    "accuracy": "It gives people's answer that often, on items that it has not seen.",
    "f1": "That is F1, which falls both for what it misses and for what it wrongly finds.",
}


@dataclass(frozen=True)
class Answer:
    question: str
    headline: str
    details: list[str]


def answers(status: Status, details: Details, *, named: bool = False) -> list[Answer]:
    """Unless annotators are `named`, the `status` has numbers in place of their names."""
    return [
        Answer("How good is the model?", *_quality(status, details)),
        Answer("What did the picks save?", *saving(status, details)),
        Answer("Should we go on?", *_advice(status, details)),
        Answer("What needs your attention?", *_attention(status, details, named=named)),
    ]


def dated(status: Status) -> str:
    """Says what the stored figures describe, once labels have changed since."""
    when = f"on {status.figures_from}" if status.figures_from else "at the last training"
    return (
        f"The curve, the gain and the advice were measured {when}, with "
        f"{count(status.model_labels or 0, 'training label')}. Labels have changed since, and "
        "`alloop retrain` brings them up to date."
    )


def _quality(status: Status, details: Details) -> tuple[str, list[str]]:
    headline, words = _test_score(status, details)
    return headline, [*words, *map(finding_in_words, status.audits)]


def _test_score(status: Status, details: Details) -> tuple[str, list[str]]:
    if not details.metrics or not details.interval:
        if status.model_labels is None:
            return "No model yet", ["One is trained once the first labels are in."]
        return "Not known", ["It has too few test labels for a score."]
    (low, high), score = details.interval, details.metrics[details.metric]
    meaning = _PLAIN["accuracy" if details.metric == "accuracy" else "f1"]
    words = [f"{meaning} The true figure is probably from {low:.0%} to {high:.0%}."]
    if noise := noisy_labels(status.annotators, status.agreement):
        words = [f"{noise} Against such labels, it probably scores from {low:.0%} to {high:.0%}."]
    if status.test_labels < FEW_TEST_ITEMS:
        words.append(f"With only {count(status.test_labels, 'test label')}, it is rough.")
    if status.baseline and (easy := status.baseline.metrics.get(details.metric, 0)) >= score / 2 and easy:
        words.append(f"Always answering {status.baseline.answer!r} scores {easy:.0%}.")
    unit = metric_name(details.metric) if details.metric != "accuracy" else "agreement" if noise else "right"
    return f"{score:.1%} {unit}", words


def _advice(status: Status, details: Details) -> tuple[str, list[str]]:
    if not status.unlabeled + status.out:
        return "Nothing is left", ["People have seen every item."]
    if not (outlook := status.outlook) or outlook.likely_gain is None:
        unscored = "There is no curve of test scores yet to show what more labels would bring."
        return "Go on", [outlook.no_forecast or unscored if outlook else unscored]
    time, gain = annotators_time(outlook.batch, details), in_points(outlook.likely_gain)
    words = f"Another {outlook.batch:,} labels{time} would add {gain}."
    if not outlook.stop and outlook.likely_gain < NEGLIGIBLE:
        unsettled = "But the last batch still changed many answers, or the test set is small."
        words += f" {outlook.objection or unsettled}"
    return "You can stop" if outlook.stop else "Go on", [words]


def _attention(status: Status, details: Details, *, named: bool) -> tuple[str, list[str]]:
    unpredicted = [each.name for each in details.classes if each.is_unpredicted]
    weak = [each.name for each in details.classes if each.is_weak]
    unknown = sum(not (each.is_known or each.is_unpredicted) for each in details.classes)
    agreed = status.agreement.share if status.agreement else 1.0
    answered = status.train_labels + status.test_labels + status.skipped
    people = standing_out(status.annotators)
    concerns: dict[str, object] = {
        " ".join([*people, *["`alloop status` shows the names."] * (not named)]): people,
        **dict.fromkeys(_worse_in_audits(status, details), True),
        **dict.fromkeys(_no_better_than_baseline(status), True),
        "The model is older than the labels: run `alloop retrain`.": status.model_is_stale
        and status.model_labels,
        f"The model almost never predicts {listing(unpredicted, len(unpredicted))}.": unpredicted,
        f"Weakest: {listing(weak)}.": weak,
        f"Too few labels to judge {count(unknown, 'class', 'classes')}.": unknown,
        f"Annotators tie on {count(status.tied, 'item')}: run `alloop review`.": status.tied,
        f"On the items that several answered, annotators agree only {agreed:.0%} of the time.": (
            agreed < LOW_AGREEMENT
        ),
        missing_answers(status.missing_second_answers): status.missing_second_answers,
        f"Excluding annotators left {count(status.to_send_again, 'item')} with no answer: run `alloop "
        "acquire`.": status.to_send_again,
        f"No class fits {count(status.no_class, 'item')}. One may be missing.": status.no_class,
        f"Annotators skipped {count(status.skipped, 'item')}.": status.skipped > MANY_SKIPS * answered,
        f"Annotators have {count(status.out, 'item')} to answer.": status.out,
    }
    found = [words for words, applies in concerns.items() if applies]
    return count(len(found), "thing") if found else "Nothing", found


def _worse_in_audits(status: Status, details: Details) -> Iterator[str]:
    """The audits in which the model was right clearly less often than on the test set."""
    tested = 1 - details.deferral.risk_coverage[-1].risk if details.deferral else None
    for audit in status.audits:
        if audit.wrong and audit.high is not None and (tested is None or audit.high < tested):
            beside = "" if tested is None else f", against {1 - tested:.0%} of the test items"
            yield (
                f"The audit of round {audit.round} found {audit.wrong / audit.answered:.0%} of the model's "
                f"answers wrong{beside}."
            )


def _no_better_than_baseline(status: Status) -> Iterator[str]:
    for name, easy in status.baseline.metrics.items() if status.baseline else ():
        if status.baseline and easy and (own := status.metrics.get(name, 1)) <= easy:
            yield (
                f"The model is no better than always answering {status.baseline.answer!r}: its "
                f"{metric_name(name)} is {own:.1%} against {easy:.1%}."
            )
            return
