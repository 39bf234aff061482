"""The results that the methods of `Project` return. `--json` prints them, field for field.

Scores and shares are fractions from 0 to 1. `low` and `high` are the ends of a 95% interval.
"""

import pkgutil
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

SURE_CELL = 0.9  # In a table of questions, a cell with at least this confidence is called sure.


@dataclass(frozen=True, kw_only=True)
class Result:
    notes: list[str] = field(default_factory=list)
    """Things worth knowing that did not stop the work."""

    @cached_property
    def nouns(self) -> dict[str, str]:
        """The task's own nouns, kept so that a notebook can word the result later. They are not a field."""
        return {}

    def _repr_html_(self) -> str:
        """Show the result in a notebook. The code for that imports this module, so it is looked up late."""
        return str(pkgutil.resolve_name("alloop.report.notebook:as_html")(self))


class _Batched:
    @cached_property
    def frame(self) -> "pd.DataFrame":
        """The batch as a data frame, to fill in and `pull`."""
        raise AttributeError(
            'This batch was not asked for with `to="frame"`. Call `Project.batch()` to get it.'
        )


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. In a simulation, the interval is over the seeds."""

    value: float
    low: float | None  # None if there is only one seed
    high: float | None


@dataclass(frozen=True)
class CellCounts:
    """The cells of some answered texts, in a table of questions. There, every other count is of texts."""

    texts: int
    filled: int  # the cells that people have answered, if only with "No answer"
    answerable: int  # the filled cells that have words from their text
    open: int  # the cells that nobody has answered


@dataclass(frozen=True)
class Added(Result):
    """What `init` or `add` brought into the project."""

    rows: int  # the rows with a new id
    items: int  # the new distinct items. The other new rows are copies
    labels: int
    known_rows: int  # the rows whose id the project already had
    blank_rows: int  # the rows with no text
    suggestions: int = 0
    cells: CellCounts | None = None  # those of the `labels`, in a table of questions


@dataclass(frozen=True, kw_only=True)
class Suggested(Result):
    """What `suggest` asked a language model, or in a dry run what it would ask."""

    source: str  # the name that the answers are kept under
    requests: int  # one for each item, and one for each second completion that an item needed
    asked_about: dict[str, int]  # the requests by kind of item: `training`, `test`, `audit` or `pool`
    left: int  # the items that a further run would ask about
    sent_to: str | None = None  # the server's address. None after a dry run
    answers: int = 0  # the requests that gave a valid answer
    unusable: int = 0  # the requests that gave none, or that did not fit the model's context
    failed: int = 0  # the requests that met a temporary error, and that a further run makes again
    tokens_in: int = 0  # as the server counted them
    tokens_out: int = 0
    estimated_tokens: int | None = None  # in a dry run, about how many tokens all the prompts have
    prompt: list[dict[str, str]] = field(default_factory=list)  # in a dry run, the first request's messages


@dataclass(frozen=True)
class Pick:
    """An item that `acquire` picked or `search` found."""

    id: str
    text: str
    score: float | None  # the strategy's score, or how well the item matches a search
    prediction: str | None  # the model's answer, if a model picked the item


@dataclass(frozen=True)
class Acquired(Result, _Batched):
    """A batch that was picked."""

    round: int
    count: int  # the items in the batch
    picked_by: dict[str, int]  # the number of items for each strategy or other reason
    select: str | None  # the selection that chose among the strategy's high scores
    top: list[Pick]  # the first few picks
    sent_to: str | None  # a file or a Label Studio address. None after a dry run


@dataclass(frozen=True)
class Searched(Result, _Batched):
    """The items that `search` found."""

    items: list[Pick]  # best first
    matches: int | None  # the number of items that match a pattern. None for another kind of search
    round: int | None  # None unless the items were sent as a batch
    sent_to: str | None


@dataclass(frozen=True)
class UnlikeGroup:
    """Items of a file, or of the pool, that resemble each other and are unlike anything labelled."""

    items: int  # an estimate from a sample. It tends to be low, since only the clear cases are counted
    share: float  # the same, as a share of the file's rows or of the pool's unlabeled items
    keywords: list[str]  # words that are common in the group, and rare in the labelled items
    examples: list[Pick]  # the most typical items
    called: dict[str, float]  # the model's commonest answers, with their shares. Empty without a model
    to_send: list[str]  # the keys of the items that a batch takes from the group


@dataclass(frozen=True)
class AuditFinding:
    """How the current model did on the answered items of an audit."""

    round: int  # the round in which the audit was first sent
    of: str  # what the audit was drawn from: a `file` or the `pool`
    asked: int  # the items that were drawn
    answered: int
    wrong: int | None  # the answered items that the model gets wrong. None until it was compared
    low: float | None  # the interval for the share that the model gets right
    high: float | None


@dataclass(frozen=True)
class Pulled(Result):
    """What `pull` changed. Each number counts items."""

    new: int  # got their first label
    changed: int  # got a different label
    removed: int  # lost their label
    skipped: int
    out: int  # are still waiting for an answer
    no_class: int = 0  # were found to fit none of the classes
    audits: list[AuditFinding] = field(default_factory=list)  # the audits that these answers changed
    cells: CellCounts | None = None  # those of the `new` texts, in a table of questions


@dataclass(frozen=True)
class CurvePoint:
    """The test score of one arm of the curve, at one number of training labels."""

    segment: int  # a large addition to the pool starts a new segment
    labels: int
    arm: str  # `active`, `random`, or `gap` for their difference
    metric: str
    value: float
    low: float
    high: float
    model_picks: int  # how many of the active arm's labels a model picked
    cold_start_picks: int  # how many of them were picked before there was a model
    overlap: float  # the share of the active arm's own labels that the random arm has too
    test_items: int
    words: int | None = None  # the words in this arm's items, for a task that is paid by the word


@dataclass(frozen=True)
class GainEstimate:
    """The gain over random picks at the full number of labels, by extrapolating the random arm."""

    labels: int  # the training labels at the `retrain` that made this estimate
    gain: float  # in the curve's metric, over the mean random campaign with as many labels
    low: float
    high: float
    random_labels: int | None  # a rough guess at what random picks need for this score. None without a gain
    test_labels: int | None = None  # the test labels taken from the pool. 0 with the user's own test set
    # A 95% range for the labels saved: those that random picks need, minus `labels` and `test_labels`.
    saved_low: int | None = None  # negative for a loss. None if the estimate was stored without a range
    saved_high: int | None = None  # None if the range has no upper end


@dataclass(frozen=True)
class Baseline:
    """The test scores of always giving the same answer, which a model has to beat."""

    answer: str  # the commonest answer among the test items, or the positive class
    metrics: dict[str, float]


@dataclass(frozen=True)
class Calibration:
    """The model's confidence in some test cells, beside how often it is right in them."""

    cells: int
    confidence: float  # the mean
    right: Estimate  # the share that is an exact match, or that reaches the setting `min_f1`


