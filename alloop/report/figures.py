"""Turns results into the sentences and tables that the terminal and the report share."""

import pandas as pd

from alloop import results
from alloop.evaluation.by_class import ClassResult
from alloop.evaluation.gain.verdict import brief_verdict, says_nothing
from alloop.nouns import worded
from alloop.results import CurvePoint, Estimate
from alloop.settings import as_toml
from alloop.store.names import Arm, PickedBy
from alloop.tasks.listing import Cell, Listing
from alloop.wording import count, duration, metric_name


def with_interval(estimate: CurvePoint | Estimate | None, *, signed: bool = False) -> str:
    """Format a score in points with its interval, as in `88.1 (87.0, 89.2)`."""
    if estimate is None:
        return ""
    style = "+.1f" if signed else ".1f"
    if estimate.low is None or estimate.high is None:
        return f"{100 * estimate.value:{style}}"
    return f"{100 * estimate.value:{style}} ({100 * estimate.low:{style}}, {100 * estimate.high:{style}})"


def by_budget(points: list[CurvePoint]) -> dict[tuple[int, int], dict[str, CurvePoint]]:
    """Group the curve's points by their segment and number of labels, and then by their arm."""
    budgets: dict[tuple[int, int], dict[str, CurvePoint]] = {}
    for point in points:
        budgets.setdefault((point.segment, point.labels), {})[point.arm] = point
    return budgets


def measured_cells(arms: dict[str, CurvePoint]) -> list[str]:
    """Format the active arm, the random arm and the gain, at one number of labels."""
    gap = arms.get(Arm.GAP)
    gain = (
        worded("too few labels")
        if gap and says_nothing(gap.low, gap.high)
        else with_interval(gap, signed=True)
    )
    return [with_interval(arms.get(Arm.ACTIVE)), with_interval(arms.get(Arm.RANDOM)), gain]


def estimated_random(points: list[CurvePoint], estimate: results.GainEstimate) -> tuple[float, float, float]:
    """Estimate random's score and interval, by taking the estimated gain off the last measured score."""
    score = [point.value for point in points if point.arm == Arm.ACTIVE][-1]
    value, low, high = (min(1, max(0, score - gain)) for gain in (estimate.gain, estimate.high, estimate.low))
    return value, low, high


def estimated_cells(points: list[CurvePoint], estimate: results.GainEstimate) -> list[str]:
    """Format the estimate as a row to go under the measured rows."""
    gain = with_interval(Estimate(estimate.gain, estimate.low, estimate.high), signed=True)
    return ["(estimated)", f"{100 * estimated_random(points, estimate)[0]:.1f}", gain]


def gain_in_a_sentence(figures: results.Measurements) -> str | None:
    """Sum up the verdict. A project with a target accuracy is not told that it lacks a comparison."""
    if not figures.verdict:
        return None
    lacking = None if figures.finish else "Too few labels can be compared yet to tell the picks from random."
    words = brief_verdict(pd.DataFrame([*map(vars, figures.curve)]), figures.estimate) or lacking
    return words and worded(words)


def deferral_listing(deferral: results.Deferral, meaning_of_right: str = "") -> Listing:
    # A metric that covers only some items is missing from a row in which the model keeps none of those.
    kept = dict.fromkeys(name for row in deferral.rows for name in row.kept)
    overall = dict.fromkeys(name for row in deferral.rows for name in row.overall)
    columns = ["to people", *map(metric_name, kept), *(f"overall {metric_name(name)}" for name in overall)]
    rows: list[list[Cell]] = [
        [f"{row.share:.0%}", *map(row.kept.get, kept), *map(row.overall.get, overall)]
        for row in deferral.rows
    ]
    caption = (
        "The test scores are for the items that the model keeps. The overall scores cover all items, and "
        f"count people's answers as right. {meaning_of_right}"
    )
    return Listing(worded("If the most uncertain items go to people"), columns, rows, caption=caption.strip())


def classes_listing(classes: list[ClassResult], source: str) -> Listing:
    def cells(each: ClassResult) -> list[Cell]:
        scores: list[Cell] = [each.precision, each.recall, each.f1] if each.is_known else [None] * 3
        if each.is_unpredicted:
            return [*scores, "(almost never predicted)"]
        return [*scores, (each.taken_for or "") if each.is_known else "too few to tell"]

    tested = any(each.checked for each in classes)
    rows: list[list[Cell]] = [[each.name, *[each.checked] * tested, *cells(each)] for each in classes]
    columns = ["class", *["test labels"] * tested, "precision", "recall", "F1", "often mistaken for"]
    caption = (
        "The weakest classes come first. Precision is how often the model is right when it predicts a class. "
        f"Recall is how much of the class it finds. {source}"
    )
    return Listing("Results for each class", columns, rows, caption=caption.strip())


def states_listing(status: results.Status) -> Listing:
    unsent = "left to the model" if status.finish and status.finish.certified else "not sent yet"
    states = {
        "labelled for training": status.train_labels,
        "labelled for testing": status.test_labels,
        "labelled, and in neither": status.other_labels,
        "answered only by excluded annotators": status.to_send_again,
        "held back on a tie": status.tied,
        "fit no class": status.no_class,
        "skipped": status.skipped,
        "with annotators": status.out,
        unsent: status.unlabeled - status.to_send_again,
    }
    rows: list[list[Cell]] = [[worded(name), size] for name, size in states.items() if size]
    return Listing(
        worded("Where the items stand"), ["state", "items"], [*rows, ["all", sum(states.values())]]
    )


