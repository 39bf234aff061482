"""What the verbs return. `--json` prints these, field for field."""

import pkgutil
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True)
class Result:
    notes: list[str] = field(default_factory=list)
    """Things worth knowing that did not stop the work."""

    def _repr_html_(self) -> str:
        """For a notebook. What shows results depends on them, and so is looked up only now."""
        return str(pkgutil.resolve_name("alloop.report.notebook:as_html")(self))


class _Batched:
    @cached_property
    def frame(self) -> "pd.DataFrame":
        """The batch, to fill in and `pull`."""
        raise AttributeError(
            'This batch was not asked for with `to="frame"`. `Project.batch()` gives any open one.'
        )


@dataclass(frozen=True)
class Added(Result):
    rows: int  # new ids
    items: int  # new distinct items; the other new rows are copies
    labels: int
    known_rows: int
    blank_rows: int
    suggestions: int = 0


@dataclass(frozen=True)
class Pick:
    id: str
    text: str
    score: float | None
    prediction: str | None


@dataclass(frozen=True)
class Acquired(Result, _Batched):
    round: int
    count: int
    picked_by: dict[str, int]
    select: str | None  # how the strategy's picks were chosen from its scores
    top: list[Pick]
    sent_to: str | None  # None after a dry run


@dataclass(frozen=True)
class Searched(Result, _Batched):
    items: list[Pick]  # best first
    matches: int | None  # of a pattern, among all that was searched
    round: int | None
    sent_to: str | None


@dataclass(frozen=True)
class AuditFinding:
    round: int  # the audit's first
    of: str  # `file` or `pool`
    asked: int
    answered: int
    wrong: int | None  # of those, by the current model. None until a `retrain` has compared them
    low: float | None  # a 95% interval for the share that is right
    high: float | None


@dataclass(frozen=True)
class Pulled(Result):
    new: int
    changed: int
    removed: int
    skipped: int
    out: int  # still waiting for an answer
    no_class: int = 0
    audits: list[AuditFinding] = field(default_factory=list)  # those that these answers changed


@dataclass(frozen=True)
class CurvePoint:
    segment: int
    labels: int
    arm: str
    metric: str
    value: float
    low: float
    high: float
    model_picks: int
    cold_start_picks: int
    overlap: float
    test_items: int
    words: int | None = None  # in this arm's labels, for a task that is paid by the word


@dataclass(frozen=True)
class GainEstimate:
    labels: int  # training labels at the `retrain` that made this estimate
    gain: float  # over the mean random campaign of that size, in the curve's metric
    low: float  # a 95% interval
    high: float
    random_labels: int | None  # a rough guess at what random needs for this score; None without a gain
    test_labels: int | None = None  # spent from the pool on measuring; 0 with the user's own test set
    # A 95% range for the labels saved: what random needs for this score, less `labels` and `test_labels`.
    saved_low: int | None = None  # may be negative. None in an estimate that was stored without a range
    saved_high: int | None = None  # None where the range has no upper end


@dataclass(frozen=True)
class Baseline:
    answer: str  # the commonest among the test items, or the positive class
    metrics: dict[str, float]  # of always giving it


@dataclass(frozen=True)
class Found:
    read: int
    found: int


@dataclass(frozen=True)
class Screening:
    positive: str
    found: int
    read: int
    unread: int
    recall: float | None  # a lower bound, once batches are picked by relevance
    confidence: float
    progress: list[Found]
    statement: str


@dataclass(frozen=True)
class SourceScore:
    name: str
    items: int  # that it suggests an answer for
    test_items: int  # of those, which both scores are on
    metrics: dict[str, float]
    model_metrics: dict[str, float]  # empty until `retrain`


@dataclass(frozen=True)
class Outlook:
    batch: int
    likely_gain: float | None  # from another batch of that size; None where the curve cannot tell
    changed: float | None  # the share of test predictions that the last batch changed
    settled: bool
    stop: bool
    advice: str
    objection: str | None = None  # a reason to go on that the score cannot show
    no_forecast: str | None = None  # why `likely_gain` is None