class QuestionConcern(StrEnum):
    """Why a question needs attention. Each is named only if the test cells are enough to show it."""

    BASELINE = "baseline"  # the model is hardly better than always saying "No answer"
    BEHIND = "behind"  # its F1, or its F1 where there is an answer, is far under the other questions'
    TOO_SURE = "too sure"  # its mean confidence is well above the share of its cells that are right
    SURE_CELLS_WRONG = "sure cells wrong"  # the same holds among its sure cells


@dataclass(frozen=True)
class QuestionScore:
    """The test scores of one question of a table. They are None if there are no cells to measure them on."""

    name: str
    cells: int  # the test cells that people have filled
    answerable: int  # how many of those have an answer
    f1: Estimate | None = None  # also None if the model is older than the question or its test cells
    answerable_f1: Estimate | None = None
    baseline: float | None = None  # the F1 of always saying "No answer"
    calibration: Calibration | None = None  # in all the test cells
    sure: Calibration | None = None  # in those with a confidence of at least `SURE_CELL`
    concerns: list[QuestionConcern] = field(default_factory=list)


@dataclass(frozen=True)
class Found:
    """The number of positives that had been found after reading some number of items."""

    read: int
    found: int


@dataclass(frozen=True)
class Screening:
    """How far the search for the positive class has come."""

    positive: str  # the name of the class
    found: int
    read: int
    unread: int
    recall: float | None  # a lower bound on the share found. None until batches are picked by relevance
    confidence: float  # the confidence level of that bound
    progress: list[Found]  # points for a plot
    statement: str  # these figures in words


