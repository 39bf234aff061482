"""The report's first screen, which answers four questions for a reader who knows no statistics."""

from collections.abc import Iterator
from dataclasses import dataclass

from alloop.evaluation.stopping import FEW_TEST_ITEMS, NEGLIGIBLE, in_points
from alloop.report.content import Details
from alloop.report.figures import finding_in_words
from alloop.report.saving import annotators_time, saving
from alloop.report.sources import UNCHECKED, is_unchecked
from alloop.report.team import missing_answers, noisy_labels, standing_out
from alloop.results import Status
from alloop.wording import count, listing, metric_name

LOW_AGREEMENT, MANY_SKIPS = 0.8, 0.1
ACCURACY_MEANS = "That is how often it gives the same answer as people, on items that it has not seen."
F1_MEANS = "This score falls both when the model misses something and when it finds something wrongly."


@dataclass(frozen=True)
class Answer:
    """One card of the first screen."""

    question: str
    headline: str
    details: list[str]


def answers(status: Status, details: Details, *, named: bool = False) -> list[Answer]:
    """Answer the four questions. `named` says whether `status` has annotators' names, or only numbers."""
    score, about_score = _test_score(status, details)
    return [
        Answer("How good is the model?", score, [*about_score, *map(finding_in_words, status.audits)]),
        Answer("What did the picks save?", *saving(status, details)),
        Answer("Should we go on?", *_advice(status, details)),
        Answer("What needs your attention?", *_attention(status, details, named=named)),
    ]


def dated(status: Status) -> str:
    """Say when the stored figures were measured, for a project whose labels have changed since."""
    when = f"on {status.figures_from}" if status.figures_from else "at the last training"
    inputs = "Labels or suggestions" if status.sources else "Labels"
    return (
        f"The curve, the gain and the advice were measured {when}, with "
        f"{count(status.model_labels or 0, 'training label')}. {inputs} have changed since, and "
        "`alloop retrain` brings them up to date."
    )


def _test_score(status: Status, details: Details) -> tuple[str, list[str]]:
    if not details.metrics or not details.interval:
        if is_unchecked(status, status.train_labels, status.test_labels):
            if status.model_labels is None:
                return "No model yet", [f"`alloop retrain` makes one from the suggestions. {UNCHECKED}"]
            return "Not checked", [f"The model rests on suggestions only. {UNCHECKED}"]
        if status.model_labels is None:
            return "No model yet", ["A model can be trained once the first labels are in."]
        return "Not known", ["There are too few test labels for a score."]
    (low, high), score = details.interval, details.metrics[details.metric]
    meaning = ACCURACY_MEANS if details.metric == "accuracy" else F1_MEANS
    words = [f"{meaning} The true figure is probably between {low:.0%} and {high:.0%}."]
    if noise := noisy_labels(status.annotators, status.agreement):
        words = [f"{noise} Against such labels, it probably scores from {low:.0%} to {high:.0%}."]
    if (alone := status.alone.get(details.metric)) is not None and status.together:
        words.append(f"Without the suggestions, as when it is exported, the model scores {alone:.1%}.")
    if status.test_labels < FEW_TEST_ITEMS:
        words.append(f"With only {count(status.test_labels, 'test label')}, the score is rough.")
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
    words = f"The next {outlook.batch:,} labels{time} should add {gain}."
    if not outlook.stop and outlook.likely_gain < NEGLIGIBLE:
        unsettled = "The last batch still changed many predictions, or the test set is small."
        words += f" But do not stop yet. {outlook.objection or unsettled}"
    return "You can stop" if outlook.stop else "Go on", [words]


def _attention(status: Status, details: Details, *, named: bool) -> tuple[str, list[str]]:
    unpredicted = [each.name for each in details.classes if each.is_unpredicted]
    weak = [each.name for each in details.classes if each.is_weak]
    unknown = sum(not (each.is_known or each.is_unpredicted) for each in details.classes)
    agreed = status.agreement.share if status.agreement else 1.0
    answered = status.train_labels + status.test_labels + status.skipped
    people = standing_out(status.annotators)
    inputs = "the labels or the suggestions" if status.sources else "the labels"
    concerns: dict[str, object] = {  # Each sentence is shown if its value is true.
        " ".join([*people, *["`alloop status` shows the names."] * (not named)]): people,
        "People have not checked the suggestions yet.": is_unchecked(
            status, status.train_labels, status.test_labels
        ),
        **dict.fromkeys(_worse_in_audits(status, details), True),
        **dict.fromkeys(_no_better_than_baseline(status)[:1], True),
        f"The model is older than {inputs}: run `alloop retrain`.": status.model_is_stale
        and status.model_labels is not None,
        f"The model almost never predicts {listing(unpredicted, len(unpredicted))}.": unpredicted,
        f"The model is weakest on {listing(weak)}.": weak,
        f"There are too few labels to judge {count(unknown, 'class', 'classes')}.": unknown,
        f"The votes are tied on {count(status.tied, 'item')}: run `alloop review`.": status.tied,
        f"On the items that several answered, annotators agree only {agreed:.0%} of the time.": (
            agreed < LOW_AGREEMENT
        ),
        missing_answers(status.missing_second_answers): status.missing_second_answers,
        f"Excluding annotators left {count(status.to_send_again, 'item')} with no answer: run `alloop "
        "acquire`.": status.to_send_again,
        f"No class fits {count(status.no_class, 'item')}. A class may be missing.": status.no_class,
        f"Annotators skipped {count(status.skipped, 'item')}.": status.skipped > MANY_SKIPS * answered,
        f"Annotators have {count(status.out, 'item')} to answer.": status.out,
    }
    found = [words for words, applies in concerns.items() if applies]
    return count(len(found), "thing") if found else "Nothing", found


def _worse_in_audits(status: Status, details: Details) -> Iterator[str]:
    """Describe each audit in which the model was right clearly less often than on the test set."""
    tested = 1 - details.deferral.risk_coverage[-1].risk if details.deferral else None
    for audit in status.audits:
        if audit.wrong and audit.high is not None and (tested is None or audit.high < tested):
            beside = "" if tested is None else f", against {1 - tested:.0%} of the test items"
            yield (
                f"The audit of round {audit.round} found {audit.wrong / audit.answered:.0%} of the model's "
                f"answers wrong{beside}."
            )


def _no_better_than_baseline(status: Status) -> list[str]:
    if not (baseline := status.baseline):
        return []
    return [
        f"The model is no better than always answering {baseline.answer!r}: its {metric_name(name)} is "
        f"{own:.1%} against {easy:.1%}."
        for name, easy in baseline.metrics.items()
        if easy and (own := status.metrics.get(name, 1)) <= easy
    ]