@dataclass(frozen=True)
class CurveMark:
    labels: int
    words: str


@dataclass(frozen=True)
class DeferralRow:
    share: float  # of the test items, the most uncertain, that go to people
    kept: dict[str, float]  # the metrics on the rest
    overall: dict[str, float]  # on all, with people's answers counted right


@dataclass(frozen=True)
class RiskPoint:
    coverage: float
    risk: float  # the share of the kept items that are wrong


@dataclass(frozen=True)
class Deferral:
    rows: list[DeferralRow]
    risk_coverage: list[RiskPoint]


class Concern(StrEnum):
    """Why an annotator stands out."""

    MODELS = "models"  # their answers fit models of other people's answers badly
    COLLEAGUES = "colleagues"  # they disagree with those who answered the same items
    SUGGESTIONS = "suggestions"  # they keep nearly every suggestion


@dataclass(frozen=True)
class Judgement:
    """An annotator beside models that never saw their labels."""

    labels: int  # that were judged
    match: float  # the share of them that match the models' answers; for sets, the mean F1
    expected: float  # what their colleagues reach on items as hard
    concern: Concern | None


@dataclass(frozen=True)
class Annotator:
    name: str
    labels: int
    skipped: int
    median_seconds: float | None
    accepted: float | None  # the share of the offered answers that they submitted unchanged
    agreement: float | None  # with others who answered the same items
    judged: Judgement | None = None  # at the last `retrain`
    stands_out: Concern | None = None
    colleagues_agree: float | None = None  # with each other, if this person stands out from that
    excluded: bool = False


@dataclass(frozen=True)
class Agreement:
    items: int  # that several people answered
    share: float  # of pairs of their answers that match; for sets, their mean F1
    alpha: float | None  # Krippendorff's, for classes


@dataclass(frozen=True, kw_only=True)
class Measurements:
    """What both `retrain` and `status` say of the model, the annotators and the project's goal."""

    metrics: dict[str, float]
    curve: list[CurvePoint]
    marks: list[CurveMark]
    verdict: str | None
    outlook: Outlook | None
    estimate: GainEstimate | None
    baseline: Baseline | None
    sources: list[SourceScore]
    audits: list[AuditFinding]
    annotators: list[Annotator]
    agreement: Agreement | None
    screening: Screening | None = None  # under the goal of finding a rare class


@dataclass(frozen=True)
class Retrained(Result, Measurements):
    pulled: Pulled | None
    labels: int
    test_items: int
    deferral: Deferral | None


@dataclass(frozen=True)
class OpenBatch:
    round: int
    to: str
    sent: bool
    count: int
    answered: int
    review: bool


@dataclass(frozen=True)
class Status(Result, Measurements):
    task: str
    classes: list[str]
    rows: int
    items: int
    train_labels: int
    test_labels: int
    unlabeled: int
    out: int
    skipped: int
    tied: int
    disputed: int
    rounds: int
    open_batches: list[OpenBatch]
    model_labels: int | None  # None until a model is trained
    model_is_stale: bool
    next_step: str
    no_class: int = 0  # items that fit none of the classes
    other_labels: int = 0  # neither trained nor tested on, such as an audit's
    no_estimate: str | None = None  # why the last `retrain` gave no `estimate`
    figures_from: str | None = None  # the date of that `retrain`, which made the scores, curve and estimate
    figures_are_current: bool = True  # false once training or test labels have changed since then
    to_send_again: int = 0  # of the unlabeled items, those that only excluded annotators have answered
    missing_second_answers: int = 0  # items that went to several people, of whom not all have answered