class FinishStep(StrEnum):
    """What the next batch of a project with a target accuracy is for."""

    TEACH = "teach"  # its items are those that the model would learn most from
    AUDIT = "audit"  # they are drawn at random, to bound the model's mistakes
    HAND_OVER = "hand over"  # they are those that the model is likeliest to have wrong
    REVIEW = "review"  # only open cells keep a table from being certified, and `review` sends those


@dataclass(frozen=True)
class FinishPoint:
    """How good the data set would have been at one `retrain`, if the model had labelled all that was left."""

    labels: int  # the items that people had answered
    expected: float  # an estimate of the share that is right
    promised: float | None  # the share that an audit showed to be right at least. None before an audit


@dataclass(frozen=True, kw_only=True)
class Finish:
    """How far a project with a target accuracy has come. The counts are of the pool's distinct items."""

    target: float
    confidence: float  # the confidence level of the promise
    certified: bool  # whether the finished data set is at least `target` right
    labels_left: int | None  # an estimate, with the items that are out. None until there is a model
    step: FinishStep | None  # None if there is nothing to send
    next_batch: int = 0  # a good size for the next batch
    items: int
    by_people: int  # the items that people have answered, including those that are `left_out`
    # `by_people`, by why an item was labelled: `given` in a file, `test`, or the value of a `FinishStep`.
    spent: dict[str, int]
    by_model: int  # the other items. Once the set is certified, the model labels all of them
    left_out: int  # skipped, tied or of no class, and so not in the finished data set
    unsettled: int = 0  # the audit's skipped or tied items, which count as wrong until they have a label
    incomplete: int = 0  # a table's texts in `by_people` that have open cells, and so count as wrong
    expected: float | None  # an estimate of the share that is right, if the model labelled the rest now
    promised: float | None  # the share that is right at least. None until an audit is answered
    most_errors: int | None  # the same promise, as a number of wrong labels
    model_accuracy: float | None  # an estimate for the model's labels alone, about which nothing is promised
    progress: list[FinishPoint]  # points for a plot
    statement: str  # the promise, or how far it is to go, in words


@dataclass(frozen=True)
class SourceQuestion:
    """A source's F1 for one question of a table, on the test cells that both it and people have filled."""

    name: str
    cells: int
    f1: float
    model_f1: float | None  # of the model alone, on the same cells. None until `retrain`
    together_f1: float | None


@dataclass(frozen=True)
class SourceScore:
    """A source of suggestions beside the project's model, on the test items that the source answers."""

    name: str
    items: int  # the items that the source suggests an answer for
    test_items: int  # how many of those are test items
    metrics: dict[str, float]  # the source's scores
    model_metrics: dict[str, float]  # the scores of the model alone on the same items. Empty until `retrain`
    together_metrics: dict[str, float]  # like `model_metrics`, for the model together with all sources
    coverage: float | None  # the share of the unlabeled items that it answers. None if there are none
    used: bool | None  # false if the labels showed no gain from it. None until `retrain` has scored it
    questions: list[SourceQuestion] = field(default_factory=list)  # empty unless it is a table of questions


@dataclass(frozen=True)
class Usage:
    """What all runs of `suggest` for one source have asked of a language model."""

    source: str
    model: str  # the name that the server knows the language model by
    requests: int  # including the two kinds below
    unusable: int  # the requests that gave no valid answer
    failed: int  # the requests that met a temporary error
    tokens_in: int  # the tokens of the prompts, as the server counted them
    tokens_out: int  # the tokens of the answers


