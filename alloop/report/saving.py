"""Says on the report's first screen how many labels the picks saved, compared with random picks."""

from alloop.evaluation.gain.verdict import saved_range, saving_in_words
from alloop.report.content import Details
from alloop.results import GainEstimate, Status
from alloop.wording import count, duration


def saving(status: Status, details: Details) -> tuple[str, list[str]]:
    """Return the card's headline and sentences. A figure in the headline is the low end of its range."""
    if not (estimate := status.estimate):
        return "Not estimated", [_why_no_estimate(status)]
    words = [_gain_in_words(estimate), saving_in_words(estimate)]
    if (saved := saved_range(estimate)) is None:
        return "Not estimated", words
    low, high = saved
    if low > 0:
        untimed = [] if details.seconds else ["No times were recorded, so the saving is not given in hours."]
        return at_least(low, details), words + untimed
    return "Nothing" if high is not None and high <= 0 else "Not shown yet", words


def annotators_time(labels: int, details: Details) -> str:
    return f" ({duration(labels * details.seconds)} of annotators' time)" if details.seconds else ""


def at_least(saved: int, details: Details) -> str:
    return f"At least {count(saved, 'label')}{annotators_time(saved, details)}"


def _gain_in_words(estimate: GainEstimate) -> str:
    low, high = (f"{abs(100 * end):.1f}" for end in (estimate.low, estimate.high))
    if estimate.low > 0:
        gain = f"{low} to {high} points better"
    elif estimate.high < 0:
        gain = f"{high} to {low} points worse"
    else:
        gain = f"between {low} points worse and {high} points better"
    return f"At {estimate.labels:,} labels, the model is {gain} than with random picks."


def _why_no_estimate(status: Status) -> str:
    if status.no_estimate:
        return status.no_estimate[0].upper() + status.no_estimate[1:]
    if status.model_labels is None:
        return "No model has been trained yet."
    if not status.test_labels:
        return "No test item has a label yet, so there is no score to compare."
    return "The saving has not been estimated for this model. `alloop retrain` does that."