@dataclass(frozen=True)
class Rule:
    """How a routing parts items, for `Predictor.predict` to do the same."""

    of: str  # what was routed: a `file` or the `pool`
    score: str  # `uncertainty`, `positive` under a target of recall, or a strategy's name
    at_most: float | None  # the highest score of an automatic item. None if there is no limit
    model: str | None  # identifies the trained model that it holds for


@dataclass(frozen=True, kw_only=True)
class Routed(Result):
    auto: int  # rows, copies included
    human: int
    target: float | None = None
    confidence: float
    certified: bool | None  # None where no target was set
    threshold: float | None  # the highest score of an automatic item. None under a target of recall
    test_items: int = 0  # independent ones, which the guarantee rests on
    most_errors: int | None  # for the pool: wrong labels in the finished data set
    certifiable: float | None  # after a failure: a lower target that passes
    more_test_labels: int | None  # after a failure: about how many would help
    statement: str
    batch: Acquired | None
    basis: str | None = None  # of the promise, if one is made: alloop's `draw`, your `word`, or an `audit`
    audit_items: int | None = None  # about how many `--audit` would draw, where that is offered
    target_recall: float | None = None  # in place of `target`. `most_errors` then counts missed positives
    assumed: bool = False  # whether the statement rests on `trust`. It is then never `certified`
    rule: Rule | None = None  # None if no item is automatic
    audits: list[AuditFinding] = field(default_factory=list)  # of what was routed


@dataclass(frozen=True)
class Doubt:
    id: str
    text: str
    reason: str
    answers: list[str]
    prediction: str | None


@dataclass(frozen=True)
class Reviewed(Result, _Batched):
    doubts: list[Doubt]  # most doubtful first
    round: int | None
    sent_to: str | None


@dataclass(frozen=True)
class Withdrawn(Result):
    items: int
    pulled: Pulled | None


@dataclass(frozen=True)
class Removed(Result):
    ids: list[str]  # with those of the copies
    labels: int


@dataclass(frozen=True)
class ClassCounts(Result):
    classes: dict[str, int]  # each one's labeled items


@dataclass(frozen=True)
class Watched(Result):
    reason: str  # why it stopped: budget, target, recall, advice or pool
    batches: int
    status: Status


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None  # a 95% interval over the seeds; None with only one
    high: float | None


@dataclass(frozen=True)
class SimulatedPoint:
    labels: int
    score: Estimate
    gain: Estimate | None  # over random, paired by seed
    words: int | None = None  # in those labels, for a task that is paid by the word


@dataclass(frozen=True)
class StrategyResult:
    name: str
    curve: list[SimulatedPoint]
    area: Estimate
    labels_to_match_random: int | None  # to reach its best score; None if never
    gain_at_equal_words: Estimate | None = None  # at the most that both it and random had


@dataclass(frozen=True)
class Simulated(Result):
    metric: str
    seeds: list[int]
    strategies: list[StrategyResult]
    folder: str
    example: str  # the first run's project, within the folder


@dataclass(frozen=True)
class Candidate:
    settings: dict[str, Any]  # to change, by their dotted names. Empty for today's model
    score: float | None  # on new items. None if it cannot be used, or no labels can show that
    gain: Estimate | None  # over today's model, paired on the items
    training_seconds: float | None  # for one fit on all the labels
    reading_seconds: float | None  # for the pool, the first time


@dataclass(frozen=True)
class Compared(Result):
    metric: str
    labels: int
    candidates: list[Candidate]
    best: dict[str, Any]  # the settings to change
    advice: str
    test_labels: int = 0  # that the scores are on. With 0, any scores are from cross-validation


@dataclass(frozen=True)
class Checked(Result):
    device: str
    threads: int
    encoder: str
    precision: str
    texts_per_second: float
    cpu_texts_per_second: float  # in float32, which the next three compare with
    least_cosine: float
    same_predictions: float
    agrees: bool


@dataclass(frozen=True)
class Reported(Result):
    html: str
    curve: str | None