class MistakeKind(StrEnum):
    """How an answer differs from the label."""

    WRONG = "wrong"  # for a task that tells no kinds apart
    WRONG_CLASS = "wrong class"
    MISSED = "missed"  # a class or an entity of the label is lacking
    ADDED = "added"  # the answer has a class or an entity that the label lacks
    WRONG_BOUNDARIES = "wrong boundaries"  # an entity has the right class, but starts or ends elsewhere
    NEEDLESS_ANSWER = "needless answer"  # the question has no answer
    NO_ANSWER = "no answer"  # the question has one
    OTHER_SPAN = "other span"
    TOO_LONG = "too long"
    TOO_SHORT = "too short"


@dataclass(frozen=True)
class ConfusionExample:
    """A training item that a source gets wrong."""

    id: str
    text: str  # shortened if it is long. An item's two texts are joined with ` | `
    label: str | None  # the words that people marked. None if the confusion's classes say it all
    suggestion: str | None  # the words that the source marked


@dataclass(frozen=True)
class Confusion:
    """One kind of mistake that a source makes on the training items."""

    source: str
    kind: MistakeKind
    true_class: str | None  # the class that people gave, if the mistake is about one
    suggested_class: str | None  # the class that the source gave, if the mistake is about one
    items: int  # the items with this mistake
    checked: int  # the training items on which the source was compared with people
    examples: list[ConfusionExample]


@dataclass(frozen=True)
class Outlook:
    """The stopping advice, and the figures behind it."""

    batch: int  # the number of labels that the forecast assumes for the next batch
    likely_gain: float | None  # what that batch should add to the score. None if there is no forecast
    changed: float | None  # the share of the test predictions that the last batch changed
    settled: bool  # whether that share is under 2%
    stop: bool  # whether alloop advises stopping
    advice: str  # the advice in words
    objection: str | None = None  # a reason to go on that the test score does not show
    no_forecast: str | None = None  # why `likely_gain` is None


@dataclass(frozen=True)
class CurveMark:
    """A change of the classes, which is marked on the curve."""

    labels: int  # the training labels at that time
    words: str  # what changed


@dataclass(frozen=True)
class DeferralRow:
    """The test scores when a share of the test items, the most uncertain ones, goes to people."""

    share: float
    kept: dict[str, float]  # the scores on the items that the model keeps
    overall: dict[str, float]  # the scores on all items, with people's answers counted as right


@dataclass(frozen=True)
class RiskPoint:
    """A point of the risk-coverage curve."""

    coverage: float  # the share of the test items that the model keeps, surest first
    risk: float  # the share of those that it gets wrong


@dataclass(frozen=True)
class Deferral:
    """How the test scores rise as more of the most uncertain items go to people."""

    rows: list[DeferralRow]
    risk_coverage: list[RiskPoint]


class Concern(StrEnum):
    """Why an annotator stands out."""

    MODELS = "models"  # their answers fit models of other people's answers badly
    COLLEAGUES = "colleagues"  # they disagree with those who answered the same items
    SUGGESTIONS = "suggestions"  # they keep nearly every suggestion


@dataclass(frozen=True)
class Judgement:
    """An annotator's answers, compared with models that were trained without them."""

    labels: int  # the number of answers that were compared
    match: float  # the share of them that match the models' answers. For sets, the mean F1
    expected: float  # the share that colleagues would reach on equally hard items
    concern: Concern | None


@dataclass(frozen=True)
class Annotator:
    """What one annotator has done."""

    name: str
    labels: int
    skipped: int
    median_seconds: float | None
    accepted: float | None  # the share of the suggestions shown to them that they submitted unchanged
    agreement: float | None  # how often they agree with others who answered the same items
    judged: Judgement | None = None  # the comparison with models at the last `retrain`
    stands_out: Concern | None = None
    colleagues_agree: float | None = None  # how often the others agree, if this person is far below that
    excluded: bool = False  # whether the setting `excluded` names them


@dataclass(frozen=True)
class Agreement:
    """How well annotators agree on the items that several of them answered."""

    items: int
    share: float  # the share of pairs of answers that match. For sets, their mean F1
    alpha: float | None  # Krippendorff's alpha, if each item has one class


