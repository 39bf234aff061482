"""Figures in words and cells, the same in the terminal and in the report."""

from alloop.evaluation.by_class import ClassResult
from alloop.evaluation.gain.verdict import says_nothing
from alloop.results import (
    Baseline,
    Compared,
    CurvePoint,
    Deferral,
    Estimate,
    GainEstimate,
    Simulated,
    SourceScore,
    StrategyResult,
)
from alloop.settings import as_toml
from alloop.store.names import Arm, PickedBy
from alloop.tasks.listing import Cell, Listing
from alloop.wording import count, duration, metric_name


def with_interval(estimate: CurvePoint | Estimate | None, *, signed: bool = False) -> str:
    """`88.1 (87.0, 89.2)`, in points."""
    if estimate is None:
        return ""
    style = "+.1f" if signed else ".1f"
    if estimate.low is None or estimate.high is None:
        return f"{100 * estimate.value:{style}}"
    return f"{100 * estimate.value:{style}} ({100 * estimate.low:{style}}, {100 * estimate.high:{style}})"


def by_budget(points: list[CurvePoint]) -> dict[tuple[int, int], dict[str, CurvePoint]]:
    """Each arm's point, by segment and label count."""
    budgets: dict[tuple[int, int], dict[str, CurvePoint]] = {}
    for point in points:
        budgets.setdefault((point.segment, point.labels), {})[point.arm] = point
    return budgets


def measured_cells(arms: dict[str, CurvePoint]) -> list[str]:
    """The active arm, the random arm and the gain, at one budget."""
    gap = arms.get(Arm.GAP)
    gain = "too few labels" if gap and says_nothing(gap.low, gap.high) else with_interval(gap, signed=True)
    return [with_interval(arms.get(Arm.ACTIVE)), with_interval(arms.get(Arm.RANDOM)), gain]


def estimated_random(points: list[CurvePoint], estimate: GainEstimate) -> tuple[float, float, float]:
    """Today's measured score less the estimated gain, and less each end of its interval."""
    score = [point.value for point in points if point.arm == Arm.ACTIVE][-1]
    value, low, high = (min(1, max(0, score - gain)) for gain in (estimate.gain, estimate.high, estimate.low))
    return value, low, high


def estimated_cells(points: list[CurvePoint], estimate: GainEstimate) -> list[str]:
    """A row to go under the measured ones."""
    gain = with_interval(Estimate(estimate.gain, estimate.low, estimate.high), signed=True)
    return ["(estimated)", f"{100 * estimated_random(points, estimate)[0]:.1f}", gain]


def deferral_listing(deferral: Deferral, meaning_of_right: str = "") -> Listing:
    # A metric of some of the items is missing from a row that keeps none of them.
    kept = dict.fromkeys(name for row in deferral.rows for name in row.kept)
    overall = dict.fromkeys(name for row in deferral.rows for name in row.overall)
    columns = ["to people", *map(metric_name, kept), *(f"overall {metric_name(name)}" for name in overall)]
    rows: list[list[Cell]] = [
        [f"{row.share:.0%}", *map(row.kept.get, kept), *map(row.overall.get, overall)]
        for row in deferral.rows
    ]
    caption = "Test scores on what the model keeps, and overall with people's answers counted right."
    return Listing(
        "If the most uncertain go to people", columns, rows, caption=f"{caption} {meaning_of_right}".strip()
    )


def classes_listing(classes: list[ClassResult], source: str) -> Listing:
    def cells(each: ClassResult) -> list[Cell]:
        scores: list[Cell] = [each.precision, each.recall, each.f1] if each.is_known else [None] * 3
        if each.is_unpredicted:
            return [*scores, "(almost never predicted)"]
        return [*scores, (each.taken_for or "") if each.is_known else "too few to tell"]

    rows: list[list[Cell]] = [[each.name, each.checked, *cells(each)] for each in classes]
    columns = ["class", "test labels", "right when said", "found", "F1", "often taken for"]
    return Listing("Results for each class", columns, rows, caption=f"Weakest first. {source}".strip())


def states_listing(states: dict[str, int]) -> Listing:
    rows: list[list[Cell]] = [[name, size] for name, size in states.items() if size]
    return Listing("Where the items stand", ["state", "items"], [*rows, ["all", sum(states.values())]])


def sources_listing(sources: list[SourceScore], labels: int | None, tested: int) -> Listing:
    metric = next((name for source in sources for name in source.metrics), "score")
    rows: list[list[Cell]] = [
        [
            s.name,
            s.items,
            f"{s.test_items:,} of {tested:,}",
            s.metrics.get(metric),
            s.model_metrics.get(metric),
        ]
        for s in sources
    ]
    columns = ["source", "items", "test items", f"its {metric_name(metric)}", "the model's"]
    caption = (
        "Both scores are on the test items that the source answers, so one that leaves out the hard ones "
        "looks better than it is."
        if any(s.test_items < tested for s in sources)
        else "Both scores are on all test items."
    )
    if labels:
        caption += (
            f" The model learnt from {count(labels, 'label')} and the suggestions, and reads only text."
        )
    return Listing("Suggestions", columns, rows, caption=caption)


