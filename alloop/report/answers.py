"""Answers the questions that users come with: how good, how far to go, and what needs attention.

`status`, `retrain` and the report's first screen all show these answers, so they are worded only here and in
the modules that this one calls.
"""

from dataclasses import dataclass, replace

from alloop.evaluation.stopping import FEW_TEST_ITEMS, NEGLIGIBLE, in_points
from alloop.nouns import worded
from alloop.report import finish, screening
from alloop.report.attention import attention
from alloop.report.content import GO_ON, Answer, Details, Figures, labels_of
from alloop.report.figures import finding_in_words
from alloop.report.questions import F1_OVER_CELLS, NO_TEST_SET
from alloop.report.saving import annotators_time, saving
from alloop.report.sources import UNCHECKED, is_unchecked
from alloop.report.team import noisy_labels
from alloop.results import Status
from alloop.wording import count, metric_name

HOW_GOOD = "How good is the model?"
ACCURACY_MEANS = "That is how often it gives the same answer as people, on items that it has not seen."
F1_MEANS = "This score falls both when the model misses something and when it finds something wrongly."


@dataclass(frozen=True)
class Answers:
    """The three answers that every view of a project leads with."""

    how_good: Answer
    how_far: Answer
    attention: Answer


def answers(figures: Figures, details: Details, *, named: bool = False) -> Answers:
    """Answer by the project's goal. `named` says whether annotators have their names, or only numbers."""
    found = figures.screening
    if found and (baseline := figures.baseline):
        # Only the F1 is compared, since always answering the positive class has a perfect recall.
        main = {name: score for name, score in baseline.metrics.items() if name == details.metric}
        figures = replace(figures, baseline=replace(baseline, metrics=main))
    how_good, how_far = _test_score(figures, details), _advice(figures, details)
    if figures.finish:
        how_good, how_far = finish.how_good(figures.finish), finish.how_far(figures.finish, details)
        if figures.questions and not labels_of(figures)[1]:
            how_good = replace(how_good, details=[*how_good.details, NO_TEST_SET])
    elif found and found.recall is not None:
        how_good = how_good if details.metrics else screening.how_much(found)
        how_far = screening.how_far(found, found.recall) if found.unread else how_far
    if (
        not figures.finish
    ):  # An audit of the model alone would seem to contradict a promise about the data set.
        how_good = replace(how_good, details=[*how_good.details, *map(finding_in_words, figures.audits)])
    return Answers(how_good.worded(), how_far.worded(), attention(figures, details, named=named))


def first_screen(status: Status, details: Details, *, named: bool) -> list[Answer]:
    """Return the report's cards, which add to the three answers what the labels have cost or saved."""
    lead = answers(status, details, named=named)
    if status.finish:
        people, model, saved = map(Answer.worded, finish.bill(status.finish, details))
        return [people, model, lead.how_good, saved, lead.how_far, lead.attention]
    words = (
        screening.screening_saving(status.screening, details) if status.screening else saving(status, details)
    )
    return [lead.how_good, Answer("What did the picks save?", *words).worded(), lead.how_far, lead.attention]


def dated(status: Status) -> str:
    """Say when the stored figures were measured, for a project whose labels have changed since."""
    when = f"on {status.figures_from}" if status.figures_from else "at the last training"
    inputs = "Labels or suggestions" if status.sources else "Labels"
    return worded(
        f"The curve, the gain and the advice were measured {when}, with "
        f"{count(status.model_labels or 0, 'training label')}. {inputs} have changed since, and "
        "`alloop retrain` brings them up to date."
    )


def _test_score(figures: Figures, details: Details) -> Answer:
    if not details.metrics:
        return Answer(HOW_GOOD, *_why_no_score(figures))
    score, noise = details.metrics[details.metric], noisy_labels(figures.annotators, figures.agreement)
    words = [noise] if noise else []
    if details.interval:
        low, high = (f"{end:.0%}" for end in details.interval)
        words = [f"The true figure is probably between {low} and {high}."]
        if noise:
            words = [f"{noise} Against such labels, it probably scores from {low} to {high}."]
    if (alone := figures.alone.get(details.metric)) is not None and figures.together:
        words.append(f"Without the suggestions, as when it is exported, the model scores {alone:.1%}.")
    if details.tested < FEW_TEST_ITEMS and isinstance(figures, Status):  # `retrain` has a note that says so.
        words.append(f"With only {count(details.tested, 'test label')}, the score is rough.")
    if figures.baseline and (easy := figures.baseline.metrics.get(details.metric)) and easy >= score / 2:
        words.append(f"Always answering {figures.baseline.answer!r} scores {easy:.0%}.")
    if details.metric == "accuracy":
        unit, meaning = "agreement" if noise else "right", ACCURACY_MEANS
    elif details.questions:
        cells = sum(each.cells for each in details.questions if each.f1)
        unit, meaning = f"{metric_name(details.metric)} over {count(cells, 'test cell')}", F1_OVER_CELLS
    else:
        unit, meaning = metric_name(details.metric), F1_MEANS
    return Answer(HOW_GOOD, f"{score:.1%} {unit}", words, explanation="" if noise else meaning)


def _why_no_score(figures: Figures) -> tuple[str, list[str]]:
    (training, tested), untrained = (
        labels_of(figures),
        isinstance(figures, Status) and figures.model_labels is None,
    )
    if is_unchecked(figures, training, tested):
        if untrained:
            return "No model yet", ["`alloop retrain` makes one from the suggestions.", UNCHECKED]
        return "Not checked", ["The model rests on suggestions only.", UNCHECKED]
    if untrained and training:
        return "No model yet", [f"`alloop retrain` makes one from the {count(training, 'training label')}."]
    if untrained:
        return "No model yet", ["One can be trained once the first labels are in."]
    why = "There are too few test labels for a score." if tested else "No test item has a label."
    return "Not known", [why]


def _advice(figures: Figures, details: Details) -> Answer:
    if isinstance(figures, Status) and not figures.unlabeled + figures.out:
        if figures.cells and figures.cells.open:
            left = f"People have seen every text, but left {count(figures.cells.open, 'open cell')}."
            return Answer(GO_ON, "Go on", [f"{left} `alloop review` asks about those."])
        return Answer(GO_ON, "Nothing is left", ["People have seen every item."])
    if not (outlook := figures.outlook):
        return Answer(GO_ON, "Go on", ["No curve shows yet what more labels would bring."])
    # While predictions are still changing, nobody would stop, so the objection is not needed yet.
    objections = [outlook.objection] if outlook.objection and outlook.settled else []
    if outlook.likely_gain is None:
        return Answer(GO_ON, "Go on", [*filter(None, [outlook.no_forecast]), *objections])
    time, gain = annotators_time(outlook.batch, details), in_points(outlook.likely_gain)
    forecast = f"By the curve's trend, the next {outlook.batch:,} labels{time} should add {gain}."
    if outlook.stop:
        return Answer(GO_ON, "You can stop", [forecast, "The model's predictions have settled."])
    if outlook.likely_gain < NEGLIGIBLE:
        unsure = "The model's predictions are not known to have settled."
        reason = f"There are under {FEW_TEST_ITEMS} test labels." if outlook.settled else unsure
        objections = [f"But do not stop yet. {outlook.objection or reason}"]
    return Answer(GO_ON, "Go on", [forecast, *objections])
