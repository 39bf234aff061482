"""Lists what needs the user's attention, for the terminal and the report."""

from collections.abc import Iterator

from alloop.nouns import worded
from alloop.report.content import Answer, Details, Figures, labels_of
from alloop.report.questions import about_questions
from alloop.report.sources import is_unchecked
from alloop.report.team import missing_answers, standing_out
from alloop.results import Status
from alloop.wording import count, listing, metric_name

LOW_AGREEMENT, MANY_SKIPS = 0.8, 0.1

Concerns = dict[str, object]  # Each sentence is shown if its value is true.


def attention(figures: Figures, details: Details, *, named: bool) -> Answer:
    """List the concerns. Those about items and batches need a `Status`, as `retrain` counts neither."""
    people = standing_out(figures.annotators)
    agreed = figures.agreement.share if figures.agreement else 1.0
    concerns: Concerns = {
        f"On the items that several answered, annotators agree only {agreed:.0%} of the time.": (
            agreed < LOW_AGREEMENT
        ),
        "People have not checked the suggestions yet.": is_unchecked(figures, *labels_of(figures)),
        **dict.fromkeys(_worse_in_audits(figures, details), True),
        **dict.fromkeys(_no_better_than_baseline(figures)[:1], True),
        **_about_classes(details),
        **dict.fromkeys(about_questions(details.questions), True),
    }
    if isinstance(figures, Status):
        concerns |= _about_age(figures) | _about_items(figures)
    found = [" ".join([*people, *["`alloop status` shows the names."] * (not named)])] if people else []
    found += [worded(words) for words, applies in concerns.items() if applies]
    return Answer("What needs your attention?", count(len(found), "thing") if found else "Nothing", found)


def _about_classes(details: Details) -> Concerns:
    unpredicted = [each.name for each in details.classes if each.is_unpredicted]
    weak = [each.name for each in details.classes if each.is_weak]
    unknown = sum(not (each.is_known or each.is_unpredicted) for each in details.classes)
    return {
        f"The model almost never predicts {listing(unpredicted, len(unpredicted))}.": unpredicted,
        f"The model is weakest on {listing(weak)}.": weak,
        f"There are too few labels to judge {count(unknown, 'class', 'classes')}.": unknown,
    }


def _about_age(status: Status) -> Concerns:
    # A certified data set does not need a newer model.
    if status.model_labels is None or (status.finish and status.finish.certified):
        return {}
    inputs = "the labels or the suggestions" if status.sources else "the labels"
    if status.model_is_stale:
        inputs += " or the questions" * bool(status.questions)
        return {f"The model is older than {inputs}: run `alloop retrain`.": True}
    is_old = bool(status.curve or status.test_labels) and not status.figures_are_current
    return {"The last scores are older than the labels: run `alloop retrain`.": is_old}


def _about_items(status: Status) -> Concerns:
    answered = status.train_labels + status.test_labels + status.skipped
    unsettled = status.finish.unsettled if status.finish and not status.finish.certified else 0
    open_cells = status.cells.open if status.cells else 0
    return {
        **{
            f"Round {batch.round} was cut off while being sent: run `alloop acquire`.": not batch.sent
            for batch in status.open_batches
        },
        f"The votes are tied on {count(status.tied, 'item')}: run `alloop review`.": status.tied,
        missing_answers(status.missing_second_answers): status.missing_second_answers,
        f"Excluding annotators left {count(status.to_send_again, 'item')} with no answer: run `alloop "
        "acquire`.": status.to_send_again,
        f"No class fits {count(status.no_class, 'item')}. A class may be missing.": status.no_class,
        f"Annotators skipped {count(status.skipped, 'item')}.": status.skipped > MANY_SKIPS * answered,
        f"The audit counts {count(unsettled, 'skipped or tied item')} as wrong, which costs further labels. "
        "`alloop withdraw --skipped` and `alloop review` ask again.": unsettled,
        f"The answered texts have {count(open_cells, 'open cell')}: run `alloop review`.": open_cells,
        f"Annotators have {count(status.out, 'item')} to answer.": status.out,
    }


def _worse_in_audits(figures: Figures, details: Details) -> Iterator[str]:
    """Describe each audit in which the model was right clearly less often than expected.

    The test set says what to expect. Without one, the target accuracy does, or else any mistake counts.
    """
    tested = (
        1 - details.deferral.risk_coverage[-1].risk if details.deferral else details.metrics.get("accuracy")
    )
    if tested is None and details.metrics:  # An F1 does not say how many whole answers are right.
        return
    expected = tested if tested is not None else figures.finish.target if figures.finish else 1.0
    for audit in figures.audits:
        if audit.wrong and audit.high is not None and audit.high < expected:
            beside = "" if tested is None else f", against {1 - tested:.0%} of the test items"
            yield (
                f"The audit of round {audit.round} found {audit.wrong / audit.answered:.0%} of the model's "
                f"answers wrong{beside}."
            )


def _no_better_than_baseline(figures: Figures) -> list[str]:
    if not (baseline := figures.baseline):
        return []
    return [
        f"The model is no better than always answering {baseline.answer!r}: its {metric_name(name)} is "
        f"{own:.1%} against {easy:.1%}."
        for name, easy in baseline.metrics.items()
        if easy and (own := figures.metrics.get(name, 1)) <= easy
    ]