def comparison_listing(compared: Compared) -> Listing:
    rows: list[list[Cell]] = [
        [
            as_toml(each.settings).replace("`", "") or "today's",
            each.score,
            with_interval(each.gain, signed=True),
            *(
                None if time is None else duration(time)
                for time in (each.training_seconds, each.reading_seconds)
            ),
        ]
        for each in compared.candidates
    ]
    columns = ["model", metric_name(compared.metric), "gain", "a fit", "the pool"]
    if compared.test_labels:
        basis = f"Scores are on {count(compared.test_labels, 'test label')}, as `retrain` would show them."
    elif compared.candidates[0].score is not None:
        basis = "Scores are from cross-validation on those labels, which are a random draw of the pool."
    else:
        basis = "There are too few test labels to show what new items would gain."
    caption = (
        f"{basis} Times are estimates for this machine. The pool is read once, and a `retrain` makes ten or "
        "more smaller fits for the curve."
    )
    return Listing(f"Models trained on {count(compared.labels, 'label')}", columns, rows, caption=caption)


def summary_listing(simulated: Simulated) -> Listing:
    rows: list[list[Cell]] = [
        [
            s.name,
            with_interval(s.curve[-1].score),
            with_interval(s.area),
            s.labels_to_match_random or _never(s),
        ]
        for s in simulated.strategies
    ]
    columns = [
        "strategy",
        f"at {simulated.strategies[0].curve[-1].labels:,} labels",
        "area",
        "labels to match random",
    ]
    caption = "The area is the mean score along the curve. "
    caption += "The last column is where a curve reaches random's best score."
    return Listing("Strategies", columns, rows, caption=caption)


def curves_listing(simulated: Simulated) -> Listing:
    rows: list[list[Cell]] = [
        [points[0].labels, *(with_interval(point.score) for point in points)]
        for points in zip(*(strategy.curve for strategy in simulated.strategies), strict=True)
    ]
    seeds = len(simulated.seeds)
    spread = f"the mean of {seeds} seeds, with 95% intervals over them" if seeds > 1 else "from one seed"
    title = f"Test {metric_name(simulated.metric)} in %, {spread}"
    return Listing(title, ["labels", *(strategy.name for strategy in simulated.strategies)], rows)


def simulated_verdicts(simulated: Simulated) -> list[str]:
    """A sentence or two for each strategy, losses included."""
    [random] = [strategy for strategy in simulated.strategies if strategy.name == PickedBy.RANDOM]
    return [_verdict(strategy, random) for strategy in simulated.strategies if strategy is not random]


def _never(strategy: StrategyResult) -> Cell:
    return "not reached" if strategy.labels_to_match_random is None else 0


def _verdict(strategy: StrategyResult, random: StrategyResult) -> str:
    last = strategy.curve[-1]
    gain, at = last.gain, f"At {count(last.labels, 'label')}, {strategy.name}"
    assert gain is not None
    if gain.low is None or gain.high is None:
        return (
            f"{at} differed from random by {100 * gain.value:+.1f} points. "
            "One seed cannot tell that from luck."
        )
    interval = f"95% interval {100 * gain.low:+.1f} to {100 * gain.high:+.1f}"
    text = f"{at} cannot be told from random ({100 * gain.value:+.1f} points, {interval})."
    if gain.low > 0 or gain.high < 0:
        outcome = "beat" if gain.low > 0 else "lost to"
        text = f"{at} {outcome} random by {abs(100 * gain.value):.1f} points ({interval})."
    if gain.low > 0 and strategy.labels_to_match_random and random.labels_to_match_random:
        text += f" It reached random's best score with {strategy.labels_to_match_random:,} labels, "
        text += f"where random needed {random.labels_to_match_random:,}."
    if by_words := strategy.gain_at_equal_words:
        text += f" At equal words, its gain was {with_interval(by_words, signed=True)} points."
    losses = [f"{p.labels:,}" for p in strategy.curve[:-1] if p.gain and (p.gain.high or 0) < 0]
    return text + (f" It was behind random at {', '.join(losses)} labels." if losses else "")


def scores_in_words(metrics: dict[str, float]) -> str:
    return ", ".join(f"{metric_name(name)} {value:.1%}" for name, value in metrics.items())


def baseline_in_words(baseline: Baseline) -> str:
    return f"Always answering {baseline.answer!r} scores {scores_in_words(baseline.metrics)}."