@dataclass(frozen=True, kw_only=True)
class Measurements:
    """The figures that both `retrain` and `status` return."""

    metrics: dict[str, float]  # the test scores of what `predict` gives for the pool
    curve: list[CurvePoint]
    marks: list[CurveMark]
    verdict: str | None  # the gain over random picks, in words
    outlook: Outlook | None
    estimate: GainEstimate | None
    baseline: Baseline | None
    sources: list[SourceScore]
    # The next two are empty without suggestions, and while `retrain` has yet to see the latest labels.
    alone: dict[str, float]  # the model's test scores from the text alone, which an exported model has too
    together: dict[str, float]  # its test scores with every suggestion that the test items have
    coverage: float | None  # the share of the unlabeled items that have a suggestion from any source
    audits: list[AuditFinding]
    annotators: list[Annotator]
    agreement: Agreement | None
    screening: Screening | None = None  # None unless the project has a positive class
    finish: Finish | None = None  # None unless the project has a target accuracy
    questions: list[QuestionScore] = field(default_factory=list)  # empty unless it is a table of questions
    passage_classes: list[str] = field(default_factory=list)  # the classes that rest on one passage


@dataclass(frozen=True)
class Retrained(Result, Measurements):
    """A new model's figures."""

    pulled: Pulled | None  # what was pulled before training
    labels: int  # the training labels
    test_items: int
    deferral: Deferral | None


@dataclass(frozen=True)
class OpenBatch:
    """A batch that still has unanswered items."""

    round: int
    to: str  # whether it went to Label Studio or to a file
    sent: bool  # false if sending it was interrupted
    count: int
    answered: int  # as of the last `pull`
    review: bool  # whether `review` sent it


@dataclass(frozen=True)
class Status(Result, Measurements):
    """The state of a project. The counts are of items, apart from `rows` and `rounds`."""

    task: str
    classes: list[str]
    rows: int  # the rows that were added, including copies
    items: int
    train_labels: int
    test_labels: int
    unlabeled: int
    out: int  # sent to annotators, and not answered yet
    skipped: int
    tied: int  # held back from training and testing, because the votes are tied
    disputed: int  # given different answers by annotators
    rounds: int
    open_batches: list[OpenBatch]
    model_labels: int | None  # the labels that the model was trained on. None until there is a model
    model_is_stale: bool  # whether the labels or suggestions have changed since it was trained
    next_step: str
    no_class: int = 0  # found to fit none of the classes
    other_labels: int = 0  # labelled, but used for neither training nor testing, such as an audit's
    no_estimate: str | None = None  # why the last `retrain` gave no `estimate`
    figures_from: str | None = None  # the date of that `retrain`, which made the scores, curve and estimate
    figures_are_current: bool = True  # false if training or test labels have changed since then
    to_send_again: int = 0  # unlabeled, because only excluded annotators have answered them
    missing_second_answers: int = 0  # sent to several people, not all of whom have answered
    confusions: list[Confusion] = field(default_factory=list)  # by source, the commonest first
    usage: list[Usage] = field(default_factory=list)  # for each source that `suggest` made
    cells: CellCounts | None = None  # those of all the answered texts, in a table of questions


@dataclass(frozen=True)
class Rule:
    """The rule by which a routing divided the items, so that `Predictor.predict` can apply it too."""

    of: str  # what was routed: a `file` or the `pool`
    score: str  # `uncertainty`, `positive` with a target of recall, or a strategy's name
    at_most: float | None  # the highest score of an automatic item. None if there is no limit
    model: str | None  # identifies the trained model that the rule is valid for
    with_suggestions: bool = False  # whether the scores took in suggestions, which an exported model lacks


@dataclass(frozen=True)
class RoutedQuestion:
    """How the model does on one of a table's questions, in the evidence. The counts are of cells."""

    name: str
    cells: int  # those that people have answered
    right: int
    auto_cells: int  # those of the texts that would be automatic
    auto_right: int
    auto_answerable: int  # the `auto_cells` in which people found an answer
    auto_answerable_right: int