def comparison_listing(compared: results.Compared) -> Listing:
    rows: list[list[Cell]] = []
    for each in compared.candidates:
        name = as_toml(each.settings).replace("`", "") or "current"
        times = [None if s is None else duration(s) for s in (each.training_seconds, each.reading_seconds)]
        rows.append([name, each.score, with_interval(each.gain, signed=True), *times])
    columns = ["model", metric_name(compared.metric), "gain", "training", "encoding"]
    if compared.test_labels:
        basis = f"Scores are on {count(compared.test_labels, 'test label')}, as `retrain` would show them."
    elif compared.candidates[0].score is not None:
        basis = "Scores are from cross-validation on those labels, which are a random draw of the pool."
    else:
        basis = "There are too few test labels to show what new items would gain."
    caption = (
        f"{basis} The times are estimates for this machine. The pool is encoded once. The training time is "
        "for one model, and `retrain` also trains ten or more smaller ones for the curve."
    )
    return Listing(f"Models trained on {count(compared.labels, 'label')}", columns, rows, caption=caption)


def summary_listing(simulated: results.Simulated) -> Listing:
    rows: list[list[Cell]] = []
    for each in simulated.strategies:
        needed = "not reached" if each.labels_to_match_random is None else each.labels_to_match_random
        rows.append([each.name, with_interval(each.curve[-1].score), with_interval(each.area), needed])
    labels = simulated.strategies[0].curve[-1].labels
    columns = ["strategy", f"at {labels:,} labels", "area", "labels to match random"]
    caption = (
        "The area is the mean score along the curve. The last column is the number of labels with which a "
        "strategy reaches the best score of random picks."
    )
    return Listing("Strategies", columns, rows, caption=caption)


def curves_listing(simulated: results.Simulated) -> Listing:
    rows: list[list[Cell]] = [
        [points[0].labels, *(with_interval(point.score) for point in points)]
        for points in zip(*(strategy.curve for strategy in simulated.strategies), strict=True)
    ]
    seeds = len(simulated.seeds)
    spread = f"the mean of {seeds} seeds, with 95% intervals over them" if seeds > 1 else "from one seed"
    title = f"Test {metric_name(simulated.metric)} in %, {spread}"
    return Listing(title, ["labels", *(strategy.name for strategy in simulated.strategies)], rows)


def simulated_verdicts(simulated: results.Simulated) -> list[str]:
    """Say how each strategy did against random picks, including where it lost."""
    [random] = [strategy for strategy in simulated.strategies if strategy.name == PickedBy.RANDOM]
    return [worded(_verdict(strategy, random)) for strategy in simulated.strategies if strategy is not random]


def _verdict(strategy: results.StrategyResult, random: results.StrategyResult) -> str:
    last = strategy.curve[-1]
    gain, at = last.gain, f"At {count(last.labels, 'label')}, {strategy.name}"
    assert gain is not None
    if gain.low is None or gain.high is None:
        return (
            f"{at} differed from random by {100 * gain.value:+.1f} points. "
            "With only one seed, that may be due to chance."
        )
    interval = f"95% interval {100 * gain.low:+.1f} to {100 * gain.high:+.1f}"
    text = f"{at} showed no clear difference from random ({100 * gain.value:+.1f} points, {interval})."
    if gain.low > 0 or gain.high < 0:
        outcome = "beat" if gain.low > 0 else "lost to"
        text = f"{at} {outcome} random by {abs(100 * gain.value):.1f} points ({interval})."
    if gain.low > 0 and strategy.labels_to_match_random and random.labels_to_match_random:
        text += f" It reached random's best score with {strategy.labels_to_match_random:,} labels, "
        text += f"where random needed {random.labels_to_match_random:,}."
    if by_words := strategy.gain_at_equal_words:
        text += f" For an equal number of words, its gain was {with_interval(by_words, signed=True)} points."
    losses = [f"{p.labels:,}" for p in strategy.curve[:-1] if p.gain and (p.gain.high or 0) < 0]
    return text + (f" It was behind random at {', '.join(losses)} labels." if losses else "")


def scores_in_words(metrics: dict[str, float]) -> str:
    return ", ".join(f"{metric_name(name)} {value:.1%}" for name, value in metrics.items())


def baseline_in_words(baseline: results.Baseline) -> str:
    return f"Always answering {baseline.answer!r} scores {scores_in_words(baseline.metrics)}."


def finding_in_words(finding: results.AuditFinding) -> str:
    """Say how often the model was right in an audit."""
    audit = f"audit of {'a file' if finding.of == 'file' else 'the unlabeled pool'} (round {finding.round})"
    missing = finding.asked - finding.answered
    rest = (
        f" Another {count(missing, 'item is', 'items are')} unanswered, skipped or tied." if missing else ""
    )
    if finding.wrong is None:
        return (
            f"The {audit} has {count(finding.answered, 'answer')}. "
            f"`alloop retrain` compares the model with them.{rest}"
        )
    return (
        f"In the {audit}, the model got {finding.wrong:,} of {count(finding.answered, 'item')} wrong: "
        f"{1 - finding.wrong / finding.answered:.1%} right "
        f"(95% interval {finding.low:.0%} to {finding.high:.0%}).{rest}"
    )