@dataclass(frozen=True, kw_only=True)
class Routed(Result):
    """What `route` decided, and what it promises."""

    auto: int  # the rows that are left to the model, including copies
    human: int  # the rows that go to people
    target: float | None = None  # the target accuracy
    confidence: float  # the confidence level of the promise
    certified: bool | None  # whether a random draw supports the target. None if there is no target
    threshold: float | None  # the highest score of an automatic item. None with a target of recall
    test_items: int = 0  # the independent test or audit items that the promise rests on
    most_errors: int | None  # for the pool, the most wrong labels in the finished data set
    certifiable: float | None  # if the target was not met, a lower target that would be
    more_test_labels: int | None  # if the target was not met, about how many more labels would help
    statement: str  # the promise in words
    batch: Acquired | None  # the batch that was sent, if any
    basis: str | None = None  # what a promise rests on: alloop's `draw`, your `word`, or an `audit`
    audit_items: int | None = None  # about how many items `--audit` would draw, if an audit is offered
    target_recall: float | None = None  # replaces `target`. `most_errors` then counts missed positives
    assumed: bool = False  # whether the promise rests on `trust`. It is then never `certified`
    rule: Rule | None = None  # None if no item is automatic
    audits: list[AuditFinding] = field(default_factory=list)  # the audits of what was routed
    auto_cells: int | None = None  # for a table of questions, the cells of the `auto` rows
    human_cells: int | None = None
    questions: list[RoutedQuestion] = field(default_factory=list)  # empty without a table or evidence


class ShareBasis(StrEnum):
    """What shares rest on."""

    LABELS = "labels"  # Every row has a label, so the shares are exact.
    DRAW = "draw"  # A random draw corrects the model, and gives 95% intervals.
    MODEL = "model"  # No draw corrects the model, so `low` and `high` are all that the labels allow.


@dataclass(frozen=True)
class ClassShare:
    """The share of the rows that have one class."""

    name: str
    share: float
    low: float
    high: float


@dataclass(frozen=True)
class ShareGroup:
    """The rows that have the same values in the columns that `by` names."""

    by: dict[str, str]  # those values, with an empty string for a blank cell
    rows: int
    drawn: int  # the drawn items of this group that its intervals rest on
    basis: ShareBasis


@dataclass(frozen=True)
class PoolShares:
    """The pool's shares, to set beside a file's. For a large pool, only a sample of it is predicted."""

    basis: ShareBasis
    classes: list[ClassShare]
    statement: str  # what they rest on, in words


@dataclass(frozen=True, kw_only=True)
class Shares(Result):
    """What `shares` found for the whole pool or file, and what that rests on."""

    of: str  # `file` or `pool`
    rows: int  # the rows that were counted, including copies
    labeled: int  # the rows that people have labelled, or said to fit no class. None has an open cell
    drawn: int  # the answered items of random draws that the intervals rest on
    uncovered: int  # the unlabeled rows that no draw speaks for
    basis: ShareBasis
    classes: list[ClassShare]  # the shares among all the rows
    groups: list[ShareGroup]  # in the order of the table. Empty without `by`
    pool: PoolShares | None  # only for a file
    audits: list[AuditFinding]  # the audits of this file or pool
    unlike: list[UnlikeGroup] | None  # the groups unlike anything labelled, or None if none were sought
    statement: str  # what the shares rest on and what they lack, in words
    audit_items: int | None  # about how many items `--audit` would draw, if an audit is offered
    batch: Acquired | None  # the batch that was sent, if any


@dataclass(frozen=True)
class ReviewItem:
    """An item whose label needs a review."""

    id: str
    text: str
    reason: str
    answers: list[str]  # the different answers that people have given
    prediction: str | None  # the answer of a model that was trained without this label, if there is one


@dataclass(frozen=True)
class Reviewed(Result, _Batched):
    """The items that `review` chose."""

    doubts: list[ReviewItem]  # most pressing first
    round: int | None  # None if nothing was sent
    sent_to: str | None


@dataclass(frozen=True)
class Withdrawn(Result):
    """What `withdraw` did."""

    items: int  # the items that returned to the pool
    pulled: Pulled | None  # what was pulled first


@dataclass(frozen=True)
class Removed(Result):
    """What `remove` erased."""

    ids: list[str]  # including the ids of copies
    labels: int
    cells: CellCounts | None = None  # those of the `labels`, in a table of questions


@dataclass(frozen=True)
class ClassCounts(Result):
    """The project's classes."""

    classes: dict[str, int]  # the number of labelled items of each class
    cells: dict[str, CellCounts] = field(default_factory=dict)  # each question's, in a table of questions


@dataclass(frozen=True)
class Watched(Result):
    """How a run of `watch` ended."""

    # Why it stopped: `budget`, `target`, `recall`, `certified`, `advice`, `pool` if no item is left,
    # `elsewhere` if a target accuracy waits for a batch that is not on the server, or `review` if a table's
    # open cells have to be filled in first.
    reason: str
    batches: int  # the batches that it sent
    status: Status
    requests: int = 0  # the requests that it made to a language model


@dataclass(frozen=True)
class SimulatedPoint:
    """A strategy's mean test score at one number of labels."""

    labels: int
    score: Estimate
    gain: Estimate | None  # over random picks with the same seed. None for random picks themselves
    words: int | None = None  # the words in the labelled items, for a task that is paid by the word


@dataclass(frozen=True)
class StrategyResult:
    """The simulated runs of one strategy."""

    name: str
    curve: list[SimulatedPoint]
    area: Estimate  # the mean score along the curve
    labels_to_match_random: int | None  # the labels needed for random's best score. None if never reached
    # At the most words that both this strategy and random reached.
    gain_at_equal_words: Estimate | None = None


@dataclass(frozen=True)
class FinishedRun:
    """A simulated project with a target accuracy, at the moment that it was certified."""

    seed: int
    items: int
    labels: int  # the items that the simulated annotator answered
    spent: dict[str, int]  # as in `Finish`
    rounds: int
    accuracy: float  # the share of the finished data set that agrees with the true labels


@dataclass(frozen=True)
class StrategyCost:
    """What it took one strategy to finish the pool."""

    name: str
    share: Estimate  # the share of the pool that people labelled
    saving: Estimate | None  # the share for random picks with the same seed, minus `share`. None for those
    accuracy: Estimate
    missed: int  # the runs whose finished data set is less accurate than the target
    runs: list[FinishedRun]


@dataclass(frozen=True)
class Simulated(Result):
    """The results of a simulation."""

    metric: str
    seeds: list[int]
    strategies: list[StrategyResult]
    folder: str
    example: str  # the project folder of the first run, relative to `folder`
    target: float | None = None  # any target accuracy. With one, `costs` takes the place of `strategies`
    costs: list[StrategyCost] = field(default_factory=list)


@dataclass(frozen=True)
class Candidate:
    """A model that `compare` tried."""

    settings: dict[str, Any]  # the settings that select it, by dotted name. Empty for the current model
    score: float | None  # on new items. None if the model failed, or no labels can show that score
    gain: Estimate | None  # over the current model, on the same items
    training_seconds: float | None  # the estimated time for one fit on all the labels
    reading_seconds: float | None  # the estimated time to encode the pool, which is done once


@dataclass(frozen=True)
class Compared(Result):
    """The models that `compare` tried, and its advice."""

    metric: str
    labels: int  # the training labels
    candidates: list[Candidate]
    best: dict[str, Any]  # the settings to change, by dotted name. Empty if none should change
    advice: str
    test_labels: int = 0  # the test labels behind the scores. With 0, they are from cross-validation


@dataclass(frozen=True)
class Checked(Result):
    """This machine's device and precision, compared with a CPU in float32."""

    device: str
    threads: int
    encoder: str
    precision: str
    texts_per_second: float
    cpu_texts_per_second: float  # the speed of a CPU in float32
    least_cosine: float  # the lowest cosine similarity between a text's two vectors
    same_predictions: float  # the share of the predictions that are the same
    agrees: bool  # whether both figures are high enough


@dataclass(frozen=True)
class SavedModel(Result):
    """The result of `export_model`."""

    metrics: dict[str, float]  # the saved model's test scores, which are empty without test labels


@dataclass(frozen=True)
class Reported(Result):
    """The paths of the files that `report` wrote."""

    html: str
    curve: str | None  # the PNG file. None if there is no curve yet
